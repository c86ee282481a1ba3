"""The risk from which a model alerts."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from lupiet_mlflow.evaluation.evidence import ClassEvidence
from lupiet_mlflow.evaluation.metrics import choose_threshold, counts_by_threshold
from lupiet_mlflow.settings import Settings

FEWEST_ALERTS = 10
"""The PPV of fewer is mostly luck."""


def _from_percent(given: Any) -> Any:
    return float(given[:-1]) / 100 if isinstance(given, str) and given.endswith("%") else given


Share = Annotated[float, BeforeValidator(_from_percent), Field(gt=0, le=1)]


class Alert(Settings):
    """Give one key. With none, the threshold is the outcome's rate, so a case alerts if it is riskier than average."""

    sensitivity: Share | None = None
    """Alerts on at least this share of the cases that have the outcome."""
    rate: Share | None = None
    """Alerts on at most this share of all cases."""
    ppv: Share | None = None
    """Alerts as often as it can while this share of its alerts are right."""
    risk: Annotated[Share, Field(lt=1)] | None = None
    """Alerts from this risk on."""
    best: Literal["macro_f1"] | None = None
    """Takes the threshold with the best macro F1. It is the default under `metric: macro_f1` or `accuracy`."""

    @model_validator(mode="after")
    def _one_aim(self) -> Self:
        if len(self.aims) > 1:
            raise ValueError(f"{' and '.join(self.aims)} each fix the threshold. Keep one.")
        return self

    @property
    def aims(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)

    def suited_to(self, metric: str) -> Alert:
        return BEST_MACRO_F1 if not self.aims and metric in ("macro_f1", "accuracy") else self

    def __str__(self) -> str:
        """Completes "set to"."""
        if self.sensitivity:
            return f"catch {100 * self.sensitivity:g}% of events"
        if self.rate:
            return f"alert on {100 * self.rate:g}% of cases"
        if self.ppv:
            return f"be right in {100 * self.ppv:g}% of alerts"
        if self.risk:
            return f"a risk of {100 * self.risk:g}%"
        return "the best macro F1" if self.best else "the outcome's rate"

    def threshold(self, held_out: ClassEvidence) -> float:
        """For an aim that cannot be reached, it is that of the nearest that can."""
        if self.best or not held_out.is_binary:
            return choose_threshold(held_out.labels, held_out.probabilities, held_out.weights)
        return self._search(held_out)[0] if self.aims and not self.risk else self.risk or held_out.rate

    def nearest(self, held_out: ClassEvidence) -> Self:
        """This aim if it can be reached, and else the nearest that can."""
        if not (self.rate or self.ppv):
            return self
        reached = self._search(held_out)[1]
        if self.rate:
            return self.updated(rate=math.ceil(1000 * reached) / 1000) if reached > self.rate else self
        return self.updated(ppv=max(1, math.floor(1000 * reached)) / 1000) if reached < self.aims["ppv"] else self

    def _search(self, held_out: ClassEvidence) -> tuple[float, float]:
        """The threshold, and what it reaches of the aim. An aim is of cases, however many moments they have."""
        cases = held_out.by_case
        cases = cases.where(cases.counts > 0)
        # The last threshold alerts on nobody.
        thresholds, hits, alerts = (own[:-1] for own in counts_by_threshold(cases.labels, cases.risks, cases.weights))
        if self.sensitivity:
            # Of n events, the kth highest risk is passed by k / (n + 1) of new events.
            reached = hits / (hits[0] + 1)
            place = np.flatnonzero(reached >= min(self.sensitivity, reached[0]))[-1]
        elif self.rate:
            reached = alerts / alerts[0]
            place = np.flatnonzero(reached <= max(self.rate, reached[-1]))[0]
        else:
            # With one more false alert, since the best of many thresholds is partly luck.
            reached = (hits / (alerts + 1))[alerts >= min(FEWEST_ALERTS, alerts[0] // 4)]
            place = np.flatnonzero(reached >= min(self.aims["ppv"], reached.max()))[0]
        return float(thresholds[place]), float(reached[place])


BEST_MACRO_F1 = Alert(best="macro_f1")
USUAL_ALERTS = (Alert(sensitivity=0.9), Alert(sensitivity=0.8), Alert(rate=0.2), Alert(rate=0.1), Alert(rate=0.05))
"""A report shows these beside the model's own."""
