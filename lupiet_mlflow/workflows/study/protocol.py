"""The paper's protocol on one partition: tune the architecture, tune tau and alpha, train the seeds."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from lupiet_mlflow.cohort.windows import Window
from lupiet_mlflow.errors import ConfigError, DataError
from lupiet_mlflow.methods import METHODS
from lupiet_mlflow.methods.arm import Arm, Plan
from lupiet_mlflow.reporting.record import SearchRecord
from lupiet_mlflow.text.tokens import Tokens
from lupiet_mlflow.tracking.runs import Run
from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.training.job import Job
from lupiet_mlflow.training.resources import SMALL_DATA_TOKENS
from lupiet_mlflow.tuning.search import Search
from lupiet_mlflow.tuning.space import Target
from lupiet_mlflow.workflows import searches
from lupiet_mlflow.workflows.study.arms import ArmTrainer, TrainedArm
from lupiet_mlflow.workflows.study.config import StudyConfig
from lupiet_mlflow.workflows.study.inputs import StudyInputs
from lupiet_mlflow.workflows.study.saving import arm_tags
from lupiet_mlflow.workflows.study.schedule import Schedule


@dataclass
class Protocol:
    materials: dict[Window, StudyInputs]
    """Each early window's. Windows that have the same cases have the same one, and so share teachers."""
    seeds: int
    searched: list[SearchRecord] = field(default_factory=list)

    @property
    def settings(self) -> StudyConfig:
        return next(iter(self.materials.values())).settings

    def check(self) -> None:
        """Refuses a study in which a setting, or the later text, would do nothing."""
        settings, plans = self.settings, self.plans()
        given = {"vocabulary.vectors": settings.vocabulary.vectors, "search.model_trials": settings.search.model_trials}
        unused = [key for key, value in (given | {"start_from": settings.start_from}).items() if value]
        if unused and all(job.model != settings.model for arm in self.arms(plans[0]) for job in arm.job.lineage):
            raise ConfigError(
                f"{unused[0]} would not be used, since no arm trains the config's model. "
                "Add `model` to lupiet_plus.students, add another method, or remove the key."
            )
        for plan in plans:
            check_teachers_see_more(self.arms(plan), plan.window, self.materials[plan.window])

    def run(self, run: Run, executor: Executor, schedule: Schedule) -> list[TrainedArm]:
        trained: dict[str, TrainedArm] = {}
        trainers = [
            ArmTrainer(self.settings.name, material, self.seeds, executor, schedule, trained)
            for material in self.materials.values()
        ]
        plans = self.plans()
        if self._search(baseline := plans[0].baseline(), "model"):
            best = self._tuned(run, baseline, "model", trainers[0]).job
            plans = [replace(plan, model=best.model, training=best.training) for plan in plans]

        untuned = [arm for arm in with_teachers(self.arms(*plans)) if not self._search(arm, "distillation")]
        executor.submit(job for arm in untuned for job in arm.jobs(self.seeds))
        for plan, trainer in zip(plans, trainers, strict=True):
            self._train_window(run, plan, trainer)
        return sorted(trained.values(), key=lambda t: (-t.arm.job.fraction, not t.arm.early))

    def plans(self) -> list[Plan]:
        """One for each early window."""
        return [
            Plan(
                task=material.task,
                model=material.settings.model,
                training=material.settings.training,
                distillation=material.settings.distillation,
                plus=material.settings.lupiet_plus,
                window=window,
                privileged=material.settings.privileged,
                suffix=self._suffix(window),
                teacher_suffix=self._suffix(material.window),
            )
            for window, material in self.materials.items()
        ]

    def arms(self, *plans: Plan) -> list[Arm]:
        """Every method's arms."""
        return [arm for plan in plans for method in self.settings.methods for arm in METHODS[method](plan)]

    def seed_jobs(self) -> Iterator[Job]:
        """One for each seed that `run` will follow, with the settings before any search."""
        for fraction in self.settings.train_fractions:
            for arm in with_teachers(self.arms(*self.plans())):
                yield from arm.on_share(fraction).jobs(self.seeds)

    def trial_jobs(self) -> Iterator[Job]:
        """Likewise, for each trial."""
        plans = self.plans()
        distilling = (self._search(arm, "distillation") for arm in self.arms(*plans))
        for search in filter(None, (self._search(plans[0].baseline(), "model"), *distilling)):
            yield from [search.job] * search.count

    def _train_window(self, run: Run, plan: Plan, trainer: ArmTrainer) -> None:
        tuned = []
        for arm in self.arms(plan):
            for teacher in arm.teachers:
                trainer.train(run, teacher)
            tuned.append(self._tuned(run, arm, "distillation", trainer))
            trainer.train(run, tuned[-1])

        shares = [arm.on_share(fraction) for fraction in self.settings.train_fractions[1:] for arm in tuned]
        trainer.executor.submit(job for arm in shares for job in arm.jobs(self.seeds))
        for arm in shares:
            trainer.train(run, arm)

    def _suffix(self, window: Window) -> str:
        return "" if window == self.settings.window[0] else f"-at-{window.slug}"

    def _search(self, arm: Arm, target: Target) -> Search | None:
        tunable = arm.job.model.search_space if target == "model" else arm.job.objective.search_space
        return (
            Search(arm.job, target, self.settings.search) if tunable and self.settings.search.trials(target) else None
        )

    def _tuned(self, run: Run, arm: Arm, target: Target, trainer: ArmTrainer) -> Arm:
        if not (search := self._search(arm, target)):
            return arm
        name = "architecture" if target == "model" else arm.name
        tags = arm_tags(arm) | {"lupiet.fold": trainer.material.partition.fold}
        self.searched.append(searches.run_search(run, search, name, tags, trainer.executor))
        trainer.schedule.search_done(arm.job, search.count)
        trainer.schedule.say(searches.describe(self.searched[-1]))
        return replace(arm, job=search.best.job)


def check_teachers_see_more(arms: list[Arm], early: Window, material: StudyInputs) -> None:
    """If no case has later text, the documents' times are most likely not their own."""
    data, longest = material.data, material.settings.privileged[-1]
    has_more = (data.counts(longest) > data.counts(early))[data.cohort(early)]
    if any(arm.teacher_windows or not arm.early for arm in arms) and not has_more.any():
        raise DataError(
            f"{data.manifest.cases_source}: in no case does {longest} hold more documents than {early}, so teachers "
            "would see nothing more than the student. Check that data.columns.time names when each document was "
            "written, and data.time_unit. If they are right, shorten the window, lengthen privileged, or train "
            "without teachers: methods: [linear, baseline]."
        )


def with_teachers(arms: list[Arm]) -> list[Arm]:
    """The arms and their teachers, once each."""
    return list({one.name: one for arm in arms for one in (*arm.teachers, arm)}.values())


def executor_for(settings: StudyConfig, tokens: Tokens, *, several: bool = True) -> Executor:
    """The choice depends on the config and the data alone, so that a resumed study makes the same."""
    return settings.executor(small=len(tokens.ids) < SMALL_DATA_TOKENS, several=several)
