import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import create_engine, event, text

from lupiet_mlflow.workflows.interrupts import clean_interrupts


def test_an_interrupt_waits_for_the_query_that_it_lands_in():
    engine, answers, before = create_engine("sqlite://"), [], signal.getsignal(signal.SIGTERM)
    event.listen(engine, "after_cursor_execute", lambda *_: os.kill(os.getpid(), signal.SIGTERM))

    def ask_and_wait():
        with engine.connect() as connection:
            answers.append(connection.scalar(text("select 7")))
        time.sleep(30)

    with pytest.raises(KeyboardInterrupt), clean_interrupts():
        ask_and_wait()

    assert answers == [7]
    assert signal.getsignal(signal.SIGTERM) == before


def test_an_interrupt_waits_for_a_pool_to_take_on_the_thread_that_it_has_started(monkeypatch):
    start, submitted = threading.Thread.start, []

    def start_and_interrupt(thread):
        start(thread)
        if thread.name.startswith("pool"):
            os.kill(os.getpid(), signal.SIGTERM)

    def submit_and_wait():
        with ThreadPoolExecutor(1, "pool") as pool:
            submitted.append(pool.submit(int, "7"))
            time.sleep(30)

    monkeypatch.setattr(threading.Thread, "start", start_and_interrupt)
    with pytest.raises(KeyboardInterrupt), clean_interrupts():
        submit_and_wait()

    assert [future.result() for future in submitted] == [7]
