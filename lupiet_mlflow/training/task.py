"""What a model learns from, as plain arrays."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, softmax

from lupiet_mlflow import cache
from lupiet_mlflow.evaluation.metrics import Metric, choose_threshold, code_scores, crossed_code_thresholds, score
from lupiet_mlflow.text.reader import Inputs


@dataclass(frozen=True, eq=False, kw_only=True)
class Task:
    data: str
    """Stands for the cases' text, and for what the labels mean."""
    inputs: Mapping[str, Inputs]
    """By their readers' names."""
    labels: np.ndarray
    """Each case's class, or -1. Classes from `outputs` on do not occur in training.

    For an encoder, [cases, outputs]: whether each case has each code.
    """
    outputs: int
    people: np.ndarray
    rows: Mapping[str, np.ndarray]
    """`train`, `validation`, `test`, and the `unlabelled` cases that training may use."""
    metric: Metric
    min_people: int = 3
    """How many people's cases must share a pair of words for a model to keep it."""

    @cached_property
    def key(self) -> str:
        arrays = {"labels": self.labels, "people": self.people, **self.rows}
        digests = {name: hashlib.sha256(array.tobytes()).hexdigest() for name, array in arrays.items()}
        return cache.key(self.data, digests, self.outputs, self.metric, self.min_people)

    def share(self, fraction: float) -> np.ndarray:
        """A share of the training rows that has every class, and holds every smaller share."""
        rows = self.rows["train"]
        if fraction == 1:
            return rows
        shuffled = np.random.default_rng(0).permutation(rows)
        strata = (shuffled[self.labels[shuffled] == label] for label in range(self.outputs))
        return np.sort(np.concatenate([s[: max(1, round(fraction * len(s)))] for s in strata]))

    def validate(self, logits: np.ndarray) -> dict[str, float]:
        labels = self.labels[self.rows["validation"]]
        if not len(labels):
            return {}
        if labels.ndim == 2:
            risks, people = expit(logits), self.people[self.rows["validation"]]
            return code_scores(labels, risks, crossed_code_thresholds(labels, risks, people))
        probabilities = softmax(logits.astype(np.float64), axis=1)
        return score(labels, probabilities, choose_threshold(labels, probabilities))
