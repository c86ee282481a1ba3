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


@dataclass(frozen=True, eq=False)
class Part:
    """One of the networks that a job trains."""

    fold: int | None
    unseen: np.ndarray
    """Whether each case is of a patient in that fold."""
    teachers: tuple[Job, ...]
    """They have not seen the fold's labels either."""

    def seen(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(rows[~self.unseen[rows]])


@dataclass(frozen=True, kw_only=True, eq=False)
class Job:
    task: Task
    model: Architecture
    training: TrainingSettings
    window: str
    """What the model is validated and used on."""
    also_windows: tuple[str, ...] = ()
    """Further windows of each training case to train on."""
    after: str | None = None
    """A shorter window whose text the model does not read."""
    beside: tuple[str, ...] = ()
    """Readers of one vector for each case, which the model reads beside its own."""
    objective: Objective = field(default_factory=Objective)
    teachers: tuple[Job, ...] = ()
    start_from: Job | None = None
    seed: int = 0
    fraction: float = 1.0
    """The share of the training cases."""
    left_out: tuple[int, int] | None = None
    """For the teacher of a student's fold: the fold of patients that is left out of that share, and of how many."""
    folds: int = 0
    """With folds, the job is cross-fitted: a further network is trained without each, and their answers validate it."""

    @cached_property
    def key(self) -> str:
        inputs = [self.task.inputs[name] for name in self.readers]
        return cache.key(
            code_key(*self.modules),
            (self.task.key, [(own.key, own.code) for own in inputs], self.fraction, self.left_out, self.folds),
            (self.model, self.training, self.window, self.also_windows, self.after, self.readers, self.seed),
            (type(self.objective).__name__, self.objective),
            [teacher.key for teacher in self.teachers],
            self.start_from and self.start_from.key,
        )

    @property
    def modules(self) -> tuple[str, ...]:
        """Where the code that trains it starts."""
        return "lupiet_mlflow.training.fitting", type(self.model).__module__, type(self.objective).__module__

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        """One for each fold, and then the one that trains on all the cases."""
        people = len(set(self.task.people[self.rows]))
        count = min(self.folds, people) if people > 1 else 0
        dealt = self.task.folds(self.rows, count) if count else np.zeros(0)
        of_folds = (
            Part(fold, dealt == fold, tuple(replace(teacher, left_out=(fold, count)) for teacher in self.teachers))
            for fold in range(count)
        )
        return *of_folds, Part(None, np.zeros(len(self.task.people), bool), self.teachers)

    @property
    def needs(self) -> tuple[Job, ...]:
        teachers = (teacher for part in self.parts for teacher in part.teachers) if self.teachers else ()
        return *teachers, *filter(None, (self.start_from, self.first_part))

    @property
    def lineage(self) -> tuple[Job, ...]:
        """This job, and all that it builds on."""
        return self, *(earlier for needed in self.needs for earlier in needed.lineage)

    @cached_property
    def first_part(self) -> Job | None:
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
    def readers(self) -> tuple[str, ...]:
        return *self.model.readers, *self.beside

    @property
    def inputs(self) -> Inputs:
        """From the model's first reader."""
        return self.task.inputs[self.model.readers[0]]

    @property
    def further_sizes(self) -> dict[str, int]:
        return {name: self.task.inputs[name].size for name in self.readers[1:]}

    @cached_property
    def rows(self) -> np.ndarray:
        """The labelled cases that it trains on."""
        rows = self.task.share(self.fraction)
        if self.left_out is None:
            return rows
        fold, count = self.left_out
        return np.asarray(rows[self.task.folds(rows, count)[rows] != fold])

    @property
    def held_out(self) -> dict[str, np.ndarray]:
        """The cases of `validation` and `test`."""
        return {"validation": self.rows if self.folds else self.task.rows["validation"], "test": self.task.rows["test"]}

    @property
    def text_rows(self) -> np.ndarray:
        """The cases, labelled or not, from whose text it learns. All of its folds' teachers have the same."""
        labelled = self.task.share(self.fraction)
        if self.model.reads_unlabelled:
            return np.r_[labelled, self.task.rows["unlabelled"]]
        return self.objective.rows(self.task, labelled)

    @cached_property
    def is_deterministic(self) -> bool:
        """Whether the seed makes no difference."""
        return bool(self.model.penalty_count) and all(
            job.is_deterministic for job in (*self.teachers, *filter(None, [self.start_from]))
        )

    def sequences(self, rows: np.ndarray, window: str | None = None) -> Sequences:
        read = {name: self.task.inputs[name].windows[window or self.window] for name in self.readers}
        if self.after:
            for name in self.model.readers:
                read[name] = replace(read[name], starts=self.task.inputs[name].windows[self.after].ends)
        overlap = self.task.cases is not None
        return replace(read.pop(self.model.readers[0]), limit=self.model.limit, further=read, overlap=overlap).select(
            rows
        )

    def with_seed(self, seed: int) -> Self:
        """Here and in every job that this one needs."""
        return self if self.is_deterministic else self._with_needs(lambda job: job.with_seed(seed), seed=seed)

    def with_fraction(self, fraction: float) -> Self:
        """Here and in every job that this one needs."""
        return self._with_needs(lambda job: job.with_fraction(fraction), fraction=fraction)

    def _with_needs(self, change: Callable[[Job], Job], **fields: Any) -> Self:
        start_from = change(self.start_from) if self.start_from else None
        return replace(self, teachers=tuple(map(change, self.teachers)), start_from=start_from, **fields)
