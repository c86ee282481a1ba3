import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn import metrics as reference

from lupiet_mlflow.evaluation.calibration import Calibration
from lupiet_mlflow.evaluation.evidence import CodeEvidence
from lupiet_mlflow.evaluation.metrics import choose_threshold, macro_scores, score


def binary(seed, cases=60):
    rng = np.random.default_rng(seed)
    labels = np.r_[0, 1, rng.integers(0, 2, cases)]
    risk = expit(labels + rng.normal(size=len(labels))).round(1)  # Rounding makes ties.
    return labels, np.c_[1 - risk, risk]


@given(st.integers(0, 10**6))
def test_binary_metrics_equal_scikit_learns(seed):
    labels, probabilities = binary(seed)
    risk = probabilities[:, 1]
    assert score(labels, probabilities, 0.45) == pytest.approx(
        {
            "auroc": reference.roc_auc_score(labels, risk),
            "aupr": reference.average_precision_score(labels, risk),
            "accuracy": reference.accuracy_score(labels, risk > 0.45),
            "macro_f1": reference.f1_score(labels, risk > 0.45, average="macro"),
            "brier": reference.brier_score_loss(labels, risk),
        }
    )


def test_hundreds_of_classes_some_absent_and_some_unseen_in_training():
    rng = np.random.default_rng(0)
    labels = np.r_[rng.integers(0, 300, 400), 305]
    probabilities = softmax(rng.normal(size=(401, 300)) + 3 * (labels[:, None] == np.arange(300)), axis=1)
    predicted, every = probabilities.argmax(1), np.pad(probabilities, ((0, 0), (0, 6)))

    found = score(labels, probabilities, 0.5)

    for name, metric in (("auroc", reference.roc_auc_score), ("aupr", reference.average_precision_score)):
        assert found[name] == pytest.approx(np.mean([metric(labels == k, every[:, k]) for k in set(labels)]))
    expected = reference.precision_recall_fscore_support(labels, predicted, average="macro", zero_division=0)
    assert list(macro_scores(labels, predicted).values()) == pytest.approx(expected[:3])
    assert found["brier"] == pytest.approx(reference.brier_score_loss(labels, every, labels=range(306)))


@given(st.integers(0, 10**6))
def test_the_threshold_has_the_best_macro_f1(seed):
    labels, probabilities = binary(seed)

    def f1(threshold):
        return reference.f1_score(labels, probabilities[:, 1] >= threshold, average="macro")

    assert f1(choose_threshold(labels, probabilities)) == pytest.approx(max(map(f1, np.arange(0.05, 1, 0.1))))


@pytest.mark.parametrize(("classes", "shift"), [(2, 1.5), (4, 0)])
def test_calibration_undoes_overconfidence(classes, shift):
    rng = np.random.default_rng(0)
    true = rng.normal(size=(20_000, classes))
    labels = (true + rng.gumbel(size=true.shape)).argmax(1)
    logits = 4 * (true - shift * (np.arange(classes) == 1))
    np.testing.assert_allclose(Calibration.fit(logits, labels).probabilities(logits), softmax(true, axis=1), atol=0.03)


def test_no_case_chooses_the_threshold_at_which_its_codes_are_scored():
    # Each half is perfect at a threshold of its own, which is wrong for the other half.
    people, truth = np.arange(8), np.array([[True], [True], [False], [False]] * 2)
    risks = np.where(people[:, None] % 2, np.where(truth, 0.9, 0.4), np.where(truth, 0.15, 0.07))

    def f1(**threshold):
        return CodeEvidence(people, people, truth, risks, ["a"], **threshold).measure("macro_f1", people >= 0)

    assert f1() == pytest.approx(reference.f1_score(truth, risks >= np.where(people[:, None] % 2, 0.1, 0.5)))
    assert f1(threshold=0.5) == pytest.approx(reference.f1_score(truth, risks >= 0.5))
