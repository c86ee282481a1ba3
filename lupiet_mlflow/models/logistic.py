"""Logistic regression on probabilities as targets, which scikit-learn's solvers do not take."""

from collections.abc import Sequence

import numpy as np
import scipy
from scipy import special
from threadpoolctl import threadpool_limits

from lupiet_mlflow.models.nesting import Terms

type Block = Terms | np.ndarray
"""[cases, columns]."""


def weighted(targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    return targets if weights is None else targets * weights[:, None]


class LogisticRegression:
    """Of two classes only the second has weights, as in the ordinary form."""

    def __init__(self, blocks: Sequence[Block], targets: np.ndarray) -> None:
        """The features lie side by side in `blocks`. The sum of a case's [classes] targets is its weight."""
        present = targets.sum(axis=1, keepdims=True)
        # A class with no case would have no finite bias.
        targets = targets + present * (targets.sum(axis=0) == 0) / (2 * present.sum())
        self.blocks, self.targets = blocks, (targets / present.sum()).astype(np.float32)
        self.cases, self.shares = present.sum(), self.targets.sum(axis=1, keepdims=True)
        self.ends = np.cumsum([block.shape[1] for block in blocks])
        self.free = 1 if targets.shape[1] == 2 else targets.shape[1]
        self.flat = np.zeros((self.ends[-1] + 1) * self.free, np.float32)
        rates = np.log(self.targets.sum(axis=0))
        self.flat[-self.free :] = (rates - rates[0])[-self.free :]
        self._last = self.flat[:0], self.targets

    @property
    def solution(self) -> list[np.ndarray]:
        """Each block's [columns, classes] weights, and then the [1, classes] bias."""
        return np.split(self._all_classes(self.flat.reshape(-1, self.free)), self.ends)

    def fit(self, c: float) -> float:
        """Goes on from the last solution, and returns the loss. `c` is as in scikit-learn."""
        # Newton steps stay in float32, which L-BFGS-B does not: with many classes, a quarter of the time.
        with threadpool_limits(1, "blas"):
            found = scipy.optimize.minimize(
                self._loss,
                self.flat,
                args=(np.float32(1 / (c * self.cases)),),
                jac=True,
                hessp=self._curvature,
                method="trust-ncg",
                options={"maxiter": 50, "gtol": 1e-4, "initial_trust_radius": 100},
            )
        self.flat = found.x.astype(np.float32)
        return float(found.fun)

    def _loss(self, flat: np.ndarray, penalty: float) -> tuple[float, np.ndarray]:
        logs = special.log_softmax(self._logits(flat), axis=1)
        self._last = flat.copy(), np.exp(logs)
        size = np.square(flat[: -self.free]).sum(dtype=float)
        loss = penalty / 2 * size - (logs * self.targets).sum(dtype=float)
        return float(loss), self._gradient(self._last[1] * self.shares - self.targets, flat, penalty)

    def _curvature(self, flat: np.ndarray, direction: np.ndarray, penalty: float) -> np.ndarray:
        if not np.array_equal(flat, self._last[0]):
            self._last = flat.copy(), special.softmax(self._logits(flat), axis=1)
        probabilities, change = self._last[1], self._logits(direction)
        change -= np.einsum("ij,ij->i", probabilities, change)[:, None]
        return self._gradient(probabilities * change * self.shares, direction, penalty)

    def _gradient(self, of_logits: np.ndarray, flat: np.ndarray, penalty: float) -> np.ndarray:
        errors = np.ascontiguousarray(of_logits[:, -self.free :])
        of_weights = np.vstack([block.T @ errors for block in self.blocks]).ravel()
        return np.r_[of_weights + penalty * flat[: -self.free], errors.sum(axis=0)]

    def _logits(self, flat: np.ndarray) -> np.ndarray:
        *weights, bias = np.split(flat.astype(np.float32, copy=False).reshape(-1, self.free), self.ends)
        return self._all_classes(sum(block @ own for block, own in zip(self.blocks, weights, strict=True)) + bias)

    def _all_classes(self, columns: np.ndarray) -> np.ndarray:
        return np.c_[np.zeros_like(columns), columns] if self.free == 1 else columns
