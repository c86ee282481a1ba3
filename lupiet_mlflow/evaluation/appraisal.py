"""All that a ward would ask about one classifier on one cohort. It holds figures of groups, and none of a case."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import polars as pl

from lupiet_mlflow.cohort.subgroups import members_of
from lupiet_mlflow.evaluation.curves import Curves
from lupiet_mlflow.evaluation.evidence import ClassEvidence
from lupiet_mlflow.evaluation.intervals import Interval
from lupiet_mlflow.evaluation.over_time import OverTime, Timing
from lupiet_mlflow.evaluation.scores import ScoreComparison
from lupiet_mlflow.settings import Settings

MOST_CLASSES = 20
MOST_CURVES = 8
RISK_BINS = 20


class OperatingPoint(Settings):
    aim: str
    threshold: float
    figures: dict[str, Interval]


class Subgroup(Settings):
    value: str
    size: str
    """In words. The counts are rounded if they would give away those of a subgroup that is too small to show."""
    figures: dict[str, Interval]
    """With too few events, only the alert rate."""
    rate: float = 0
    """Of the outcome."""
    curves: Curves | None = None
    """Only the largest subgroups have them."""


class RiskSpread(Settings):
    """The shares of cases with and without the outcome, in equal bins from 0 to `top`. The last takes the rest."""

    top: float
    events: tuple[float, ...]
    others: tuple[float, ...]

    @classmethod
    def of(cls, evidence: ClassEvidence) -> Self:
        top = float(np.ceil(10 * np.quantile(evidence.risks, 0.99)).clip(1) / 10)
        bins = (evidence.risks / top * RISK_BINS).astype(int).clip(max=RISK_BINS - 1)
        events, others = (np.bincount(bins[own], minlength=RISK_BINS) for own in (evidence.events, ~evidence.events))
        return cls(top=top, events=events / (events.sum() or 1), others=others / (others.sum() or 1))


class Appraisal(Settings):
    cases: int
    patients: int
    events: int
    """Beyond two classes, the cases outside the commonest."""
    rate: float = 0
    """Of the outcome, at a moment."""
    figures: dict[str, Interval]
    curves: Curves
    over_time: OverTime | None = None
    points: tuple[OperatingPoint, ...] = ()
    """Of two classes: the model's own, and then some others."""
    risks: RiskSpread | None = None
    classes: dict[str, dict[str, Interval]] = {}
    """Beyond two: the commonest, each against the rest."""
    subgroups: dict[str, tuple[Subgroup, ...]] = {}
    """By their columns."""
    scores: tuple[ScoreComparison, ...] = ()

    @classmethod
    def of(
        cls,
        evidence: ClassEvidence,
        aim: str,
        other_thresholds: Mapping[str, float],
        subgroups: Mapping[str, pl.Series],
        scores: Mapping[str, np.ndarray],
        timing: Timing | None = None,
    ) -> Self:
        """`subgroups` and `scores` have a value for each row of the evidence."""
        thresholds = [(aim, evidence.threshold), *other_thresholds.items()] if evidence.is_binary else []
        return cls(
            cases=len(evidence.by_case.rows),
            rate=evidence.rate,
            over_time=timing and OverTime.of(evidence, timing),
            patients=len(np.unique(evidence.people)),
            events=_events(evidence),
            figures={metric: evidence.interval(metric) for metric in evidence.metrics},
            curves=Curves.of(evidence, evidence.threshold),
            points=[OperatingPoint(aim=a, threshold=at, figures=evidence.alert_figures(at)) for a, at in thresholds],
            risks=RiskSpread.of(evidence) if evidence.is_binary else None,
            classes={} if evidence.is_binary else evidence.by_class(MOST_CLASSES),
            subgroups={column: _subgroups(evidence, values) for column, values in subgroups.items()},
            scores=[
                ScoreComparison.of(name, score, evidence, len(scores), timing.moments if timing else None)
                for name, score in scores.items()
            ],
        )

    def metrics(self, split: str) -> dict[str, float]:
        """To log."""
        figures = dict(self.figures)
        if self.over_time:
            figures |= self.over_time.figures
            figures |= {f"auroc at {own.name}": own.figures["auroc"] for own in self.over_time.moments if own.figures}
        return {key: own for name, found in figures.items() for key, own in found.named(f"{split}/{name}").items()}


def by_subgroup(evidence: ClassEvidence, values: pl.Series) -> dict[str, ClassEvidence]:
    return {value: evidence.where(members) for value, members in members_of(values, evidence.people).items()}


def _subgroups(evidence: ClassEvidence, values: pl.Series) -> list[Subgroup]:
    members = by_subgroup(evidence, values)
    judged = {value: own for value, own in members.items() if own.can_be_judged}
    drawn = sorted(judged, key=lambda value: -len(judged[value].rows))[:MOST_CURVES] if evidence.is_binary else []
    is_exact = sum(len(own.rows) for own in judged.values()) == len(evidence.rows)

    def count(number: int) -> str:
        return f"{number:,}" if is_exact else f"about {max(5, round(number, -1)):,}"

    def subgroup(value: str, own: ClassEvidence) -> Subgroup:
        size = f"{count(len(own.by_case.rows))} cases"
        if value not in judged:
            return Subgroup(
                value=value, size=size, figures={m: own.interval(m) for m in own.metrics if m == "alert_rate"}
            )
        metrics = ("auroc", *own.risk_figures) if own.is_binary else ("auroc", "accuracy", "macro_f1")
        return Subgroup(
            value=value,
            size=f"{size}, {count(_events(own))} events" if own.is_binary else size,
            figures={metric: own.interval(metric) for metric in metrics},
            rate=round(own.rate, 3),
            curves=Curves.of(own, own.threshold) if value in drawn else None,
        )

    return [subgroup(value, own) for value, own in members.items()]


def _events(evidence: ClassEvidence) -> int:
    return int(evidence.by_case.events.sum()) if evidence.is_binary else evidence.rarer_cases
