"""Leaving out documents by the value of a column, such as a note's type."""

from typing import Self

import polars as pl
from pydantic import model_validator

from lupiet_mlflow.documents.column_names import is_patient_id
from lupiet_mlflow.documents.flow import Flow
from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.headers import fold
from lupiet_mlflow.files.rows import Rows
from lupiet_mlflow.files.tables import Table
from lupiet_mlflow.settings import OneOrMore, Settings


class Filters(Settings):
    include: dict[str, OneOrMore[str]] = {}
    """Keeps only the documents with one of these values in this column, in any letter case."""
    exclude: dict[str, OneOrMore[str]] = {}
    """Leaves out the documents with one of these values, as in `{category: [Discharge summary]}`."""

    def private_columns(self) -> list[str]:
        return []

    @model_validator(mode="after")
    def _lists_no_id(self) -> Self:
        for name in self.names:
            if is_patient_id(name) or fold(name) in map(fold, self.private_columns()):
                raise ValueError(
                    f"include and exclude cannot list values of column '{name}', since the config "
                    "is logged. Filter on another column, or remove those rows."
                )
        return self

    @property
    def names(self) -> list[str]:
        return [*self.include, *self.exclude]

    @property
    def meaning(self) -> list[set[tuple[str, str]]]:
        """Equal for filters that differ only in spelling and order."""
        return [
            {(fold(column), _plain(value)) for column, values in filters.items() for value in values}
            for filters in (self.include, self.exclude)
        ]

    def spelt_as(self, table: Table) -> Filters:
        """The same filters under the table's own spelling of each column."""
        return Filters(
            include={table.spelling(name): values for name, values in self.include.items()},
            exclude={table.spelling(name): values for name, values in self.exclude.items()},
        )

    def unmet(self, rows: Rows) -> set[tuple[str, str]]:
        """Each column and listed value that none of these rows has."""
        cells = {column: set(_cells(rows, column).unique()) for column in self.names}
        return {
            (column, value)
            for column, values in (*self.include.items(), *self.exclude.items())
            for value in values
            if _plain(value) not in cells[column]
        }

    def apply(self, rows: Rows, flow: Flow) -> Rows:
        for filters, keep in ((self.include, True), (self.exclude, False)):
            for column, values in filters.items():
                listed = _cells(rows, column).is_in(list(map(_plain, values)))
                rows = flow.keep_documents(rows, listed == keep, f"left out by {column}")
        return rows


def refuse_unmet(unmet: list[set[tuple[str, str]]], source: str, keys: str = "data.include or data.exclude") -> None:
    """From `Filters.unmet` of every batch. A misspelt value would let in notes that give the outcome away."""
    if misspelt := set.intersection(*unmet):
        column, value = min(misspelt)
        raise DataError(
            f"{source}: no row has '{value}' in column '{column}'. Spell it as the table does in {keys}, or remove it."
        )


def _plain(value: str) -> str:
    """A listed value, read as a cell is."""
    return str(_cells(Rows("", pl.DataFrame({"value": [value]})), "value").item())


def _cells(rows: Rows, column: str) -> pl.Series:
    return rows.text(column).fill_null("").str.to_lowercase()
