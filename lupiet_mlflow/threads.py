"""Working on several batches at once. Polars, Arrow, hashing and files all release Python's lock."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any


def map_ahead[A, B](function: Callable[[A], B], items: Iterable[A], threads: int) -> Iterator[B]:
    """`map` in threads, in order, with few enough items in flight to bound the memory."""
    pending: deque[Future[B]] = deque()
    with _pool(threads, pending) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def read_ahead[A](items: Iterator[A]) -> Iterator[A]:
    """Makes each item in another thread while the one before it is used."""
    coming: deque[Future[A | None]] = deque(maxlen=1)
    with _pool(1, coming) as pool:
        coming.append(pool.submit(next, items, None))
        while (item := coming[0].result()) is not None:
            coming.append(pool.submit(next, items, None))
            yield item


@contextmanager
def _pool(threads: int, pending: Iterable[Future[Any]]) -> Iterator[ThreadPoolExecutor]:
    """Waits for the pending work, and not for the threads to end.

    The garbage collector may close an abandoned generator while a new thread holds the lock that a join needs.
    """
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool
    finally:
        wait(pending)
        pool.shutdown(wait=False)
