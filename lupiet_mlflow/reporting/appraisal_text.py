"""An appraisal in a few sentences."""

from collections.abc import Callable, Sequence

import numpy as np

from lupiet_mlflow.evaluation.appraisal import Appraisal
from lupiet_mlflow.evaluation.intervals import Interval
from lupiet_mlflow.evaluation.scores import ScoreComparison
from lupiet_mlflow.files.durations import Duration
from lupiet_mlflow.files.labels import YES_OR_NO

GOOD_SLOPES, GOOD_INTERCEPTS = (0.8, 1.25), (-0.25, 0.25)


def in_100(found: Interval, unit: str = "%", decimals: int = 0) -> str:
    """As in "81% (72 to 88)"."""
    value, space, rest = format(found.through(lambda own: 100 * own), f"z.{decimals}f").partition(" ")
    return f"{value}{unit}{space}{rest}" if np.isfinite(found.value) else value


def as_risk(threshold: float) -> str:
    return f"{100 * threshold:.3g}%"


def compared(gain: Interval, other: str) -> str:
    """A gain in words, so that a loss does not read as one."""
    if gain.low > 0:
        return f"ahead of {other} by {gain:.3f}"
    if gain.high < 0:
        return f"behind {other} by {Interval(-gain.value, -gain.high, -gain.low):.3f}"
    return f"not detectably different from {other}: the difference is {gain:+z.3f}"


def describe_outcome(
    label: str, classes: Sequence[str], horizon: Duration | None = None, quote: Callable[[str], str] = "“{}”".format
) -> str:
    if len(classes) > 2:
        return f"{quote(label)}, which has {len(classes):,} classes"
    outcome = quote(label) if tuple(classes) == YES_OR_NO else f"whether {quote(label)} is {quote(classes[1])}"
    return f"{outcome} within {horizon}" if horizon else outcome


def describe_performance(appraisal: Appraisal, cases: str) -> list[str]:
    """`cases` says which, as in "test cases"."""
    figures, counts = appraisal.figures, f"On {appraisal.cases:,} {cases}"
    if not appraisal.points:
        return [
            f"{counts}, it is right in {in_100(figures['accuracy'])}. Its macro F1 is {figures['macro_f1']:.3f}, "
            f"and its mean AUROC {figures['auroc']:.3f}."
        ]
    point = appraisal.points[0]
    alerts = f"It alerts from a risk of {as_risk(point.threshold)}, which was set to {point.aim}."
    auroc = f"{figures['auroc']:.3f}"
    if over_time := appraisal.over_time:
        auroc += f" over all moments together, and {over_time.figures['auroc_over_moments']:.3f} within a moment"
        lead = over_time.figures["lead_hours"]
        alerts += (
            f" Of 100 cases, {in_100(figures['alert_rate'], '')} ever alert, and {in_100(figures['ppv'])} of these "
            f"have the outcome. It catches {in_100(figures['sensitivity'])} of the events"
            + (f", a median of {lead:.1f} hours before they happen." if np.isfinite(lead.value) else ".")
        )
    elif figures["alert_rate"].value:
        alerts += (
            f" That gives {in_100(figures['alert_rate'], '')} alerts for each 100 cases. They catch "
            f"{in_100(figures['sensitivity'])} of the events, and {in_100(figures['ppv'])} of them are right."
        )
    events = "one event" if appraisal.events == 1 else f"{appraisal.events:,} events"
    return [
        f"{counts} with {events}, its AUROC is {auroc}.",
        alerts,
        *describe_benefit(appraisal),
        *map(_describe_score, appraisal.scores),
    ]


def describe_benefit(appraisal: Appraisal) -> list[str]:
    if not appraisal.points:
        return []
    gain = appraisal.figures["net_benefit_gain"]
    worth = "more" if gain.low > 0 else "LESS" if gain.high < 0 else "not detectably more"
    return [f"At its threshold, it is {worth} useful than alerting on all cases or on none."]


def doubts(appraisal: Appraisal) -> list[str]:
    if not appraisal.points:
        return []
    figures, found = appraisal.figures, []
    if figures["alert_rate"].value in (0, 1):
        found.append(f"It alerts on {'every' if figures['alert_rate'].value else 'no'} case here. Check `alert`.")
    if figures["auroc"].high < 0.5:
        return [*found, "It ranks these cases backwards. Check which class of the label is the outcome."]
    for name, perfect, (least, most), (if_under, if_over) in (
        ("slope", 1, GOOD_SLOPES, ("too extreme", "too cautious")),
        ("intercept", 0, GOOD_INTERCEPTS, ("too high", "too low")),
    ):
        own = figures[f"calibration_{name}"]
        if (own.high < perfect and own.value < least) or (own.low > perfect and own.value > most):
            fault = if_under if own.value < perfect else if_over
            found.append(f"Its risks are {fault} on these cases: the calibration {name} is {own:.2f}.")
    for score in appraisal.scores:
        if score.of_score["auroc"].high < 0.5:
            found.append(
                f"“{score.name}” is lower for riskier cases here, and is ranked as it was given. "
                "If lower means riskier, negate the column."
            )
    return found


def _describe_score(score: ScoreComparison) -> str:
    gain = score.gains["auroc"]
    adds = "adds to" if score.added.low > 1 else "does not detectably add to"
    adds = f" The model {adds} what the score tells." if np.isfinite(score.added.low) else ""
    caught = (in_100(own["sensitivity"]).partition(" ")[0] for own in (score.of_score, score.of_model))
    difference = format(score.gains["sensitivity"].through(lambda own: 100 * own), "+z.0f")
    return (
        f"On the {score.cases:,} cases that have “{score.name}”, in AUROC it is {compared(gain, 'that score')}. "
        f"With as many alerts, the score catches {next(caught)} of their events, and the model {next(caught)}: "
        f"a difference in points of {difference}.{adds}"
    )
