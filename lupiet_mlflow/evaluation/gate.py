"""The checks that a challenger has to pass to become the champion. A NaN passes none."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from pydantic import Field, field_validator

from lupiet_mlflow.evaluation.evidence import ClassEvidence, Evidence
from lupiet_mlflow.evaluation.metrics import AlertMetric, CalibrationMetric, Metric, merit
from lupiet_mlflow.settings import Settings

FEWEST_PATIENTS = 10
FEWEST_OF_A_CLASS = 5


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    found: str


class Gate(Settings):
    metric: Metric | None = None
    """What the challenger is compared with the champion on. By default, the config's `metric`."""
    margin: float = Field(0.02, ge=0)
    """How far below the champion the lower end of the paired 95% interval may reach."""
    floors: dict[Metric | AlertMetric, float] = {}
    """What it must reach, as in `{auroc: 0.8, sensitivity: 0.7}`. For `brier` and `alert_rate`, a ceiling."""
    ranges: dict[CalibrationMetric, tuple[float, float]] = {}
    """What its calibration must lie within, as in `{calibration_slope: [0.8, 1.25]}`."""
    subgroup_floors: dict[Metric | AlertMetric, float] = {}
    """Like `floors`, for the worst of `data.subgroups`. One with under five events is named, and not judged."""

    @field_validator("ranges")
    @classmethod
    def _low_end_first(cls, ranges: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
        return {name: (min(ends), max(ends)) for name, ends in ranges.items()}

    @property
    def metrics(self) -> set[str]:
        """All that it names."""
        return {*filter(None, [self.metric]), *self.floors, *self.ranges, *self.subgroup_floors}

    def check(
        self, challenger: Evidence, champion: Evidence | None, metric: str, subgroups: Mapping[str, ClassEvidence]
    ) -> list[Check]:
        """`subgroups` has the challenger's evidence in each, by a name to show."""
        auroc = challenger.interval("auroc")
        checks = [Check("beats chance", auroc.low > 0.5, f"AUROC {auroc:.3f}; the lower end must exceed 0.5")]
        # With very few cases, a perfect ranking by luck has an interval of no width.
        people, rarer = len(set(challenger.people)), challenger.rarer_cases
        enough = people >= FEWEST_PATIENTS and rarer >= FEWEST_OF_A_CLASS
        found = f"{people:,} patients and {rarer:,} positives; at least {FEWEST_PATIENTS} and {FEWEST_OF_A_CLASS}"
        checks.append(Check("enough cases", enough, found))
        if unscored := challenger.unscored:
            checks.append(Check("every label scored", False, f"the cases lack two classes of {', '.join(unscored)}"))
        checks += [_floor(name, floor, challenger.value(name)) for name, floor in self.floors.items()]
        for name, (low, high) in self.ranges.items():
            own = challenger.interval(name)
            checks.append(Check(f"range of {name}", low <= own.value <= high, f"{own:.2f} against {low:g} to {high:g}"))
        checks += [_worst_subgroup(name, floor, subgroups) for name, floor in self.subgroup_floors.items()]
        if champion:
            metric = self.metric or metric
            gain = challenger.resampled(metric).gain_over(champion.resampled(metric), metric).interval()
            found = f"gain in {metric} {gain:+.3f}; the lower end must be at least {-self.margin:g}"
            checks.append(Check("no worse than the champion", gain.low >= -self.margin, found))
        return checks


def _floor(metric: str, floor: float, value: float) -> Check:
    found = f"{value:.3f} against {floor:g}" if np.isfinite(value) else "undefined on these cases"
    # A model that never alerts has a net benefit of exactly 0.
    passed = value > floor if metric.startswith("net_benefit") else merit(metric, value) >= merit(metric, floor)
    return Check(f"floor on {metric}", passed, found)


def _worst_subgroup(metric: str, floor: float, subgroups: Mapping[str, ClassEvidence]) -> Check:
    name = f"worst subgroup's {metric}"
    if not (values := {group: own.value(metric) for group, own in subgroups.items() if own.can_be_judged}):
        return Check(name, False, "no subgroup has enough events to be judged")
    worst = min(values, key=lambda group: np.nan_to_num(merit(metric, values[group]), nan=-np.inf))
    check, unjudged = _floor(metric, floor, values[worst]), [group for group in subgroups if group not in values]
    too_few = f"; too few events in {', '.join(unjudged)}" if unjudged else ""
    return Check(name, check.passed, f"{worst}: {check.found}{too_few}")
