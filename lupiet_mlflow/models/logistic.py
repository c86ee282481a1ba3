"""Logistic regression on probabilities as targets, which scikit-learn's solvers do not take."""

import numpy as np
from scipy import optimize, sparse, special
from threadpoolctl import threadpool_limits


class LogisticRegression:
    """Of two classes only the second has weights, as in the ordinary form."""

    def __init__(self, features: sparse.csr_array, targets: np.ndarray) -> None:
        """[cases, terms] features, and [cases, classes] targets."""
        self.features, self.targets = features, targets.astype(np.float32)
        self.share = np.float32(1 / len(targets))
        self.free = 1 if targets.shape[1] == 2 else targets.shape[1]
        self.flat = np.zeros((features.shape[1] + 1) * self.free, np.float32)
        self._last = self.flat, self._log_probabilities(self.flat)

    @property
    def solution(self) -> np.ndarray:
        """[terms + 1, classes]: the weights, and then the bias."""
        return self._all_classes(self.flat.reshape(-1, self.free))

    def fit(self, c: float) -> float:
        """Goes on from the last solution, and returns the loss. `c` is as in scikit-learn."""
        # Newton steps stay in float32, which L-BFGS-B does not: with many classes, a quarter of the time.
        with threadpool_limits(1, "blas"):
            found = optimize.minimize(
                self._loss,
                self.flat,
                args=(1 / (c * len(self.targets)),),
                jac=True,
                hessp=self._curvature,
                method="trust-ncg",
                options={"maxiter": 50, "gtol": 1e-4, "initial_trust_radius": 100},
            )
        self.flat = found.x.astype(np.float32)
        return float(found.fun)

    def _loss(self, flat: np.ndarray, penalty: float) -> tuple[float, np.ndarray]:
        logs = self._log_probabilities(flat)
        size = np.square(flat[: -self.free]).sum(dtype=float)
        loss = penalty / 2 * size - (logs * self.targets * self.share).sum(dtype=float)
        return float(loss), self._gradient(np.exp(logs) - self.targets, flat, penalty)

    def _curvature(self, flat: np.ndarray, direction: np.ndarray, penalty: float) -> np.ndarray:
        if not np.array_equal(flat, self._last[0]):
            self._last = flat.copy(), self._log_probabilities(flat)
        probabilities, change = np.exp(self._last[1]), self._logits(direction)
        change -= (probabilities * change).sum(axis=1, keepdims=True)
        return self._gradient(probabilities * change, direction, penalty)

    def _gradient(self, of_logits: np.ndarray, flat: np.ndarray, penalty: float) -> np.ndarray:
        errors = (of_logits * self.share)[:, -self.free :]
        return np.r_[(self.features.T @ errors).ravel() + penalty * flat[: -self.free], errors.sum(axis=0)]

    def _log_probabilities(self, flat: np.ndarray) -> np.ndarray:
        return np.asarray(special.log_softmax(self._logits(flat), axis=1))

    def _logits(self, flat: np.ndarray) -> np.ndarray:
        rows = flat.astype(np.float32, copy=False).reshape(-1, self.free)
        return self._all_classes(self.features @ rows[:-1] + rows[-1])

    def _all_classes(self, columns: np.ndarray) -> np.ndarray:
        return np.c_[np.zeros_like(columns), columns] if self.free == 1 else columns
