"""Ctrl-C and a scheduler's SIGTERM, as interrupts after which a command can still close its runs."""

import os
import signal
import threading
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from types import FrameType

_RETRY_SECONDS, _RETRIES = 0.01, 200
_DELICATE = ("sqlalchemy", "concurrent.futures.thread")
"""A query that is cut short keeps SQLite locked. A pool that is cut short loses a thread, and Python never exits."""


@contextmanager
def clean_interrupts() -> Iterator[None]:
    retries = count()

    def interrupt(number: int, frame: FrameType | None) -> None:
        modules = (caller.f_globals.get("__name__", "") for caller, _ in traceback.walk_stack(frame))
        if not any(name.startswith(_DELICATE) for name in modules) or next(retries) >= _RETRIES:
            raise KeyboardInterrupt
        threading.Timer(_RETRY_SECONDS, os.kill, (os.getpid(), number)).start()

    with ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) != signal.SIG_IGN:
                    handlers.callback(signal.signal, number, signal.signal(number, interrupt))
        yield
