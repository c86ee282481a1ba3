"""Reading MIMIC's raw tables, whichever release they are from and whatever they are for."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl
from pydantic import field_validator

from lupiet_mlflow.documents.filters import Filters, refuse_unmet
from lupiet_mlflow.documents.flow import Flow
from lupiet_mlflow.documents.layout import Layout, LayoutReader
from lupiet_mlflow.documents.spool import Spool
from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.formats import open_table
from lupiet_mlflow.files.rows import ROW, Rows
from lupiet_mlflow.files.tables import Table
from lupiet_mlflow.files.times import Clock, TimeSettings
from lupiet_mlflow.settings import ConfigPath
from lupiet_mlflow.sources.source import Source
from lupiet_mlflow.sources.split_settings import SplitSettings


class MimicTables(Source):
    path: ConfigPath
    """The folder of the raw tables, as `.csv` or `.csv.gz`."""

    @field_validator("splits")
    @classmethod
    def _not_by_time(cls, splits: SplitSettings) -> SplitSettings:
        if splits.by == "time":
            raise ValueError(
                "MIMIC's dates are shifted by a different amount for each patient, so `by: time` would not "
                "separate earlier cases from later ones. Remove it."
            )
        return splits

    @abstractmethod
    def note_files(self) -> list[Path]: ...

    @abstractmethod
    def note_columns(self) -> dict[str, str]:
        """The roles of the notes' columns."""

    def note_filters(self) -> Filters:
        return Filters()

    def table(self, name: str, texts: Sequence[str], times: Sequence[str] = ()) -> pl.DataFrame:
        """Some columns of a small table, under lower-case names."""
        table = open_table(find_table(self.path, name), [*texts, *times])
        columns = {column: table.spelling(column) for column in (*texts, *times)}
        rows, clock = table.read(columns.values()), Clock(TimeSettings())
        return rows.frame.select(
            ROW,
            **{column: _values(rows, columns[column]) for column in texts},
            **{column: clock.read(rows, columns[column]) for column in times},
        )

    def read_notes(
        self, admissions: pl.Series, start: str | None, spool: Spool, flow: Flow, *, as_charted: bool = False
    ) -> tuple[pl.DataFrame, Layout]:
        """`start` is the column that a request gives a case's start in, or None for whole charts.

        `as_charted` ignores when a note was stored, and dates an untimed one at midnight.
        """
        roles = {r: name for r, name in self.note_columns().items() if r != "available_time" or not as_charted}
        documents = []
        unmet: list[set[tuple[str, str]]] = []
        for path in self.note_files():
            table = open_table(path, roles.values())
            columns = {role: table.spelling(name) for role, name in roles.items()}
            filters = self.note_filters().spelt_as(table)
            spelt_start = {"start": start.upper() if columns["text"].isupper() else start} if start else {}
            layout = Layout(
                columns=columns | spelt_start,
                filters=filters,
                dates_at_midnight=as_charted,
                assumed_delay=self.assumed_delay,
                whole_charts=not start,
            )
            reader = LayoutReader(layout, flow)
            documents.append(spool.add_all(_documents(table, reader, admissions, unmet)))
        refuse_unmet(unmet, self.note_files()[0].name, "data.categories")
        return pl.concat(documents), reader.learnt_layout


def _documents(
    table: Table, reader: LayoutReader, admissions: pl.Series, unmet: list[set[tuple[str, str]]]
) -> Iterator[pl.DataFrame]:
    """Also adds each batch's unmet categories to `unmet`."""
    columns, filters = reader.layout.columns, reader.layout.filters
    for rows in table.batches([*(name for role, name in columns.items() if role != "start"), *filters.names]):
        unmet.append(Filters(include=filters.include).unmet(rows))
        ids = _values(rows, columns["case_id"])
        listed = ids.is_in(admissions.implode()).fill_null(False)
        rows = Rows(rows.source, rows.frame.with_columns(ids))
        rows = reader.flow.keep_documents(rows, listed, "of no admission in the cohort")
        yield reader.documents(reader.wanted(rows))


def _values(rows: Rows, column: str) -> pl.Series:
    # A table that has passed through pandas has ids such as 100001.0.
    values = rows.values(column).str.replace(r"^([0-9]+)\.0+$", "$1")
    if column.lower().endswith(("_id", "_flag")):
        rows.refuse(~values.str.contains("^[0-9]+$").fill_null(True), column, "is not a whole number. Correct it.")
    return values


def find_table(folder: Path, name: str) -> Path:
    """A table in a folder or one of its modules' folders, in either letter case."""
    names = {f"{name}{suffix}" for suffix in (".csv", ".csv.gz", ".parquet")}
    for pattern in ("*", "*/*"):
        if found := sorted(path for path in folder.glob(pattern) if path.name.lower() in names):
            return found[0]
    raise DataError(f"{folder} has no {name}.csv or {name}.csv.gz. Name the folder of MIMIC's tables.")
