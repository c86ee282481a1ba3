"""A model's answers on cases that it has not seen, in the one form that intervals and gates need."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from lupiet_mlflow.cohort.disclosure import FEWEST_PEOPLE
from lupiet_mlflow.evaluation.alert_figures import alert_rates, net_benefits
from lupiet_mlflow.evaluation.intervals import Interval, Resampled
from lupiet_mlflow.evaluation.metrics import (
    METRICS,
    code_f1,
    crossed_code_thresholds,
    decide,
    macro_scores,
    measure,
    ranking,
)
from lupiet_mlflow.evaluation.reliability import calibration_line

_FILE = "held_out.npz"


@dataclass(frozen=True)
class Evidence(ABC):
    rows: np.ndarray
    people: np.ndarray

    @property
    def metrics(self) -> tuple[str, ...]:
        return "auroc", "aupr", "macro_f1"

    @abstractmethod
    def measure(self, metric: str, keep: np.ndarray) -> float:
        """The metric on the cases of a mask."""

    @property
    @abstractmethod
    def subject(self) -> object:
        """What is predicted. Two models compare only if theirs are equal."""

    @property
    @abstractmethod
    def rarer_cases(self) -> int:
        """How many cases are not of the commonest class, for the label or code that has most."""

    @property
    def unscored(self) -> list[str]:
        """The labels of which these cases have fewer than two classes."""
        return []

    def resampled(self, metric: str) -> Resampled:
        return Resampled.of(metric, lambda keep: self.measure(metric, keep), self.people)

    def value(self, metric: str) -> float:
        return self.measure(metric, np.ones(len(self.rows), bool))

    def interval(self, metric: str) -> Interval:
        return self.resampled(metric).interval()

    def save(self, folder: Path, digest: str) -> None:
        """For a model that was refitted on all its data, this is the only evidence that there is."""
        arrays: dict[str, Any] = {field.name: getattr(self, field.name) for field in fields(self)}
        plain = {name: value for name, value in arrays.items() if not isinstance(value, np.ndarray)}
        arrays = {name: value for name, value in arrays.items() if name not in plain}
        np.savez_compressed(folder / _FILE, **arrays, plain=json.dumps([digest, plain]))

    @classmethod
    def load(cls, folder: Path) -> tuple[Self, str]:
        """The saved evidence, and the digest of its data."""
        with np.load(folder / _FILE) as saved:
            digest, plain = json.loads(str(saved["plain"]))
            return cls(**{name: saved[name] for name in saved.files if name != "plain"}, **plain), digest


@dataclass(frozen=True)
class ClassEvidence(Evidence):
    labels: np.ndarray
    probabilities: np.ndarray
    threshold: float
    classes: Sequence[str]
    weights: np.ndarray | None = None
    """For censoring."""
    cases: np.ndarray | None = None
    """If the rows are moments: each one's case. A case's rows follow one another, from its first moment."""

    @property
    def counts(self) -> np.ndarray:
        """How much each row counts."""
        return np.ones(len(self.rows)) if self.weights is None else self.weights

    @property
    def rate(self) -> float:
        return float(np.average(self.events, weights=self.counts))

    @property
    def can_be_judged(self) -> bool:
        """Whether enough patients are in the commonest class, and enough outside it."""
        commonest = self.labels == np.bincount(self.labels).argmax()
        sides = (side & (self.counts > 0) for side in (commonest, ~commonest))
        return all(len(np.unique(self.people[side])) >= FEWEST_PEOPLE for side in sides)

    @cached_property
    def by_case(self) -> Self:
        """Each case at its last moment, with its highest risk. So it alerts if it ever did."""
        if self.cases is None:
            return self
        firsts = np.flatnonzero(np.diff(self.cases, prepend=-1))
        last = replace(self.where(np.r_[firsts[1:], len(self.rows)] - 1), cases=None)
        if not self.is_binary:
            return last
        highest = np.maximum.reduceat(self.risks, firsts)
        return replace(last, probabilities=np.c_[1 - highest, highest])

    @property
    def is_binary(self) -> bool:
        return bool(self.probabilities.shape[1] == 2)

    @property
    def events(self) -> np.ndarray:
        return np.asarray(self.labels == 1)

    @property
    def risks(self) -> np.ndarray:
        return self.probabilities[:, 1]

    @property
    def metrics(self) -> tuple[str, ...]:
        return *METRICS, *self.risk_figures

    def value(self, metric: str) -> float:
        return super().value(metric) if metric in METRICS else self.risk_figures[metric].value

    def interval(self, metric: str) -> Interval:
        return super().interval(metric) if metric in METRICS else self.risk_figures[metric]

    def alert_figures(self, threshold: float) -> dict[str, Interval]:
        """The rates are of cases. Net benefit is of each decision, and so of moments."""
        cases = self.by_case
        rates = alert_rates(cases.events, cases.risks >= threshold, cases.people, cases.counts)
        return rates | net_benefits(self.events, self.risks >= threshold, threshold, self.people, self.counts)

    def by_class(self, most: int) -> dict[str, dict[str, Interval]]:
        """The rates of predicting each of the commonest classes that the model has."""
        predicted = decide(self.probabilities, self.threshold)
        counts = np.bincount(self.labels)[: self.probabilities.shape[1]]
        return {
            self.classes[number]: alert_rates(self.labels == number, predicted == number, self.people, self.counts)
            for number in np.argsort(-counts, kind="stable")[:most].tolist()
            if counts[number]
        }

    def where(self, keep: np.ndarray) -> Self:
        arrays = {name: own[keep] for name, own in vars(self).items() if isinstance(own, np.ndarray)}
        return replace(self, **arrays)

    @cached_property
    def risk_figures(self) -> dict[str, Interval]:
        """Of its alerts and its calibration. Only two classes have them."""
        if not self.is_binary:
            return {}
        return self.alert_figures(self.threshold) | calibration_line(self.events, self.risks, self.people, self.counts)

    @property
    def subject(self) -> object:
        return list(self.classes)

    @property
    def rarer_cases(self) -> int:
        return _rarer(self.by_case.labels)

    def measure(self, metric: str, keep: np.ndarray) -> float:
        weights = None if self.weights is None else self.weights[keep]
        return measure(metric, self.labels[keep], self.probabilities[keep], self.threshold, weights)


@dataclass(frozen=True)
class CodeEvidence(Evidence):
    truth: np.ndarray
    probabilities: np.ndarray
    codes: Sequence[str]
    threshold: float | None = None
    """Chosen on other cases. Without it, each half of the patients chooses the other half's."""

    @cached_property
    def called(self) -> np.ndarray:
        if self.threshold is not None:
            return self.probabilities >= self.threshold
        return self.probabilities >= crossed_code_thresholds(self.truth, self.probabilities, self.people)[:, None]

    @property
    def subject(self) -> object:
        return list(self.codes)

    @property
    def rarer_cases(self) -> int:
        return max(map(_rarer, self.truth.T))

    def measure(self, metric: str, keep: np.ndarray) -> float:
        if metric == "macro_f1":
            return code_f1(self.truth[keep], self.called[keep])
        return ranking(self.truth[keep], self.probabilities[keep])[metric]

    def on_codes(self, codes: Sequence[str]) -> Self:
        columns = [list(self.codes).index(code) for code in codes]
        return replace(self, truth=self.truth[:, columns], probabilities=self.probabilities[:, columns], codes=codes)


@dataclass(frozen=True)
class LabelEvidence(Evidence):
    """Several labels, each scored once in every repeat of cross-validation."""

    labels: np.ndarray
    """[labels, cases] class numbers, or -1 where a label is missing."""
    scores: np.ndarray
    """[labels, repeats, cases, classes], padded to the most classes. Higher is likelier."""
    predicted: np.ndarray
    """[labels, repeats, cases]."""
    classes: dict[str, Sequence[str]]

    @property
    def subject(self) -> object:
        return {name: list(classes) for name, classes in self.classes.items()}

    @property
    def rarer_cases(self) -> int:
        return max(_rarer(labels[labels >= 0]) for labels in self.labels)

    @property
    def unscored(self) -> list[str]:
        return [name for name, labels in zip(self.classes, self.labels, strict=True) if not _rarer(labels[labels >= 0])]

    def measure(self, metric: str, keep: np.ndarray) -> float:
        """The mean over the labels that these cases can score."""
        values = np.array([self.of_label(number, metric, keep) for number in range(len(self.labels))])
        return float(values[np.isfinite(values)].mean()) if np.isfinite(values).any() else np.nan

    def of_label(self, number: int, metric: str, keep: np.ndarray | bool = True) -> float:
        keep = keep & (self.labels[number] >= 0)
        labels, count = self.labels[number][keep], len(list(self.classes.values())[number])
        if not len(labels):
            return np.nan
        if metric in ("auroc", "aupr"):
            columns = np.arange(count == 2, count)
            truth = np.tile(labels[:, None] == columns, self.scores.shape[1])
            return ranking(truth, np.hstack(self.scores[number][:, keep][..., columns]))[metric]
        return float(np.mean([macro_scores(labels, calls[keep])[metric] for calls in self.predicted[number]]))

    def frame(self) -> pl.DataFrame:
        """A row for each label, repeat and case, with anonymous ordinals. `score` is the last class's."""
        return pl.concat(
            pl.DataFrame({"row": self.rows, "group": self.people, "label": self.labels[n], "prediction": calls})
            .with_columns(phenotype=pl.lit(name), repeat=repeat, score=self.scores[n, repeat, :, len(classes) - 1])
            .filter(pl.col("label") >= 0)
            .with_columns(pl.col("label", "prediction").replace_strict(dict(enumerate(classes))))
            for n, (name, classes) in enumerate(self.classes.items())
            for repeat, calls in enumerate(self.predicted[n])
        )

    def pooled(self) -> dict[str, float]:
        """Macro scores of all labels' judgements in one table, by the classes' names."""
        names = sorted({name for classes in self.classes.values() for name in classes})
        truth, calls = [], []
        for labels, predicted, classes in zip(self.labels, self.predicted, self.classes.values(), strict=True):
            shared = np.array([names.index(name) for name in classes])
            truth.append(np.tile(shared[labels[labels >= 0]], len(predicted)))
            calls.append(shared[predicted[:, labels >= 0]].ravel())
        return macro_scores(np.concatenate(truth), np.concatenate(calls))


def _rarer(labels: np.ndarray) -> int:
    return int(len(labels) - np.bincount(labels, minlength=1).max())
