"""Who is in a study. Every arm uses the same cases, so each rule holds for every early window."""

from collections.abc import Sequence

import polars as pl

from lupiet_mlflow.data.flow import Flow
from lupiet_mlflow.data.windows import CountWindow, TimeWindow, WholeTimeline, Window

_ENDINGS = {"outcome_time": "outcome before", "end_time": "ended before"}


def with_early_text(
    cases: pl.DataFrame, documents: pl.DataFrame, windows: Sequence[Window], flow: Flow
) -> pl.DataFrame:
    """A case is left out if it has nothing in the early window."""
    window = min(windows, key=lambda window: window.size)
    ids = documents.filter(window.holds())["case_id"].unique()
    reason = "without text" if isinstance(window, WholeTimeline) else f"nothing in {window}"
    return flow.keep("cases", cases, pl.col("case_id").is_in(ids.implode()), reason)


def still_at_risk(cases: pl.DataFrame, documents: pl.DataFrame, windows: Sequence[Window], flow: Flow) -> pl.DataFrame:
    """A case is left out if its outcome or its end has come by the time the window closes."""
    window = max(windows, key=lambda window: window.size)
    if isinstance(window, TimeWindow):
        cases = cases.with_columns(closes=pl.lit(window.length))
    elif isinstance(window, CountWindow):
        last = documents.filter(window.holds()).group_by("case_id").agg(closes=pl.max("elapsed"))
        cases = cases.join(last, on="case_id", how="left", maintain_order="left")
    else:
        return cases
    for column, reason in _ENDINGS.items():
        if column in cases.columns:
            at_risk = (pl.col(column) > pl.col("start") + pl.col("closes")).fill_null(True)
            cases = flow.keep("cases", cases, at_risk, f"{reason} {window} closed")
    return cases.drop("closes")


def stopped_before_outcome(
    documents: pl.DataFrame, cases: pl.DataFrame, windows: Sequence[Window], gap: TimeWindow, flow: Flow
) -> pl.DataFrame:
    """Teachers stop reading a set gap before the outcome. Early windows lose nothing."""
    stops = cases.select("case_id", stop=pl.col("outcome_time") - gap.length - pl.col("start"))
    early = max(windows, key=lambda window: window.size).holds()
    return flow.keep(
        "documents",
        documents.join(stops, on="case_id", how="left", maintain_order="left"),
        early | (pl.col("elapsed") < pl.col("stop")).fill_null(True),
        f"within {gap} of the outcome, or after it",
    ).drop("stop")
