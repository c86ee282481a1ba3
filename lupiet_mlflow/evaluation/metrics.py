"""Metrics of predicted probabilities, defined also when a split lacks some of the classes."""

from typing import Literal, get_args

import numpy as np
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score, roc_curve

Metric = Literal["auroc", "aupr", "accuracy", "macro_f1", "brier"]
METRICS: tuple[Metric, ...] = get_args(Metric)


def merit(metric: str, value: float) -> float:
    """A metric's value, turned so that higher is better."""
    return -value if metric == "brier" else value


def score(labels: np.ndarray, probabilities: np.ndarray, threshold: float) -> dict[str, float]:
    """All of `METRICS`, for [cases] class numbers and [cases, classes] probabilities.

    A label past the last column is a class that training never had, and has probability 0.
    Beyond two classes, AUROC and AUPR are means over the classes that `labels` has, each against
    the rest, and macro F1 is a mean over the classes that occur or are predicted.
    """
    predicted = decide(probabilities, threshold)
    binary = probabilities.shape[1] == 2
    probabilities = np.pad(
        probabilities, ((0, 0), (0, max(0, labels.max() + 1 - probabilities.shape[1])))
    )
    truth = labels[:, None] == np.arange(probabilities.shape[1])
    ranked = [1] if binary else np.unique(labels)
    errors = np.square(probabilities - truth)
    return {
        "auroc": float(np.mean([roc_auc_score(truth[:, k], probabilities[:, k]) for k in ranked])),
        "aupr": float(
            np.mean([average_precision_score(truth[:, k], probabilities[:, k]) for k in ranked])
        ),
        "accuracy": float(np.mean(predicted == labels)),
        "macro_f1": float(f1_score(labels, predicted, average="macro")),
        "brier": float(np.mean(errors[:, 1] if binary else errors.sum(axis=1))),
    }


def decide(probabilities: np.ndarray, threshold: float) -> np.ndarray:
    """The predicted classes. Beyond two, the threshold plays no part."""
    if probabilities.shape[1] == 2:
        return (probabilities[:, 1] >= threshold).astype(np.int64)
    return np.asarray(probabilities.argmax(axis=1))


def choose_threshold(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """The threshold with the best macro F1, halfway between two scores so that rounding is harmless."""
    if probabilities.shape[1] != 2:
        return 0.5
    positive = labels == 1
    false_rate, true_rate, cuts = roc_curve(positive, probabilities[:, 1], drop_intermediate=False)
    hits, false_alarms = true_rate * positive.sum(), false_rate * (~positive).sum()
    rejections = (~positive).sum() - false_alarms
    mistakes = false_alarms + positive.sum() - hits
    best = np.argmax(hits / (2 * hits + mistakes) + rejections / (2 * rejections + mistakes))
    return float(np.r_[1, cuts[1:], 0][best : best + 2].mean())
