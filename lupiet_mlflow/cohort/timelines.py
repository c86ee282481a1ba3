"""Where a case starts, and the order in which its documents are read."""

import polars as pl

from lupiet_mlflow.documents.flow import Flow
from lupiet_mlflow.documents.layout import Layout
from lupiet_mlflow.files.rows import Rows
from lupiet_mlflow.files.time_spellings import TIME
from lupiet_mlflow.files.times import ZERO

MAX_CASE_BYTES = 64 * 2**20


def with_starts(cases: pl.DataFrame, documents: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Without a start of its own, a case starts at 0 if its times are elapsed ones, and else at its first document."""
    if "start" in cases.columns:
        return cases
    if "time" not in documents.columns:
        return cases.with_columns(start=pl.lit(None, TIME))
    if layout.origin == "start":
        return cases.with_columns(start=pl.lit(ZERO, TIME))
    firsts = documents.group_by("case_id").agg(start=pl.min("opens" if "opens" in documents.columns else "time"))
    return cases.join(firsts, on="case_id", how="left", maintain_order="left")


def arrange(documents: pl.DataFrame, cases: pl.DataFrame, flow: Flow) -> pl.DataFrame:
    """Orders each case's documents, drops repeats, and adds the columns that windows test.

    Ties are broken by content, so the order of rows changes nothing. A document's place depends
    on no later document, except for `share_before`, which needs the finished timeline.
    A document that is not known to have been readable comes last, and only the window `all` holds it.
    """
    places = [column for column in ("time", "order", "chunk") if column in documents.columns]
    documents = flow.keep(
        "documents",
        documents.sort("case_id", *places, "fingerprint", nulls_last=True),
        pl.struct("case_id", "fingerprint").is_first_distinct(),
        "repeats of an earlier document",
    )
    position = pl.int_range(pl.len()).over("case_id")
    if "chunk" in places:
        # A window is always a timeline's start, even if a document's chunk disagrees with its time.
        share_before = (pl.col("chunk").cum_max().over("case_id") - 1) / pl.col("chunk").max()
    else:
        share_before = position / pl.len().over("case_id")
    time = pl.col("time") if "time" in places else pl.lit(None, TIME)
    placed = time.is_not_null() if "time" in places else pl.lit(True)
    return documents.join(cases.select("case_id", "start"), on="case_id", maintain_order="left").select(
        pl.exclude("start", "opens", *places),
        position=pl.when(placed).then(position),
        share_before=pl.when(placed).then(share_before),
        elapsed=time - pl.col("start"),
    )


def check_case_sizes(documents: pl.DataFrame, layout: Layout, source: str) -> None:
    Rows(source, documents).refuse(
        documents.select(pl.col("size").sum().over("case_id") > MAX_CASE_BYTES).to_series(),
        layout.columns["case_id"],
        f"names a case whose text is over the limit of {MAX_CASE_BYTES >> 20} MiB. "
        "Check that this column tells the cases apart.",
    )
