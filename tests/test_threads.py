import threading
import time

import pytest

from lupiet_mlflow.threads import map_ahead, read_ahead


@pytest.mark.parametrize("ahead", [read_ahead, lambda items: map_ahead(abs, items, 2)])
def test_an_abandoned_reader_closes_without_joining_a_thread_which_could_deadlock_in_a_collection(ahead, monkeypatch):
    joined = []
    reader = ahead(iter(range(1, 9)))
    assert next(reader) == 1

    monkeypatch.setattr(threading.Thread, "join", lambda thread, *_: joined.append(thread))
    reader.close()

    assert joined == []


def test_a_closed_reader_has_finished_what_it_was_reading():
    read = []
    reader = read_ahead(time.sleep(0.05) or read.append(number) or number for number in range(9))
    next(reader)
    reader.close()
    assert read == [0, 1]
