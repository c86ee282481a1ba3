"""The cohort's flow: how many cases and documents each rule removed."""

from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from lupiet_mlflow.files.rows import Rows

OF_A_CASE_LEFT_OUT = "of a case that was left out"
Unit = Literal["cases", "documents"]


@dataclass
class Flow:
    removed: dict[Unit, dict[str, int]] = field(default_factory=lambda: {"cases": {}, "documents": {}})

    def count(self, unit: Unit, reason: str, removed: int) -> None:
        self.removed[unit][reason] = self.removed[unit].get(reason, 0) + removed

    def keep(self, unit: Unit, frame: pl.DataFrame, keep: pl.Expr, reason: str) -> pl.DataFrame:
        """Filters a frame, and counts the rest under `reason`."""
        kept = frame.filter(keep)
        self.count(unit, reason, len(frame) - len(kept))
        return kept

    def keep_documents(self, rows: Rows, keep: pl.Series, reason: str) -> Rows:
        return Rows(rows.source, self.keep("documents", rows.frame, pl.lit(keep), reason))

    def __add__(self, later: Flow) -> Flow:
        total = Flow()
        for flow in (self, later):
            for unit, counts in flow.removed.items():
                for reason, removed in counts.items():
                    total.count(unit, reason, removed)
        return total

    def describe(self, unit: Unit) -> str:
        counts = self.removed[unit].items()
        return "; ".join(f"{count:,} {reason}" for reason, count in counts if count) or "none"
