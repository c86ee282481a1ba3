"""The paper's protocol on one split. It knows no store: a `Listener` hears what it does."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from lupiet_mlflow import cache, terminal
from lupiet_mlflow.cohort.windows import Window
from lupiet_mlflow.evaluation.choice import choose
from lupiet_mlflow.methods import METHODS
from lupiet_mlflow.methods.arm import Arm
from lupiet_mlflow.training.job import Job
from lupiet_mlflow.training.result import Result, score_held_out
from lupiet_mlflow.tuning.space import Target
from lupiet_mlflow.workflows.schedule import Schedule, describe_search
from lupiet_mlflow.workflows.study.arms import Seed, TrainedArm
from lupiet_mlflow.workflows.study.design import Design, with_teachers
from lupiet_mlflow.workflows.study.inputs import StudyInputs
from lupiet_mlflow.workflows.study.listener import Listener


@dataclass
class Protocol:
    design: Design
    schedule: Schedule
    listener: Listener = field(default_factory=Listener)

    def __post_init__(self) -> None:
        self.executor, self.plans = self.schedule.executor, self.design.plans()
        self.trained: dict[str, TrainedArm] = {}

    @property
    def arms(self) -> list[TrainedArm]:
        """The largest share of the training cases first, and within it the early arms."""
        return sorted(self.trained.values(), key=lambda trained: (-trained.arm.job.fraction, not trained.arm.early))

    def search_architecture(self) -> None:
        """On the first window's baseline. Every arm then has the best one."""
        baseline = self.plans[0].baseline()
        if (best := self.tuned(baseline, "model")) is not baseline:
            self.plans = [replace(plan, model=best.job.model, training=best.job.training) for plan in self.plans]

    def train_teachers(self) -> None:
        arms = with_teachers(self.design.arms(*self.plans))
        # Workers can start on all that no search will change.
        self._submit(arm for arm in arms if not self.design.search(arm, "distillation"))
        for plan in self.plans:
            for arm in with_teachers(self.design.arms(plan)):
                if not arm.early:
                    self.train(arm, self.design.inputs[plan.window])

    def train_students(self) -> None:
        """Every early arm, after any search of its tau and alpha, and then on each share of the training cases."""
        for plan in self.plans:
            inputs = self.design.inputs[plan.window]
            trained = []
            for arm in self.design.arms(plan):
                for teacher in arm.teachers:
                    self.train(teacher, inputs)
                trained.append(self.train(self.tuned(arm, "distillation"), inputs).arm)
            shares = [arm.on_share(fraction) for fraction in inputs.settings.train_fractions[1:] for arm in trained]
            self._submit(shares)
            for arm in shares:
                self.train(arm, inputs)

    def train(self, arm: Arm, inputs: StudyInputs) -> TrainedArm:
        """Trains an arm on every seed, and before it any of its teachers that has not been."""
        if arm.name not in self.trained:
            for teacher in arm.teachers:
                self.train(teacher, inputs)
            jobs = arm.jobs(self.design.seeds)
            self.executor.submit(jobs)
            with self.listener.arm(arm, jobs, inputs):
                self.trained[arm.name] = TrainedArm.of(arm, inputs, [self._seed(arm, job, inputs) for job in jobs])
                self.listener.arm_ended(self.trained[arm.name])
        return self.trained[arm.name]

    def _seed(self, arm: Arm, job: Job, inputs: StudyInputs) -> Seed:
        name = f"{arm.name} seed {job.seed}"
        with self.listener.seed(name, arm, job, self.schedule.follow(job, name)):
            if not cache.is_intact(Result(job).logits_file(job.task.rows["test"])):
                list(self.executor.map(score_held_out, [job]))  # On a device that the config allows.
            seed = Seed.of(Result(job), inputs)
            self.listener.seed_ended(arm, seed, inputs)
        self.schedule.seed_done(job)
        return seed

    def tuned(self, arm: Arm, target: Target) -> Arm:
        """With the best settings of its search, if it has one."""
        if not (search := self.design.search(arm, target)):
            return arm
        name = "architecture" if target == "model" else arm.name
        self.listener.search(name, arm, search, self.schedule.search(search, name))
        terminal.say(describe_search(search, name))
        return replace(arm, job=search.best.job)

    def _submit(self, arms: Iterable[Arm]) -> None:
        self.executor.submit(job for arm in arms for job in arm.jobs(self.design.seeds))


def choose_winner(arms: Sequence[TrainedArm], window: Window) -> TrainedArm:
    """Of the early arms on this window that had all the training cases."""
    rivals = {
        own.arm.name: own for own in arms if own.arm.early and own.arm.window == window and own.arm.job.fraction == 1
    }
    task = next(iter(rivals.values())).inputs.task
    trusted = ("lupiet_plus", *METHODS) if task.has_few_labels else ("lupiet_plus",)
    default = next((name for method in trusted for name, own in rivals.items() if own.arm.method == method), None)
    ensembles = {name: own.ensemble for name, own in rivals.items()}
    return rivals[choose(ensembles, task.metric, default)]
