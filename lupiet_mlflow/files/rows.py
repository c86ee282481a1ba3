"""Rows of a user's table, which remember where they came from so that an error can say so."""

from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.plain_text import plain_text

ROW = "__row__"
ROWS_IN_A_PART = 2**32
"""In a table of several parts, `ROW` is this many times the part's number, plus the row."""
NULLS = ["NULL", "\\N"]
"""What databases write for an empty cell. It is no note and no id either."""
_EMPTY = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "null"]
"""What R, pandas and spreadsheets write for one."""


@dataclass(frozen=True)
class Rows:
    source: str
    """The file's name."""
    frame: pl.DataFrame
    """The table's own columns, and `ROW`, which counts as a spreadsheet would."""

    @classmethod
    def numbered(cls, source: str, frame: pl.DataFrame, first: int = 1) -> Self:
        return cls(source, frame.with_row_index(ROW, offset=first))

    def where(self, keep: pl.Expr | pl.Series) -> Self:
        return replace(self, frame=self.frame.filter(keep))

    def text(self, column: str) -> pl.Series:
        """A column as `plain_text`. Whole numbers lose the `.0` that a float column gives them."""
        values = self.frame[column]
        if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary, pl.Duration):
            raise DataError(
                f"{self.source}: column '{column}' must hold one text or number in each row, "
                f"but holds {values.dtype.base_type()}. Write it as text or as numbers, one to a row."
            )
        if values.dtype.is_float():
            return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        text = plain_text(values.cast(pl.String))
        return text.set(text.is_in(NULLS).fill_null(False), None)

    def values(self, column: str) -> pl.Series:
        """Like `text`, with the usual marks for an empty cell read as null."""
        text = self.text(column)
        return text.set(text.is_in(_EMPTY).fill_null(False), None)

    def numbers(self, column: str) -> pl.Series:
        text = self.values(column)
        numbers = text.cast(pl.Float64, strict=False)
        self.refuse(text.is_not_null() & numbers.is_null(), column, "is not a number. Correct it.")
        return numbers

    def place(self, row: int) -> str:
        part, row = divmod(row, ROWS_IN_A_PART)
        return f"{self.source}, part {part}, row {row}" if part else f"{self.source}, row {row}"

    def refuse(self, bad: pl.Series, column: str, problem: str) -> None:
        """Raises if any row is bad. The message has the row's number and never its value."""
        rows = self.frame[ROW].filter(bad)
        if len(rows):
            more = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
            raise DataError(f"{self.place(rows[0])}{more}: column '{column}' {problem}")
