"""The unit of work: one training, as plain data, under a key made of all that determines it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from lupiet_mlflow import cache
from lupiet_mlflow.code_keys import code_key
from lupiet_mlflow.models.network import Architecture
from lupiet_mlflow.text.reader import Inputs
from lupiet_mlflow.text.sequences import Sequences
from lupiet_mlflow.training.objectives import Objective
from lupiet_mlflow.training.settings import TrainingSettings
from lupiet_mlflow.training.task import Task


@dataclass(frozen=True, kw_only=True, eq=False)
class Job:
    task: Task
    model: Architecture
    training: TrainingSettings
    window: str
    """What the model is validated and used on."""
    also_windows: tuple[str, ...] = ()
    """Further windows of each training case to train on."""
    objective: Objective = field(default_factory=Objective)
    teachers: tuple["Job", ...] = ()
    start_from: "Job | None" = None
    seed: int = 0
    fraction: float = 1.0
    """The share of the training cases."""
    left_out: tuple[int, int] | None = None
    """For cross-fitting: the fold of patients that is left out of that share, and of how many."""

    @cached_property
    def key(self) -> str:
        inputs = [self.task.inputs[name] for name in self.model.readers]
        return cache.key(
            code_key(*self.modules),
            (self.task.key, [(own.key, own.code) for own in inputs], self.fraction, self.left_out),
            (self.model, self.training, self.window, self.also_windows, self.seed),
            (type(self.objective).__name__, self.objective),
            [teacher.key for teacher in self.teachers],
            self.start_from and self.start_from.key,
        )

    @property
    def modules(self) -> tuple[str, ...]:
        """Where the code that trains it starts."""
        return "lupiet_mlflow.training.fitting", type(self.model).__module__, type(self.objective).__module__

    @property
    def needs(self) -> tuple["Job", ...]:
        return *self.teachers, *filter(None, (self.start_from, self.first_part))

    @property
    def lineage(self) -> tuple["Job", ...]:
        """This job, and all that it builds on."""
        return self, *(earlier for needed in self.needs for earlier in needed.lineage)

    @cached_property
    def first_part(self) -> "Job | None":
        """The same objective for the part of the model that is trained first. Seeds share it if they can."""
        if not (model := self.model.first_part):
            return None
        part = replace(self, model=model, training=TrainingSettings())
        return replace(part, seed=0) if part.is_deterministic else part

    @property
    def epochs(self) -> int:
        """The most that it may run."""
        return self.model.penalty_count or self.training.epochs

    @property
    def inputs(self) -> Inputs:
        """From the model's first reader."""
        return self.task.inputs[self.model.readers[0]]

    @property
    def further_sizes(self) -> dict[str, int]:
        return {name: self.task.inputs[name].size for name in self.model.readers[1:]}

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
    def is_deterministic(self) -> bool:
        """Whether the seed makes no difference."""
        return bool(self.model.penalty_count) and all(job.is_deterministic for job in self.needs)

    def sequences(self, rows: np.ndarray, window: str | None = None) -> Sequences:
        read = {name: self.task.inputs[name].windows[window or self.window] for name in self.model.readers}
        return replace(read.pop(self.model.readers[0]), limit=self.model.limit, further=read).select(rows)

    def with_seed(self, seed: int) -> Self:
        """Here and in every job that this one needs."""
        return self if self.is_deterministic else self._with_needs(lambda job: job.with_seed(seed), seed=seed)

    def with_fraction(self, fraction: float) -> Self:
        """Here and in every job that this one needs."""
        return self._with_needs(lambda job: job.with_fraction(fraction), fraction=fraction)

    def _with_needs(self, change: Callable[["Job"], "Job"], **fields: Any) -> Self:
        start_from = change(self.start_from) if self.start_from else None
        return replace(self, teachers=tuple(map(change, self.teachers)), start_from=start_from, **fields)
