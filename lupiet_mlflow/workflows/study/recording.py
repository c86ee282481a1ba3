"""A study as runs: one for each fold, search, arm and seed, and a model for each seed."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from lupiet_mlflow import cache, terminal
from lupiet_mlflow.methods.arm import Arm
from lupiet_mlflow.reporting.profile import Profile
from lupiet_mlflow.reporting.record import ArmRecord, StudyRecord
from lupiet_mlflow.reporting.results import results_table
from lupiet_mlflow.tracking.recorder import Recorder
from lupiet_mlflow.tracking.runs import DESCRIPTION, Run
from lupiet_mlflow.tracking.views import how_to_open
from lupiet_mlflow.training.job import Job
from lupiet_mlflow.training.result import Epoch
from lupiet_mlflow.tuning.search import Search, Trial
from lupiet_mlflow.workflows.study.arms import Seed, TrainedArm
from lupiet_mlflow.workflows.study.feature_scores import feature_scores
from lupiet_mlflow.workflows.study.inputs import StudyInputs
from lupiet_mlflow.workflows.study.listener import Listener
from lupiet_mlflow.workflows.study.saving import classifier_to_save


@dataclass
class ArmRuns:
    run: Run
    teachers: tuple[str, ...]
    seeds: list[Run] = field(default_factory=list)
    model_uris: list[str] = field(default_factory=list)


@dataclass
class StudyRecorder(Listener):
    """Listens to the protocol on one split."""

    recorder: Recorder
    inputs: StudyInputs
    """The first window's."""
    arms: dict[str, ArmRuns] = field(default_factory=dict)

    def start(self) -> None:
        self.recorder.config(self.inputs.settings, self.inputs.task.metric, "arms", "curves", "search")
        self.recorder.run.log(metrics=self.inputs.metrics)

    def split(self) -> AbstractContextManager[object]:
        """Around all of a split's work. A fold has a run of its own."""
        if not (fold := self.inputs.fold):
            return nullcontext()
        return self.recorder.below("fold", fold, cache.key(self.inputs.task.key, fold), {"lupiet.fold": fold}, {})

    def search(self, name: str, arm: Arm, search: Search, trials: Iterator[Trial]) -> None:
        self.recorder.search(name, search, trials, arm.tags | {"lupiet.fold": self.inputs.fold})

    @contextmanager
    def arm(self, arm: Arm, jobs: list[Job], inputs: StudyInputs) -> Iterator[None]:
        key, params = cache.key(arm.name, [job.key for job in jobs]), _params(arm.job) | {"seeds": len(jobs)}
        with self.recorder.below("arm", arm.name, key, self._tags(arm) | {DESCRIPTION: arm.about}, params) as run:
            self.arms[arm.name] = ArmRuns(run, self._teacher_runs(arm))
            yield

    @contextmanager
    def seed(self, name: str, arm: Arm, job: Job, epochs: Iterator[Epoch]) -> Iterator[None]:
        with self.recorder.training(name, job, epochs, self._tags(arm), _params(job) | {"seed": job.seed}) as run:
            self.arms[arm.name].seeds.append(run)
            yield

    def seed_ended(self, arm: Arm, seed: Seed, inputs: StudyInputs) -> None:
        history, runs = seed.result.history(), self.arms[arm.name]
        summary = {
            "train/best_epoch": seed.result.best(history).number,
            "train/seconds": sum(epoch.seconds for epoch in history),
            "threshold": seed.predictions.threshold,
        }
        self.recorder.held_out(seed.predictions.metrics | summary, seed.predictions.frame(), len(history) + 1)
        # A fold's model has trained on the study's test cases, so nobody should deploy it.
        if not inputs.fold:
            model = classifier_to_save(arm, [seed], inputs, runs.teachers, whole=False)
            uri = self.recorder.register(f"{inputs.settings.name}.{arm.name}", model, len(history) + 1)
            self.recorder.run.log(tags={"lupiet.model_uri": uri})
            runs.model_uris.append(uri)

    def arm_ended(self, trained: TrainedArm) -> None:
        runs = self.arms[trained.arm.name]
        if not all(run.reused for run in (runs.run, *runs.seeds)):
            runs.run.log(metrics=trained.metrics, tags={"lupiet.seed_runs": [run.id for run in runs.seeds]})

    def register_challenger(self, name: str, winner: TrainedArm) -> str:
        runs = self.arms[winner.arm.name]
        model = classifier_to_save(winner.arm, winner.seeds, winner.inputs, runs.teachers, whole=True)
        return Recorder(runs.run).register(name, model, as_challenger=True)

    def report(self, arms: Sequence[TrainedArm], profiles: Sequence[Profile], **findings: Any) -> str:
        """Shows the results too, and returns the verdict. `findings` are further fields of the record."""
        for trained in arms:
            if in_folds := {name: v for name, v in trained.metrics.items() if name.startswith("cross_validation/")}:
                self.arms[trained.arm.name].run.log(metrics=in_folds)
        manifest = self.inputs.data.manifest
        record = StudyRecord(
            name=self.inputs.settings.name,
            metric=self.inputs.task.metric,
            classes=self.inputs.classes,
            synthetic=manifest.synthetic,
            retrospective=manifest.retrospective,
            data_digest=manifest.digest,
            profile=profiles[0],
            further_profiles=tuple(profiles[1:]),
            arms=tuple(map(self._record, arms)),
            features=feature_scores(self.inputs),
            searches=tuple(self.recorder.searches),
            **findings,
        )
        page = self.recorder.report(record, {own.arm.name: [seed.predictions for seed in own.seeds] for own in arms})
        results_table(record).show()
        terminal.say(f"\n{page.verdict}", style="bold")
        cautions = page.cautions[1:] if record.synthetic else page.cautions  # The verdict has said it.
        terminal.say("\n".join([*page.findings, *cautions, "", how_to_open(self.recorder.run, "report", "arms")]))
        return page.verdict

    def _record(self, trained: TrainedArm) -> ArmRecord:
        arm, runs = trained.arm, self.arms[trained.arm.name]
        return ArmRecord(
            name=arm.name,
            family=arm.family,
            method=arm.method,
            window=str(arm.window),
            teacher_windows=tuple(map(str, arm.teacher_windows)),
            fraction=arm.job.fraction,
            run_id=runs.run.id,
            seed_runs=tuple(run.id for run in runs.seeds),
            teacher_runs=runs.teachers,
            control=arm.control,
            has_seeds=not arm.job.is_deterministic,
            folds=arm.job.folds,
            cohort=str(trained.inputs.window),
            metrics=trained.metrics,
        )

    def _tags(self, arm: Arm) -> dict[str, Any]:
        return arm.tags | {"lupiet.fold": self.inputs.fold, "lupiet.teacher_runs": self._teacher_runs(arm)}

    def _teacher_runs(self, arm: Arm) -> tuple[str, ...]:
        return tuple(self.arms[teacher.name].run.id for teacher in arm.teachers)


def _params(job: Job) -> dict[str, Any]:
    return {
        "model": job.model.model_dump(mode="json"),
        "training": None if job.model.penalty_count else job.training.model_dump(mode="json"),
        "also_windows": job.also_windows,
        "teacher_models": sorted({teacher.model.type for teacher in job.teachers}),
        "teacher_folds": next((teacher.folds for teacher in job.teachers if teacher.folds), None),
        "validation_folds": job.folds or None,
        "beside": job.beside,
        "train_fraction": job.fraction,
        "train_cases": len(job.rows),
        **job.objective.model_dump(mode="json"),
    }
