"""The checks that a challenger has to pass to become the champion. A NaN passes none."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from lupiet_mlflow.evaluation.evidence import Evidence
from lupiet_mlflow.evaluation.metrics import Metric, merit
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
    floors: dict[Metric, float] = {}
    """Scores that the challenger must reach, as in `{auroc: 0.8}`. For `brier`, a ceiling."""

    def check(self, challenger: Evidence, champion: Evidence | None, metric: str) -> list[Check]:
        auroc = challenger.resampled("auroc").interval()
        checks = [Check("beats chance", auroc.low > 0.5, f"AUROC {auroc:.3f}; the lower end must exceed 0.5")]
        # With very few cases, a perfect ranking by luck has an interval of no width.
        people, rarer = len(set(challenger.people)), challenger.rarer_cases
        enough = people >= FEWEST_PATIENTS and rarer >= FEWEST_OF_A_CLASS
        found = f"{people:,} patients and {rarer:,} positives; it takes {FEWEST_PATIENTS} and {FEWEST_OF_A_CLASS}"
        checks.append(Check("enough cases", enough, found))
        if unscored := challenger.unscored:
            checks.append(Check("every label scored", False, f"the cases lack two classes of {', '.join(unscored)}"))
        for name, floor in self.floors.items():
            value = challenger.measure(name, np.ones(len(challenger.rows), bool))
            checks.append(
                Check(f"floor on {name}", merit(name, value) >= merit(name, floor), f"{value:.3f} against {floor:g}")
            )
        if champion:
            metric = self.metric or metric
            gain = challenger.resampled(metric).gain_over(champion.resampled(metric), metric).interval()
            found = f"gain in {metric} {gain:+.3f}; the lower end must be at least {-self.margin:g}"
            checks.append(Check("no worse than the champion", gain.low >= -self.margin, found))
        return checks
