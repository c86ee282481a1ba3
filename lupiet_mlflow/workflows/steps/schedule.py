"""How far a command has got, and how long the rest should take."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from lupiet_mlflow import terminal
from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.training.job import Job
from lupiet_mlflow.training.result import Epoch, Result

_ITEMS_PER_CASE = 20
"""What a case costs beside its text, in items."""


class Schedule:
    def __init__(self, jobs: Iterable[Job]) -> None:
        """`jobs` has one entry for each seed and each trial."""
        jobs = list(jobs)
        costs = [_cost(job) for job in jobs]
        self.supporting = len({needed.key for job in jobs for needed in job.needs} - {job.key for job in jobs})
        """Trainings that only others need, such as cross-fitted teachers. They have no runs."""
        self.total, self.done = len(costs), 0
        self._left, self._paid, self._seconds = sum(costs), 0, 0.0

    @contextmanager
    def step(self, jobs: list[Job], executor: Executor) -> Iterator[None]:
        """Times the block that runs these jobs. Results from the cache say nothing about speed."""
        started, trained = time.monotonic(), len(executor.trained)
        yield
        cost = sum(map(_cost, jobs))
        self.done, self._left = self.done + len(jobs), self._left - cost
        if len(executor.trained) > trained:
            self._paid, self._seconds = (self._paid + cost, self._seconds + time.monotonic() - started)

    def say(self, message: str) -> None:
        left = self._left * self._seconds / self._paid if self._paid else 0
        estimate = f"{left / 3600:.1f} h" if left > 5400 else f"{left / 60:.0f} min"
        terminal.say(f"[{self.done}/{self.total}] {message}" + f"; about {estimate} left" * (left > 60))


def watch(executor: Executor, job: Job, description: str) -> Iterator[Epoch]:
    """Follows a job under a progress bar, which is full at the last epoch that it may run."""
    history: list[Epoch] = []

    def share_done(epoch: int, share: float) -> float:
        best = Result(job).best(history).number if history else 1
        return min(1, (epoch - 1 + share) / min(job.training.epochs, best + job.training.patience))

    with terminal.progress(description) as show:
        for epoch in executor.follow(job, on_progress=lambda *place: show(share_done(*place))):
            history.append(epoch)
            yield epoch


def _cost(job: Job) -> int:
    if job.model.type == "linear":
        return 0
    items = sum(int(job.sequences(job.rows, w).lengths.sum()) for w in (job.window, *job.also_windows))
    return items + _ITEMS_PER_CASE * len(job.rows) * (1 + len(job.also_windows))
