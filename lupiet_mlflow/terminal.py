"""Messages and progress bars. All of it goes to standard error, which leaves standard output to results."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

QUIET_SECONDS = 20
console = Console(stderr=True, markup=False, highlight=False, emoji=False)


def say(message: str, style: str | None = None) -> None:
    console.print(message, style=style, soft_wrap=True)


def warn(message: str) -> None:
    say(f"Warning: {message}", style="yellow")


@contextmanager
def progress(description: str) -> Iterator[Callable[[float], None]]:
    """Shows progress while the block runs, and yields the function that sets the share done."""
    with (_bar if console.is_terminal else _lines)(description) as show:
        yield show


@contextmanager
def _bar(description: str) -> Iterator[Callable[[float], None]]:
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    )
    with bar:
        task = bar.add_task(description, total=None)
        yield lambda share: bar.update(task, completed=share, total=1)


@contextmanager
def _lines(description: str) -> Iterator[Callable[[float], None]]:
    """For a log file, or a cluster's job, where a bar cannot be drawn."""
    ended, started, shares = threading.Event(), time.monotonic(), deque[float](maxlen=1)

    def report() -> None:
        while not ended.wait(max(QUIET_SECONDS, (time.monotonic() - started) / 10)):
            done = f"{shares[0]:.0%} done" if shares else "running"
            say(f"{description}: {done} after {time.monotonic() - started:.0f} s")

    threading.Thread(target=report, daemon=True).start()
    try:
        yield shares.append
    finally:
        ended.set()
