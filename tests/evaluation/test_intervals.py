import numpy as np
import pytest
from scipy import stats

from lupiet_mlflow.evaluation.evidence import ClassEvidence
from lupiet_mlflow.evaluation.gate import Gate
from lupiet_mlflow.evaluation.intervals import Resampled


def test_the_interval_of_a_mean_is_students():
    values = np.random.default_rng(0).normal(size=20)
    found = Resampled.of(lambda keep: values[keep].mean(), np.arange(20)).interval()
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_a_patients_repeated_cases_do_not_narrow_it():
    values, people = np.random.default_rng(0).normal(size=20), np.arange(20).repeat(7)
    once = Resampled.of(lambda keep: values[keep].mean(), np.arange(20)).interval()
    assert Resampled.of(lambda keep: values[people][keep].mean(), people).interval().low == pytest.approx(once.low)


def evidence(strength, nan=False):
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 2
    risk = stats.norm.cdf(strength * labels + rng.normal(size=400)) * (np.nan if nan else 1)
    return ClassEvidence(np.arange(400), np.arange(400), labels, np.c_[1 - risk, risk], 0.5, ("0", "1"))


@pytest.mark.parametrize(
    ("gate", "challenger", "champion", "failed"),
    [
        (Gate(), evidence(1), None, []),
        (Gate(), evidence(0), None, ["beats chance"]),
        (Gate(), evidence(1), evidence(1), []),
        (Gate(), evidence(1), evidence(1.5), ["no worse than the champion"]),
        (Gate(margin=0.2), evidence(1), evidence(1.5), []),
        (Gate(metric="brier"), evidence(1), evidence(2), ["no worse than the champion"]),
        (Gate(floors={"auroc": 0.9, "brier": 0.5}), evidence(1), None, ["floor on auroc"]),
        (
            Gate(floors={"brier": 1}),
            evidence(1, nan=True),
            evidence(1),
            ["beats chance", "floor on brier", "no worse than the champion"],
        ),
    ],
)
def test_the_gate(gate, challenger, champion, failed):
    assert [check.name for check in gate.check(challenger, champion, "auroc") if not check.passed] == failed


def test_four_cases_ranked_perfectly_do_not_pass():
    labels = np.array([0, 0, 1, 1])
    lucky = ClassEvidence(np.arange(4), np.arange(4), labels, np.eye(2)[labels], 0.5, ("0", "1"))
    assert [check.name for check in Gate().check(lucky, None, "auroc") if not check.passed] == ["enough cases"]
