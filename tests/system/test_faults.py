import random

import pytest

from benchmarks import faults


@pytest.mark.slow
def test_a_study_that_is_killed_and_resumed_equals_one_left_alone(monkeypatch):
    monkeypatch.setattr(faults, "SETTINGS", f"{faults.SETTINGS} training.epochs=4 search.distillation_trials=2")
    expected, seconds = faults.uninterrupted()

    found, kills = faults.interrupted(random.Random(1), most_kills=3, seconds=0.5 * seconds)

    assert kills > 0
    assert expected["running"] == []
    assert found == expected
