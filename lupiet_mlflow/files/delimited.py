"""CSV and TSV files. Python's own reader is used since the faster ones let a stray quote mark swallow rows."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import polars as pl

from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.opening import BATCH_CHARACTERS, HEADER_WITHIN, TableFile
from lupiet_mlflow.files.rows import Rows
from lupiet_mlflow.files.tables import BATCH_ROWS, Table

Quoting = Literal["doubled", "backslash", "none"]
"""How a quote mark in a cell is written: as in most files, as by Spark, or with no cell ever quoted."""
_ESCAPE = re.compile(r'\\(["\\])')
_ESCAPED_QUOTE = "\ufdd0"
"""Stands in for one while a row is parsed. Unicode sets this character aside for such use."""


def read_delimited(file: TableFile) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), 4 * BATCH_CHARACTERS))
    with file.open_text() as text:
        lines = list(islice(iter(lambda: text.readline(2**16), ""), HEADER_WITHIN))
    candidates = [
        (number, separator, next(csv.reader([line], delimiter=separator), []))
        for number, line in enumerate(lines, 1)
        for separator in ",;\t|"
    ]
    number, separator, header = candidates[file.find_header([cells for *_, cells in candidates])]
    body = _Body(file, number, separator, [name.strip() for name in header], '"' in lines[number - 1])
    return Table(file.name, body.header, body.batches)


@dataclass(frozen=True)
class _Body:
    file: TableFile
    header_row: int
    separator: str
    header: list[str]
    quoted_header: bool

    def batches(self, names: list[str]) -> Iterator[Rows]:
        quoting, places = self._quoting(), {name: self.header.index(name) for name in names}
        records, first = self._records(quoting), self.header_row + 1
        while batch := [cells for _, cells in islice(records, BATCH_ROWS // 2)]:
            columns = {name: [cells[place] for cells in batch] for name, place in places.items()}
            frame = pl.DataFrame(columns, dict.fromkeys(names, pl.String))
            if quoting == "backslash":
                frame = frame.select(pl.all().str.replace_all(_ESCAPED_QUOTE, '"'))
            yield Rows.numbered(self.file.name, frame, first)
            first += len(batch)

    def _quoting(self) -> Quoting:
        """The one way in which the whole file can be read."""
        with self.file.open_text() as text:
            blocks = iter(lambda: text.read(2**20) + text.readline(), "")
            escaped = any("\\" in block and '\\"' in block for block in blocks)
        lines_are_rows, lines = (False, []) if self.quoted_header else self._row_ends("none")
        if not escaped and not lines_are_rows:
            return "doubled"

        quotings: list[Quoting] = ["backslash", "doubled"] if escaped else ["doubled"]
        readings = {quoting: self._row_ends(quoting) for quoting in quotings}
        # If none can read it all, the one that gets furthest will name the row at fault.
        best = max(readings, key=lambda quoting: (readings[quoting][0], len(readings[quoting][1])))
        is_whole, ends = readings[best]
        # Files with tabs or bars are often written with no quoting, so that a quote mark is text.
        if lines_are_rows and self.separator in "\t|" and (not is_whole or ends != lines):
            return "none"
        for other_is_whole, others in [*readings.values(), (lines_are_rows, lines)]:
            if is_whole and other_is_whole and others != ends:
                first = next(
                    row for row, (ours, theirs) in enumerate(zip(ends, others, strict=False)) if ours != theirs
                )
                raise self._error(
                    self.header_row + 1 + first,
                    "a quote mark may or may not enclose the lines that follow it. "
                    "Export the table with every text in quotes and its own quote marks doubled, or as Parquet.",
                )
        return best

    def _row_ends(self, quoting: Quoting) -> tuple[bool, list[int]]:
        """Whether every row can be read, and the last line of each that can."""
        ends = []
        try:
            for line, _ in self._records(quoting):
                ends.append(line)
        except _BadRow:
            return False, ends
        return True, ends

    def _records(self, quoting: Quoting) -> Iterator[tuple[int, list[str]]]:
        """Each row's last line, and its cells."""
        width, row, fragment = len(self.header), self.header_row, None
        with self.file.open_text() as text:
            lines: Iterator[str] = islice(text, self.header_row, None)
            if quoting == "backslash":
                lines = (_ESCAPE.sub(lambda found: found[1].replace('"', _ESCAPED_QUOTE), line) for line in lines)
            quotes: Literal[0, 3] = csv.QUOTE_NONE if quoting == "none" else csv.QUOTE_MINIMAL
            reader = csv.reader(lines, delimiter=self.separator, quoting=quotes, strict=True)
            try:
                for row, cells in enumerate(reader, self.header_row + 1):
                    if fragment and any(cells):
                        raise self._error(
                            fragment,
                            f"one cell under a header of {width}. Put quotes around text that has line breaks.",
                        )
                    if len(cells) != width and "".join(cells).strip():
                        if quoting == "none" or "".join(cells[width:]).strip():
                            fix = f"Put quotes around text that holds {self.separator!r}."
                            raise self._error(row, f"{len(cells)} cells under a header of {width}. {fix}")
                        # Rows may leave out their last cells. One cell alone is a footer, or the rest of a broken note.
                        fragment = row if len(cells) == 1 and width > 2 else None
                    yield reader.line_num, cells + [""] * (width - len(cells))
            except csv.Error:
                raise self._error(
                    row + 1,
                    "a quoted cell is not closed where it ends. Double each quote mark inside quoted text; "
                    "if this is the last row, the file is cut off.",
                ) from None

    def _error(self, row: int, problem: str) -> "_BadRow":
        return _BadRow(f"{self.file.name}, row {row}: {problem}")


class _BadRow(DataError):
    pass
