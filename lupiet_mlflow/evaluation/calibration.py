"""Turning logits into probabilities that can be taken at face value."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import optimize, special


@dataclass(frozen=True)
class Calibration:
    """Platt scaling for two classes, and temperature scaling beyond. Neither changes a ranking."""

    scale: float = 1.0
    shift: float = 0.0

    @classmethod
    def fit(cls, logits: np.ndarray, labels: np.ndarray) -> Self:
        classes = logits.shape[1]
        logits, labels = logits[labels < classes].astype(np.float64), labels[labels < classes]
        # Platt's softened targets keep the scale finite when the classes separate perfectly.
        doubt = 2 / (np.bincount(labels)[labels, None] + 2) if classes == 2 else 2 / (len(labels) + 2)
        targets = np.eye(classes)[labels] * (1 - doubt) + doubt / classes

        def objective(point: np.ndarray) -> tuple[float, list[float]]:
            logs = special.log_softmax(cls(*point).adjusted(logits), axis=1)
            errors = np.exp(logs) - targets
            gradient = [(errors * logits).sum(1).mean(), errors[:, -1].mean()]
            return -(targets * logs).sum(1).mean(), gradient

        bounds = [(0.01, 100), (-20, 20) if classes == 2 else (0, 0)]
        best = optimize.minimize(objective, [1, 0], jac=True, bounds=bounds).x
        return cls(float(best[0]), float(best[1]))

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return np.asarray(special.softmax(self.adjusted(logits), axis=1))

    def adjusted(self, logits: np.ndarray) -> np.ndarray:
        adjusted = self.scale * logits.astype(np.float64)
        adjusted[:, -1] += self.shift
        return adjusted
