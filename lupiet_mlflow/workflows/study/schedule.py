"""How far a command has got, and how long the rest should take."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Self

from lupiet_mlflow import terminal
from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.training.job import Job
from lupiet_mlflow.training.result import Result
from lupiet_mlflow.workflows.study.design import Design

_ITEMS_PER_CASE = 20
"""What a case costs beside its text, in items."""
_TRIAL_SHARE = 0.6
"""Of a whole training, since most trials are pruned."""


class Schedule:
    def __init__(self, seeds: Iterable[Job], trials: Iterable[Job] = ()) -> None:
        """A trial stands here as the job that its search varies."""
        seeds, trials = list(seeds), list(trials)
        keys = {job.key for job in (*seeds, *trials)}
        self.supporting = len({needed.key for job in (*seeds, *trials) for needed in job.needs} - keys)
        """Trainings that only others need, such as cross-fitted teachers. They have no runs."""
        self.total, self.done = len(seeds) + len(trials), 0
        self._left = _costs(seeds, 1) + _costs(trials, _TRIAL_SHARE)
        self._paid: Counter[str] = Counter()
        self._seconds: defaultdict[str, float] = defaultdict(float)

    @classmethod
    def announced(cls, designs: Sequence[Design]) -> Self:
        seeds = (job for design in designs for job in design.seed_jobs())
        schedule = cls(seeds, (job for design in designs for job in design.trial_jobs()))
        supporting = f", and {schedule.supporting} that support them" if schedule.supporting else ""
        terminal.say(f"\nThis study has {schedule.total} trainings{supporting}. Any in the cache are reused.")
        return schedule

    def seed_done(self, job: Job, executor: Executor) -> None:
        """Its own epochs give the speed. The clock would also count starting workers, and other jobs."""
        self.done += 1
        self._left -= _costs([job], 1)
        self._paid += _costs([job], 1)
        self._seconds[job.model.type] += sum(epoch.seconds for epoch in Result(job).history()) / executor.at_once

    def search_done(self, job: Job, trials: int) -> None:
        self.done += trials
        self._left -= _costs([job] * trials, _TRIAL_SHARE)

    def say(self, message: str) -> None:
        terminal.say(f"[{self.done}/{self.total}] {message}{self._time_left()}")

    def _time_left(self) -> str:
        """A kind of model that has not run yet is taken to be as fast as the fastest that has."""
        rates = {kind: self._seconds[kind] / cost for kind, cost in self._paid.items()}
        left = sum(cost * rates.get(kind, min(rates.values(), default=0)) for kind, cost in self._left.items())
        estimate = f"{left / 3600:.1f} h" if left > 5400 else f"{left / 60:.0f} min"
        return f"; about {estimate} left" if left > 60 else ""


def _costs(jobs: Iterable[Job], share: float) -> Counter[str]:
    """The items in an epoch of these jobs, by kind of model. Linear ones are too quick to count."""
    costs: Counter[str] = Counter()
    for job in (job for job in jobs if not job.model.penalty_count):
        for window in (job.window, *job.also_windows):
            costs[job.model.type] += int(share * (job.sequences(job.rows, window).lengths + _ITEMS_PER_CASE).sum())
    return costs
