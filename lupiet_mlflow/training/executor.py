"""Runs the jobs that have no result yet."""

from collections.abc import Callable, Iterable, Iterator
from typing import Self

import torch

from lupiet_mlflow import cache
from lupiet_mlflow.training.fitting import OnProgress, fit
from lupiet_mlflow.training.job import Job
from lupiet_mlflow.training.result import Epoch, Result


class Executor:
    """Runs each job in this process, when it is followed."""

    at_once = 1

    def __init__(self, threads: int | None = None) -> None:
        self.trained: set[str] = set()
        """The keys of the jobs that needed any training."""
        self._threads, self._own_threads = threads, torch.get_num_threads()

    def __enter__(self) -> Self:
        torch.set_num_threads(self._threads or self._own_threads)
        return self

    def __exit__(self, *_: object) -> None:
        torch.set_num_threads(self._own_threads)

    def submit(self, jobs: Iterable[Job], until: int | None = None) -> None:
        """Says which jobs will be followed next, so that an executor with workers can start them."""

    def map[A, B](self, function: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
        """Other heavy work, such as embedding documents, spread over the same devices."""
        return map(function, items)

    def follow(self, job: Job, until: int | None = None, on_progress: OnProgress = lambda *_: None) -> Iterator[Epoch]:
        """Yields a job's epochs from the first: those that are stored, and then each as it ends."""
        result, seen = Result(job), 0
        if not result.reaches(until):
            for needed in job.needs:
                list(self.follow(needed, on_progress=on_progress))
            for _ in self._advance(job, until, on_progress):
                history = result.history()[:until]
                yield from history[seen:]
                seen = len(history)
        yield from result.history()[seen:until]

    def _advance(self, job: Job, until: int | None, on_progress: OnProgress) -> Iterator[object]:
        """Brings a job to epoch `until`, and yields whenever its history may have grown."""
        result = Result(job)
        with cache.lock(result.folder):
            if not result.reaches(until):
                self.trained.add(job.key)
                yield from fit(job, until, on_progress)
