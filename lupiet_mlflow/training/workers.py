"""An executor that runs several jobs at once, ahead of the command that follows them."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

from lupiet_mlflow import cache
from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.training.fitting import OnProgress, fit
from lupiet_mlflow.training.job import Job
from lupiet_mlflow.training.result import Result, score_held_out
from lupiet_mlflow.training.slots import Slot, WorkerDiedError


@dataclass(eq=False)
class _Work:
    run: Callable[[Slot], Any]
    needs: Sequence[_Work] = ()
    future: Future[Any] = field(default_factory=Future)


class Workers(Executor):
    """A thread for each slot takes the first work whose needs are met. What was asked last is first."""

    def __init__(self, slots: Sequence[Slot]) -> None:
        super().__init__(threads=1)  # The cores are the workers'.
        self._slots, self.at_once = slots, len(slots)
        self._queue: list[_Work] = []
        self._asked: dict[tuple[str, int | None], _Work] = {}
        self._changed = threading.Condition()
        self._open = True
        for slot in slots:
            threading.Thread(target=self._serve, args=(slot,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._open = False
            self._changed.notify_all()
        for slot in self._slots:
            slot.close()
        super().__exit__()

    def submit(self, jobs: Iterable[Job], until: int | None = None) -> None:
        due = (job for job in jobs if not Result(job).reaches(until))
        self._put_first([self._work(job, until, scored=until is None) for job in due])

    def map[A, B](self, function: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
        pending: deque[_Work] = deque()
        items = iter(items)
        while calls := [partial(function, item) for item in islice(items, self._slots[0].ranks)]:
            pending.append(_Work(partial(_run_calls, calls)))
            self._put_first(list(pending))
            if len(pending) > len(self._slots):
                yield from pending.popleft().future.result()
        for work in pending:
            yield from work.future.result()

    def _advance(self, job: Job, until: int | None, on_progress: OnProgress) -> Iterator[object]:
        self._put_first([work := self._work(job, until)])
        while not wait([work.future], timeout=0.5).done:
            with suppress(OSError, ValueError):
                epoch, share = (Result(job).folder / "progress").read_text().split()
                on_progress(int(epoch), float(share))
            yield None
        work.future.result()

    def _work(self, job: Job, until: int | None, *, scored: bool = False) -> _Work:
        """A seed is `scored` in its worker too, so that the command's own process does not hold the rest up."""
        if (job.key, until) not in self._asked:
            needs = [self._work(needed, None) for needed in job.needs if not Result(needed).finished]
            self._asked[job.key, until] = _Work(partial(self._train, job, until, scored), needs)
        return self._asked[job.key, until]

    def _put_first(self, works: Sequence[_Work]) -> None:
        def with_needs(work: _Work) -> list[_Work]:
            return [*(earlier for need in work.needs for earlier in with_needs(need)), work]

        with self._changed:
            ordered = dict.fromkeys([*(one for work in works for one in with_needs(work)), *self._queue])
            self._queue = [w for w in ordered if not (w.future.running() or w.future.done())]
            self._changed.notify_all()

    def _serve(self, slot: Slot) -> None:
        def ready() -> _Work | None:
            return next((w for w in self._queue if all(need.future.done() for need in w.needs)), None)

        while True:
            with self._changed:
                self._changed.wait_for(lambda: not self._open or ready())
                if not self._open or (work := ready()) is None:
                    return
                self._queue.remove(work)
                work.future.set_running_or_notify_cancel()
            try:
                for need in work.needs:
                    need.future.result()
                work.future.set_result(work.run(slot))
            except Exception as error:
                work.future.set_exception(error)
            with self._changed:
                self._changed.notify_all()

    def _train(self, job: Job, until: int | None, scored: bool, slot: Slot) -> None:
        result = Result(job)
        with cache.lock(result.folder):
            if not result.reaches(until):
                self.trained.add(job.key)
                _run_calls([partial(_fit_in_worker, job, until, scored)] * slot.ranks, slot)


def _run_calls(calls: Sequence[Callable[[], Any]], slot: Slot) -> list[Any]:
    try:
        return slot.run(calls)
    except WorkerDiedError:
        return slot.run(calls)  # Once may be a pre-emption. Twice is the job's own doing.


def _fit_in_worker(job: Job, until: int | None, scored: bool) -> None:
    result, first = Result(job), os.environ.get("RANK", "0") == "0"
    told = time.monotonic()

    def tell(epoch: int, share: float) -> None:
        nonlocal told
        if first and time.monotonic() - told > 0.5:
            told = time.monotonic()
            (result.folder / "progress").write_text(f"{epoch} {share}")

    deque(fit(job, until, tell), maxlen=0)
    if first and scored:
        score_held_out(job)
