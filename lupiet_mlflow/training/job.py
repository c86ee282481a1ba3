"""The unit of work: one training, as plain data, under a key made of all that determines it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from lupiet_mlflow import cache
from lupiet_mlflow.models.network import Architecture
from lupiet_mlflow.text.sequences import Sequences
from lupiet_mlflow.training.lessons import Lesson
from lupiet_mlflow.training.loop import TrainingSettings
from lupiet_mlflow.training.task import Inputs, Task

_CODE = ("cohort", "text", "models", "evaluation", "training", "methods")


@dataclass(frozen=True, kw_only=True, eq=False)
class Job:
    task: Task
    model: Architecture
    training: TrainingSettings
    window: str
    """What the model is validated and used on."""
    also_windows: tuple[str, ...] = ()
    """Further windows of each training case to train on."""
    lesson: Lesson = field(default_factory=Lesson)
    teachers: tuple["Job", ...] = ()
    start_from: "Job | None" = None
    seed: int = 0
    fraction: float = 1.0
    """The share of the training cases."""
    left_out: tuple[int, int] | None = None
    """For cross-fitting: the fold of patients that is left out of that share, and of how many."""

    @cached_property
    def key(self) -> str:
        return cache.key(
            cache.code_key(*_CODE),
            (self.task.key, self.inputs.key, self.fraction, self.left_out),
            (self.model, self.training, self.window, self.also_windows, self.seed),
            (type(self.lesson).__name__, self.lesson),
            [teacher.key for teacher in self.teachers],
            self.start_from and self.start_from.key,
        )

    @property
    def needs(self) -> tuple["Job", ...]:
        return *self.teachers, *filter(None, (self.start_from, self.first_part))

    @property
    def lineage(self) -> tuple["Job", ...]:
        """This job, and all that it builds on."""
        return self, *(earlier for needed in self.needs for earlier in needed.lineage)

    @cached_property
    def first_part(self) -> "Job | None":
        """The same lesson for the part of the model that is trained first. Seeds share it if they can."""
        if not (model := self.model.first_part):
            return None
        part = replace(self, model=model, training=TrainingSettings())
        return replace(part, seed=0) if part.certain else part

    @property
    def epochs(self) -> int:
        """The most that it may run."""
        return self.model.fits or self.training.epochs

    @property
    def inputs(self) -> Inputs:
        return self.task.inputs[self.model.reads]

    @cached_property
    def rows(self) -> np.ndarray:
        """The labelled cases that it trains on."""
        rows = self.task.share(self.fraction)
        if self.left_out is None:
            return rows
        # Dealing the patients out from the largest keeps the folds near one size.
        _, person, cases = np.unique(self.task.people[rows], return_inverse=True, return_counts=True)
        place = np.argsort(np.argsort(-cases, kind="stable"))
        return np.asarray(rows[place[person] % self.left_out[1] != self.left_out[0]])

    @cached_property
    def certain(self) -> bool:
        """Whether the seed makes no difference."""
        return bool(self.model.fits) and all(job.certain for job in self.needs)

    def sequences(self, rows: np.ndarray, window: str | None = None) -> Sequences:
        return replace(self.inputs.windows[window or self.window].select(rows), limit=self.model.limit)

    def throughout(self, **changes: Any) -> Self:
        """With a seed or a share changed, here and in every job that this one needs."""
        if self.certain and changes.keys() == {"seed"}:
            return self
        return replace(
            self,
            teachers=tuple(teacher.throughout(**changes) for teacher in self.teachers),
            start_from=self.start_from and self.start_from.throughout(**changes),
            **changes,
        )
