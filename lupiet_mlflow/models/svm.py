"""The phenotype classifier: a linear SVM with balanced classes, tuned by cross-validation.

Charts are few and features many, so it works on the cases' inner products. Those of two feature
sets side by side are the sum of each one's, and every fold and C shares them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from lupiet_mlflow.models.encoder import Layer

C_VALUES = tuple(10.0**power for power in range(-4, 4))


def dense_features(features: np.ndarray, layer: Layer) -> np.ndarray:
    """The root evens out the scales of common and rare codes."""
    return np.sqrt(features, dtype=np.float64) if layer == "codes" else features.astype(np.float64)


@dataclass(frozen=True)
class Block:
    """One kind of features, centred and scaled to a total variance of 1 on the training cases.

    Blocks then weigh the same, so that dense and sparse parts can stand side by side.
    """

    features: Any
    """[cases, features], dense or sparse."""
    mean: np.ndarray
    variance: float
    products: np.ndarray
    """[cases, cases]."""

    @classmethod
    def of(cls, features: Any, training: np.ndarray) -> Self:
        products = features @ features.T
        products = (products.toarray() if sparse.issparse(products) else products).astype(np.float64)
        with_mean = products[:, training].mean(axis=1)
        products += with_mean[training].mean() - with_mean - with_mean[:, None]
        variance = max(float(products.diagonal()[training].mean()), 1e-12)
        return cls(features, np.asarray(features[training].mean(axis=0)), variance, products / variance)

    def weights(self, rows: np.ndarray, duals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights and bias on the raw features that these duals amount to."""
        weights = (self.features[rows].T @ duals - np.outer(self.mean, duals.sum(axis=0))) / self.variance
        return weights, -self.mean @ weights


@dataclass(frozen=True)
class Machine:
    """Each class against the rest. Of two classes, the first always scores 0."""

    rows: np.ndarray
    duals: np.ndarray
    """[rows, classes]."""
    bias: np.ndarray

    @classmethod
    def fit(cls, products: np.ndarray, rows: np.ndarray, labels: np.ndarray, classes: int, c: float) -> Self:
        import sklearn.svm  # A second of every command's start, which only phenotypes need.

        own, duals, bias = products[np.ix_(rows, rows)], np.zeros((len(rows), classes)), np.zeros(classes)
        for k in range(classes == 2, classes):
            member = labels[rows] == k
            if member.all() or not member.any():
                bias[k] = 3 if member.all() else -3
                continue
            with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
                balance = len(rows) / 2 / np.bincount(member)[member.astype(int)]
                machine = sklearn.svm.SVC(C=c, kernel="precomputed").fit(own, member, balance)
            duals[machine.support_, k] = machine.dual_coef_[0]
            # With the two classes' means at -1 and 1, scores are comparable across folds and C.
            scores = own @ duals[:, k]
            low, high = scores[~member].mean(), scores[member].mean()
            half = max((high - low) / 2, 1e-12)
            duals[:, k], bias[k] = duals[:, k] / half, -(low + high) / 2 / half
        return cls(rows, duals, bias)

    def scores(self, products: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.asarray(products[np.ix_(rows, self.rows)] @ self.duals + self.bias)


def tune(
    products: np.ndarray,
    folds: Sequence[np.ndarray],
    labels: np.ndarray,
    classes: int,
    merit: Callable[[np.ndarray], float],
) -> tuple[float, np.ndarray]:
    """The C whose held-out scores have most `merit`, and those scores, fold after fold."""
    rows = np.concatenate(folds)
    trainings = [np.setdiff1d(rows, fold) for fold in folds]

    def held_out(c: float) -> np.ndarray:
        machines = (Machine.fit(products, training, labels, classes, c) for training in trainings)
        return np.vstack([m.scores(products, fold) for m, fold in zip(machines, folds, strict=True)])

    return max(((c, held_out(c)) for c in C_VALUES), key=lambda tried: merit(tried[1]))
