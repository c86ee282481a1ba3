"""A request's rows, read by the code that read the training data."""

from dataclasses import dataclass

import polars as pl

from lupiet_mlflow.data import timelines
from lupiet_mlflow.data.columns import DOCUMENT_ROLES, Columns, find_column
from lupiet_mlflow.data.layout import Layout, LayoutReader
from lupiet_mlflow.data.rows import ROW, Rows
from lupiet_mlflow.data.spool import Spool
from lupiet_mlflow.data.tables import Table
from lupiet_mlflow.data.times import TIME
from lupiet_mlflow.errors import DataError

AS_OF = "as_of"
_ROLES = (*DOCUMENT_ROLES, "start", "prediction_time")


@dataclass(frozen=True)
class Request:
    cases: pl.DataFrame
    """`case_id`, `start`, `as_of` and `listed`, in the order of the request."""
    documents: pl.DataFrame
    """`timelines.arrange`, without the documents that could not be read by `as_of`."""


def request_layout(layout: Layout, *, concepts: bool = False) -> Layout:
    """The part of a training layout that a request has: nothing about outcomes or patients."""
    roles = (*_ROLES, "concepts") if concepts else _ROLES
    return layout.updated(columns={r: name for r, name in layout.columns.items() if r in roles})


def read_request(table: Table, layout: Layout, spool: Spool, as_of: str | None, listing: Table | None) -> Request:
    """`listing` has a row for each case, for callers whose documents lack the start."""
    reader = LayoutReader(_spelt_as(table, layout, listing))
    as_of_column = find_column(AS_OF, table.header)
    columns = [
        *(c for c in reader.layout.columns.values() if c in table.header),
        *reader.layout.filters.names,
        as_of_column,
    ]
    described, documents = [], []
    for rows in table.batches(column for column in columns if column):
        reader.learn_date_order(rows)
        moments = _moments(rows, as_of_column, as_of, reader)
        described.append(reader.case_columns(rows).with_columns(moments))
        documents.append(spool.add(reader.documents(reader.wanted(rows))))

    every, found = pl.concat(described), pl.concat(documents)
    timelines.check_case_sizes(found, reader.layout, table.source)
    cases = reader.one_row_per_case(every, table.source)
    strays = cases.clear()
    if listing:
        cases, strays = _listed(cases, listing, layout, reader, table.source)
        found = found.filter(~pl.col("case_id").is_in(strays["case_id"].implode()))
    cases = reader.with_start(cases, (listing or table).source).with_columns(listed=True)
    cases = pl.concat([cases, strays.select("case_id", listed=pl.lit(False))], how="diagonal")
    cases = cases.join(every.group_by("case_id").agg(pl.max(AS_OF)), on="case_id", how="left", maintain_order="left")
    if as_of:
        cases = cases.with_columns(pl.col(AS_OF).fill_null(every[AS_OF].max()))
    if "time" in found.columns:
        readable = (pl.col("time") <= pl.col(AS_OF)).fill_null(True)
        found = found.join(cases.select("case_id", AS_OF), on="case_id").filter(readable).drop(AS_OF)
    cases = timelines.with_starts(cases, found)
    return Request(cases.drop(ROW), timelines.arrange(found, cases, reader.flow))


def _listed(
    cases: pl.DataFrame, listing: Table, layout: Layout, reader: LayoutReader, source: str
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The listing's cases, with what their documents say of them, and the cases that it lacks."""
    roles = ["case_id", *(role for role in layout.columns if role not in DOCUMENT_ROLES and role not in cases.columns)]
    names = Columns(**layout.columns).find(roles, listing.header)
    listed = reader.listed_cases(listing.read(names.values()), listing.spelling(layout.columns["case_id"]))
    if (stray := ~cases["case_id"].is_in(listed["case_id"].implode())).all():
        problem = f"matches no case in {listing.source}, in any row. Give both tables the same ids."
        Rows(source, cases).refuse(stray, reader.layout.columns["case_id"], problem)
    return listed.join(cases.drop(ROW), on="case_id", how="left", maintain_order="left"), cases.filter(stray)


def _spelt_as(table: Table, layout: Layout, listing: Table | None) -> Layout:
    columns, of_cases = Columns(**layout.columns), layout.columns.keys() - set(DOCUMENT_ROLES)
    found = columns.find(of_cases, listing.header if listing else ()) | columns.find(layout.columns, table.header)
    # Without the columns that kept a document out of training, a request would let it in.
    needed = {name: role for role, name in layout.columns.items() if role not in ("date", "chunk")}
    needed = dict.fromkeys(layout.filters.names, "filter") | needed
    for name, role in needed.items():
        if role not in found and not find_column(name, table.header):
            raise DataError(
                f"{table.source} has no column '{name}'. This model takes one row for each "
                f"document, with the columns {', '.join(needed)}."
                + " In `predict`, the table in --cases can give this one." * (role in of_cases)
                + " Its cells may be empty." * (role in ("filter", "available_time"))
            )
    return layout.updated(columns=found, filters=layout.filters.spelt_as(table))


def _moments(rows: Rows, column: str | None, given: str | None, reader: LayoutReader) -> pl.Series:
    """Each row's `as_of`, from its column or from the one that the caller gave."""
    if given:
        rows, column = Rows(AS_OF, rows.frame.select(ROW, as_of=pl.lit(given))), AS_OF
    if column is None:
        return pl.Series(AS_OF, [None] * len(rows.frame), TIME)
    return reader.clock.read(rows, column).alias(AS_OF)
