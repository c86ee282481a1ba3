"""Confidence intervals for a score, and for the paired gain of one model over another.

Patients are resampled by the jackknife, and so are seeds. Unlike a percentile bootstrap, its
variance errs on the large side when patients are few or unequal, so a gain is not overclaimed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import ConfigDict
from scipy import special

from lupiet_mlflow.evaluation.metrics import merit

MOST_BLOCKS = 100
"""More patients than this are left out in blocks."""
CONFIDENCE = 0.95


@dataclass(frozen=True)
class Interval:
    __pydantic_config__ = ConfigDict(allow_inf_nan=True, ser_json_inf_nan="strings")

    value: float
    low: float
    """NaN if leaving out one patient can leave the statistic undefined."""
    high: float

    def named(self, name: str) -> dict[str, float]:
        """As metrics to log."""
        values = {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}
        return {key: value for key, value in values.items() if np.isfinite(value)}

    def through(self, rising: Callable[[float], float]) -> Interval:
        """On another scale."""
        return Interval(*(float(rising(own)) for own in (self.value, self.low, self.high)))

    def __format__(self, spec: str) -> str:
        if not np.isfinite(self.value):
            return "undefined"
        if not np.isfinite([self.low, self.high]).all():
            return f"{self.value:{spec}} (too few cases for an interval)"
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


UNDEFINED = Interval(np.nan, np.nan, np.nan)


@dataclass(frozen=True)
class Resampled:
    """A statistic, and what it becomes without each block of patients and without each seed."""

    value: float
    without_block: np.ndarray
    without_seed: tuple[np.ndarray, ...]
    """An array for each ensemble that the statistic involves."""
    blocks: float
    """How many blocks of equal size would carry as much information."""
    bounds: tuple[float, float]
    """What the statistic cannot pass."""

    @classmethod
    def of(
        cls,
        metric: str,
        statistic: Callable[[np.ndarray], float],
        people: np.ndarray,
        without_seed: Sequence[float] = (),
    ) -> Self:
        """`statistic` takes a mask of the cases to keep. Equal `people` give equal, paired blocks."""
        distinct, person = np.unique(people, return_inverse=True)
        block = np.random.default_rng(0).permutation(len(distinct))[person] % MOST_BLOCKS
        sizes = np.bincount(block)
        return cls(
            statistic(np.ones(len(people), bool)),
            np.array([statistic(block != b) if len(sizes) > 1 else np.nan for b in range(len(sizes))]),
            (np.array(without_seed),) if len(without_seed) > 1 else (),
            float(sizes.sum() ** 2 / np.square(sizes).sum()),
            (0, 2 if metric == "brier" else 1),
        )

    def gain_over(self, other: Self, metric: str) -> Self:
        """The paired difference, turned so that above zero is better."""
        sign = merit(metric, 1)
        by_block = sign * (self.without_block - other.without_block)
        by_seed, most = self.without_seed + other.without_seed, self.bounds[1]
        return type(self)(sign * (self.value - other.value), by_block, by_seed, self.blocks, (-most, most))

    def interval(self, comparisons: int = 1) -> Interval:
        """A two-sided 95% interval that holds for this many comparisons together (Bonferroni)."""
        parts = [(self.without_block, max(1, self.blocks - 1)), *((s, len(s) - 1) for s in self.without_seed)]
        variances = np.array([(len(values) - 1) * values.var() for values, _ in parts])
        if not variances.sum() > 0:
            bound = float(self.value + variances.sum())  # The value itself, or NaN.
            return Interval(self.value, bound, bound)
        # Welch and Satterthwaite's degrees of freedom, for a sum of variances.
        freedom = variances.sum() ** 2 / (np.square(variances) / [df for _, df in parts]).sum()
        reach = -special.stdtrit(freedom, (1 - CONFIDENCE) / 2 / comparisons) * np.sqrt(variances.sum())
        return Interval(self.value, *np.clip([self.value - reach, self.value + reach], *self.bounds).tolist())
