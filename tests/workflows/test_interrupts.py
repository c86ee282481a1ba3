import os
import signal
import time

import pytest
from sqlalchemy import create_engine, event, text

from lupiet_mlflow.workflows.steps.interrupts import clean_interrupts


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
