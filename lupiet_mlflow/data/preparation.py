"""From a source to prepared data: read, check, order, select, split, store."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from lupiet_mlflow import cache
from lupiet_mlflow.data import cohort, labels, prepared, splits, timelines
from lupiet_mlflow.data.columns import LABEL_PREFIX
from lupiet_mlflow.data.prepared import Manifest, PreparedData
from lupiet_mlflow.data.rows import ROW, Rows
from lupiet_mlflow.data.source import Source
from lupiet_mlflow.data.spool import Spool, fingerprints
from lupiet_mlflow.data.timelines import Timelines
from lupiet_mlflow.data.windows import TimeWindow, WholeTimeline, Window
from lupiet_mlflow.errors import DataError

_TARGETS = pl.col(f"^(codes|{LABEL_PREFIX}.*)$")


def prepare_data(source: Source, windows: Sequence[Window], *, for_training: bool = True) -> PreparedData:
    """The cohort for these early windows. Teachers' windows play no part in it."""
    first, windows = windows[0], sorted(windows, key=lambda window: window.size)

    def build(folder: Path) -> None:
        with tempfile.TemporaryFile(dir=folder, buffering=512) as file:
            spool = Spool(file)
            read = source.read(spool, windows[-1])
            documents, remarks = _matched_documents(read)
            cases, documents = _select(read, documents, source, windows)
            cases, documents = _number(cases, documents)
            manifest = Manifest(
                digest=cache.key(cases["content"].to_list()),
                cases_source=read.cases_source,
                layout=read.layout,
                flow=read.flow,
                retrospective=read.retrospective or windows[0].retrospective,
                synthetic=source.synthetic,
                remarks=read.remarks + remarks,
            )
            prepared.write(folder, manifest, cases, documents, spool)

    bounds = str(windows[0]), str(windows[-1])
    key = cache.key(source.content_key(), bounds, cache.code_key("data"))
    data = PreparedData(cache.entry("prepared", key, build))
    if for_training and (lead := data.manifest.layout.lead) and lead != first:
        raise DataError(
            f"window: the cases have prediction times, at which {lead} closes, so {first} closes before them. "
            f"If that is meant, list {lead} first: the first window's model takes the study's name."
        )
    if for_training and not isinstance(windows[0], WholeTimeline):
        splits.check_splits(data.cases, data.manifest.cases_source)
    return data


def _matched_documents(read: Timelines) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Drops documents of other cases, unless it looks as if the two tables spell ids differently."""
    ids, column = pl.col("case_id"), read.layout.columns["case_id"]
    known = ids.is_in(read.cases["case_id"].implode())
    strays = read.documents.filter(~known)
    documents = read.flow.keep("documents", read.documents, known, "of no listed case")
    if strays.is_empty():
        return documents, ()
    loosely = ids.str.to_lowercase().str.replace_all(r"^0+|\.0+$", "")
    bare = read.cases.filter(~ids.is_in(documents["case_id"].unique().implode()))
    alike = strays.select(loosely.is_in(bare.select(loosely).to_series().implode())).to_series()
    rows = Rows(read.documents_source, strays)
    problem = f"matches no case in {read.cases_source}"
    rows.refuse(
        alike,
        column,
        f"{problem}, but for leading zeros, letter case or a '.0'. Ids are text: "
        "export them in the same way in both tables.",
    )
    if documents.is_empty():
        fix = "Check that data.columns.case_id names the same id in both tables."
        rows.refuse(~alike, column, f"{problem}, in any row. {fix}")
    more = f" (and {len(strays) - 1:,} more)" * (len(strays) > 1)
    return documents, (
        f"{rows.source}, row {strays[ROW].min()!s}{more}: column '{column}' "
        f"{problem}, so these documents are left out. Add their cases if they belong.",
    )


def _select(
    read: Timelines, documents: pl.DataFrame, source: Source, windows: Sequence[Window]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    flow, names = read.flow, read.layout.columns
    _check_times(read, source, windows[0])
    timelines.check_case_sizes(documents, read.layout, read.documents_source)
    cases = timelines.with_starts(_checked_cases(read), documents)
    documents = timelines.arrange(documents, cases, flow)

    if not read.retrospective:
        cases = cohort.with_early_text(cases, documents, windows, flow)
        cases = cohort.still_at_risk(cases, documents, windows, flow)
    if cases.is_empty():
        raise DataError(
            f"{read.cases_source}: no case is left. Cases removed: {flow.describe('cases')}. "
            f"Documents removed: {flow.describe('documents')}. Check the window and the times."
        )
    cases = splits.assign_splits(cases, source.split_settings(), flow)
    if "label" in read.cases.columns:
        labels.check_classes(cases["label"], names.get("label", "label"), read.cases_source)

    in_cohort = pl.col("case_id").is_in(cases["case_id"].implode())
    documents = flow.keep("documents", documents, in_cohort, "of a case that was left out")
    if source.teacher_gap:
        documents = cohort.stopped_before_outcome(documents, cases, windows, source.teacher_gap, flow)
    return cases, documents


def _check_times(read: Timelines, source: Source, window: Window) -> None:
    if isinstance(window, TimeWindow) and "time" not in read.documents.columns:
        raise DataError(
            f"{read.documents_source} has no time column, and window {window} needs one. Name it "
            "under data.columns, as in {time: your_column}, or use a window such as '2 docs'."
        )
    timed = "outcome_time" in read.cases.columns and "time" in read.documents.columns
    if source.teacher_gap and not timed:
        raise DataError(
            f"data.teacher_gap needs documents' times, and an outcome_time in {read.cases_source}. "
            "Name them under data.columns."
        )


def _checked_cases(read: Timelines) -> pl.DataFrame:
    cases, names = read.cases, read.layout.columns
    if "group" in cases.columns:
        problem = "is empty, so the case cannot be kept with its patient. Fill it in."
        Rows(read.cases_source, cases).refuse(cases["group"].is_null(), names.get("group", "group"), problem)
    else:
        cases = cases.with_columns(group="case_id")
    if "label" not in cases.columns:
        # With codes or several labels, `label` only tells the cases that have any.
        cases = cases.with_columns(label=pl.when(pl.any_horizontal(_TARGETS.is_not_null())).then(pl.lit("1")))
    cases = cases.with_columns(
        labels.tidy_labels(cases[name]).alias(name) for name in cases.columns if name.startswith("label")
    )
    if "split" in cases.columns:
        return splits.read_splits(cases, names.get("split", "split"), read.cases_source)
    return cases


def _number(cases: pl.DataFrame, documents: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Orders the cases by a digest of their content, so that a `row` gives away no id."""
    described = pl.concat_str(
        "fingerprint", "share_before", pl.col("elapsed").cast(pl.Int64), separator=",", ignore_nulls=True
    )
    summaries = documents.group_by("case_id").agg(
        timeline=described.str.join(";"), documents=pl.len(), size=pl.sum("size")
    )
    cases = cases.join(summaries, on="case_id", how="left").with_columns(
        pl.col("documents", "size").fill_null(0),
        part=pl.when(pl.col("label").is_null()).then(pl.lit("unlabelled")).otherwise("split"),
    )
    facts = pl.struct("case_id", "group", "label", "split", "timeline", pl.col("^(subgroup|concepts)$"), _TARGETS)
    content = cases.select(facts.struct.json_encode().cast(pl.Binary)).to_series()
    cases = (
        cases.with_columns(content=fingerprints(content.to_list()))
        .sort(pl.col("part").cast(pl.Enum([*splits.SPLITS, "unlabelled"])), "content")
        .drop("timeline", ROW)
        .with_row_index("row")
        .with_columns(person=pl.col("row").min().over("group").rank("dense") - 1)
    )
    documents = documents.join(cases.select("case_id", "row"), on="case_id").drop("case_id", ROW)
    return cases, documents.sort("row", "position")
