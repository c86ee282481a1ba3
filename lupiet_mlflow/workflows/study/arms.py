"""Training an arm on every seed, with a run for the arm and a run and a model for each seed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lupiet_mlflow import cache
from lupiet_mlflow.evaluation.predictions import Predictions
from lupiet_mlflow.methods.arm import Arm
from lupiet_mlflow.reporting.record import ArmRecord
from lupiet_mlflow.reporting.results import NAMES
from lupiet_mlflow.tracking.registry import RegisteredModel
from lupiet_mlflow.tracking.runs import DESCRIPTION, Run
from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.training.job import Job
from lupiet_mlflow.training.result import Result, score_held_out
from lupiet_mlflow.workflows.study.inputs import StudyInputs
from lupiet_mlflow.workflows.study.saving import Seed, arm_tags, publish
from lupiet_mlflow.workflows.study.schedule import Schedule
from lupiet_mlflow.workflows.watching import watch


@dataclass(frozen=True)
class TrainedArm:
    arm: Arm
    material: StudyInputs
    run: Run
    seeds: tuple[Seed, ...]
    ensemble: Predictions
    record: ArmRecord
    model_uris: tuple[str, ...]


@dataclass
class ArmTrainer:
    name: str
    """The study's."""
    material: StudyInputs
    seeds: int
    executor: Executor
    schedule: Schedule
    trained: dict[str, TrainedArm] = field(default_factory=dict)

    def train(self, parent: Run, arm: Arm) -> TrainedArm:
        """Trains the arm, and before it any of its teachers that has not been."""
        if arm.name not in self.trained:
            teachers = tuple(self.train(parent, teacher).run.id for teacher in arm.teachers)
            jobs = arm.jobs(self.seeds)
            tags = arm_tags(arm) | {"lupiet.fold": self.material.partition.fold, "lupiet.teacher_runs": teachers}
            key = cache.key(arm.name, [job.key for job in jobs])
            params = _params(arm.job) | {"seeds": len(jobs)}
            with parent.child("arm", arm.name, key, tags | {DESCRIPTION: arm.about}, params) as run:
                self.trained[arm.name] = self._train_seeds(run, arm, jobs, tags, teachers)
        return self.trained[arm.name]

    def _train_seeds(
        self, run: Run, arm: Arm, jobs: list[Job], tags: dict[str, Any], teachers: tuple[str, ...]
    ) -> TrainedArm:
        self.executor.submit(jobs)
        registered = RegisteredModel(run.client, f"{self.name}.{arm.name}")
        seeds, uris = [], []
        for job in jobs:
            seeds.append(seed := self._train_seed(run, arm, job, tags))
            # A fold's model has trained on the study's test cases, so nobody should deploy it.
            if not self.material.partition.fold:
                uris.append(registered.uri(publish(registered, seed.run, arm, [seed], self.material, teachers)))
                seed.run.log(tags={"lupiet.model_uri": uris[-1]})
            self.schedule.seed_done(job, self.executor)
            metric = job.task.metric
            self.schedule.say(
                f"{arm.name} seed {job.seed}: validation {NAMES[metric]} "
                f"{seed.predictions.metrics[f'validation/{metric}']:.3f}"
                + (" (from the cache)" if job.key not in self.executor.trained else "")
            )

        ensemble = Predictions.average([seed.predictions for seed in seeds])
        record = ArmRecord(
            name=arm.name,
            method=arm.method,
            window=str(arm.window),
            teacher_windows=tuple(map(str, arm.teacher_windows)),
            fraction=arm.job.fraction,
            run_id=run.id,
            seed_runs=tuple(seed.run.id for seed in seeds),
            teacher_runs=teachers,
            control=arm.control,
            cohort=str(self.material.window),
            metrics=mean_and_spread([seed.predictions.metrics for seed in seeds])
            | {f"{name}_ensemble": value for name, value in ensemble.metrics.items()},
        )
        if not all(seed.run.reused for seed in seeds) or not run.reused:
            run.log(metrics=record.metrics, tags={"lupiet.seed_runs": record.seed_runs})
        return TrainedArm(arm, self.material, run, tuple(seeds), ensemble, record, tuple(uris))

    def _train_seed(self, parent: Run, arm: Arm, job: Job, tags: dict[str, Any]) -> Seed:
        result, key, name = Result(job), cache.key(arm.name, job.key), f"{arm.name} seed {job.seed}"
        # After the cache was emptied, training again on other hardware may give other weights.
        same = result.finished and parent.earlier_tag(key, "lupiet.weights") == result.digest
        params = _params(job) | {"seed": job.seed}
        with parent.child("seed", name, key, tags, params, afresh=not same) as run:
            if run.reused:
                return Seed(run, result, *self.material.predictions(result))
            history = run.log_epochs(watch(self.executor, job, name))
            if not cache.is_intact(result.logits_file(job.task.rows["test"])):
                list(self.executor.map(score_held_out, [job]))  # On a device that the config allows.
            seed = Seed(run, result, *self.material.predictions(result))
            summary = {
                "train/best_epoch": result.best(history).number,
                "train/seconds": sum(epoch.seconds for epoch in history),
                "threshold": seed.predictions.threshold,
            }
            run.log(
                metrics=seed.predictions.metrics | summary,
                tags={"lupiet.weights": result.digest},
                step=len(history) + 1,
            )
            with run.artifacts() as folder:
                seed.predictions.frame().write_parquet(folder / "predictions.parquet")
            return seed


def mean_and_spread(scores: Sequence[dict[str, float]]) -> dict[str, float]:
    """Each metric's mean, and its sample standard deviation under `_std`, which is 0 for one score."""
    summary = {}
    for name in scores[0]:
        values = [score[name] for score in scores]
        summary[name] = float(np.mean(values))
        summary[f"{name}_std"] = float(np.std(values, ddof=1)) if len(values) > 1 else 0.0
    return summary


def _params(job: Job) -> dict[str, Any]:
    return {
        "model": job.model.model_dump(mode="json"),
        "training": None if job.model.penalty_count else job.training.model_dump(mode="json"),
        "also_windows": job.also_windows,
        "teacher_models": sorted({teacher.model.type for teacher in job.teachers}),
        "teacher_folds": next((teacher.left_out[1] for teacher in job.teachers if teacher.left_out), None),
        "train_fraction": job.fraction,
        "train_cases": len(job.rows),
        **job.objective.model_dump(mode="json"),
    }
