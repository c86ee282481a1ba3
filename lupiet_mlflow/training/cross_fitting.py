"""Soft labels from teachers that never trained on the case, nor on any case of its patient.

A teacher repeats the labels that it has memorised, so its answers on its own training cases teach
little. Its answers on held-out cases say what the later text really supports.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import Field
from scipy.special import softmax

from lupiet_mlflow.evaluation.calibration import Calibration
from lupiet_mlflow.training.objectives import Examples, Objective, Teacher
from lupiet_mlflow.training.task import Task


class CrossFitted(Objective):
    search_space: ClassVar[dict[str, Any]] = {
        "tau": {"low": 1, "high": 4, "log": True},
        "alpha": {"low": 0.2, "high": 1},
    }

    tau: float = Field(2.0, gt=0)
    """The temperature that softens the teachers' calibrated logits."""
    alpha: float = Field(0.95, ge=0, le=1)
    """The weight of the teachers, against that of the label.
    With n training cases for each class, the default is scaled by n / (n + 5)."""
    unlabelled: bool = True
    """Also trains on the cases that have no label, as the teachers label them."""

    even_classes: bool = True
    """Under macro F1 with over two classes, makes the teachers' answers nearly even among the classes.
    Soft labels lean to the common classes, and a student of them seldom predicts a rare one."""

    def rows(self, task: Task, labelled: np.ndarray) -> np.ndarray:
        return np.r_[labelled, task.rows["unlabelled"]] if self.unlabelled else labelled

    def examples(self, task: Task, labelled: np.ndarray, teachers: Sequence[Teacher]) -> Examples:
        rows = self.rows(task, labelled)
        families = defaultdict(list)
        for teacher in teachers:
            families[teacher.family].append(teacher)
        logits = [held_out_logits(task, family, rows) for family in families.values()]
        targets = np.mean([softmax(each / self.tau, axis=1) for each in logits], axis=0)
        labels = np.eye(task.outputs)[task.labels[labelled]]
        if self.even_classes and task.metric == "macro_f1" and task.outputs > 2:
            targets = with_class_shares(targets, labels.sum(axis=0) ** 0.25)
        targets[: len(labelled)] = self.alpha * targets[: len(labelled)] + (1 - self.alpha) * labels
        return Examples(rows, (targets.astype(np.float32),))


def with_class_shares(probabilities: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Scales each class's odds so that the classes' totals are in these proportions (Sinkhorn's method)."""
    probabilities = probabilities.clip(1e-30)
    odds, wanted = np.ones(len(shares)), shares / shares.sum() * len(probabilities)
    for _ in range(50):
        odds = wanted / (probabilities.T @ (1 / (probabilities @ odds)))
    return probabilities * odds / (probabilities @ odds)[:, None]


def held_out_logits(task: Task, folds: Sequence[Teacher], rows: np.ndarray) -> np.ndarray:
    """For each row, the mean calibrated logits of the teachers that do not know its patient."""
    validation = task.rows["validation"]
    total, count = np.zeros((len(rows), task.outputs)), np.zeros((len(rows), 1))
    for teacher in folds:
        stranger = ~np.isin(task.people[rows], task.people[teacher.rows])
        calibration = Calibration.fit(teacher.logits(validation), task.labels[validation])
        logits = calibration.adjusted(teacher.logits(rows[stranger]))
        total[stranger] += logits - logits.mean(axis=1, keepdims=True)
        count[stranger] += 1
    return total / count
