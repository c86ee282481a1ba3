"""CSV and TSV files.

Arrow's reader is fast, but lets a stray quote mark swallow rows. Python's is strict, so it judges the quoting first,
and reads whatever Arrow's cannot.
"""

import csv
import io
import operator
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count, islice, takewhile
from typing import IO, Any, Literal, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv

from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.opening import BATCH_CHARACTERS, HEADER_WITHIN, TableFile
from lupiet_mlflow.files.rows import Rows
from lupiet_mlflow.files.tables import BATCH_ROWS, Table
from lupiet_mlflow.threads import map_ahead, read_ahead

Quoting = Literal["doubled", "backslash", "none"]
"""How a quote mark in a cell is written: as in most files, as by Spark, or with no cell ever quoted."""
_ESCAPE = re.compile(r'\\(["\\])')
_FOOTER = re.compile(r"\(?\d+ rows?( affected| selected)?[.)]?|Completion time: .*")
"""What database clients print below the rows."""
_ESCAPED_QUOTE = "\ufdd0"
"""Stands in for one while a row is parsed. Unicode sets this character aside for such use."""


def read_delimited(file: TableFile) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), 4 * BATCH_CHARACTERS))
    with file.open_text() as text:
        lines = [line.removeprefix("\ufeff") for line in islice(iter(lambda: text.readline(2**16), ""), HEADER_WITHIN)]
    candidates = [
        (number, separator, next(csv.reader([line], delimiter=separator), []))
        for number, line in enumerate(lines, 1)
        for separator in ",;\t|"
    ]
    number, separator, _ = candidates[file.find_header([cells for *_, cells in candidates])]
    quoted = ['"' in line for line in lines[:number]]
    reader = csv.reader(lines[number - 1 :], delimiter=separator)  # A name may have a line break in it.
    header = [name.strip() for name in next(reader)]
    body = _Body(file, number - 1 + reader.line_num, separator, header, quoted[-1], any(quoted[:-1]))
    return Table(file.name, body.header, body.batches)


class _BadRow(DataError):
    pass


class _Reading(NamedTuple):
    quoting: Quoting
    is_whole: bool
    ends: list[int]
    """The last line of each row that could be read."""


@dataclass(frozen=True)
class _Body:
    file: TableFile
    header_row: int
    separator: str
    header: list[str]
    quoted_header: bool
    quoted_title: bool

    def batches(self, names: list[str]) -> Iterator[Rows]:
        outline, first = self._outline(), self.header_row + 1
        quoting = self._quoting(escaped=any('\\"' in block for block in outline))
        if quoting == "doubled" and not self.quoted_title and self._is_well_quoted(outline):
            with suppress(pa.ArrowInvalid):  # A row has too few cells or too many.
                for frame in read_ahead(self._read_with_arrow(names)):
                    yield Rows.numbered(self.file.name, frame, first)
                    first += len(frame)
                return
        records = islice(self._records(quoting), first - self.header_row - 1, None)
        while batch := [cells for _, cells in islice(records, BATCH_ROWS)]:
            columns = {name: list(map(operator.itemgetter(self.header.index(name)), batch)) for name in names}
            frame = pl.DataFrame(columns, dict.fromkeys(names, pl.String))
            yield Rows.numbered(self.file.name, frame.select(pl.all().str.replace_all(_ESCAPED_QUOTE, '"')), first)
            first += len(batch)

    def _read_with_arrow(self, names: list[str]) -> Iterator[pl.DataFrame]:
        places = list(map(str, range(len(self.header))))
        wanted = [places[self.header.index(name)] for name in names]
        with pyarrow.csv.open_csv(
            pa.input_stream(self.file.path, "gzip" if self.file.is_gzipped else None),
            pyarrow.csv.ReadOptions(
                block_size=BATCH_CHARACTERS, skip_rows=self.header_row, column_names=places, encoding=self.file.encoding
            ),
            pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())),
        ) as reader:
            yield from (pl.DataFrame(batch.rename_columns(names)) for batch in reader)

    def _outline(self) -> list[str]:
        """Each quote mark with the characters beside it, which is all that decides what the mark does."""

        def around_quotes(block: bytes | str) -> str:
            codes = np.frombuffer(block.encode() if isinstance(block, str) else block, np.uint8)
            quotes = np.r_[False, codes == ord('"'), False]
            return codes[quotes[:-2] | quotes[1:-1] | quotes[2:]].tobytes().decode("latin-1").replace("\r", "\n")

        with self.file.open_text() as text:
            # UTF-8 needs no decoding for this, which would take longer than all the rest.
            source: IO[Any] = text.buffer if self.file.encoding == "utf-8" else text
            blocks = takewhile(bool, (source.read(2**21) + source.readline(2**24) for _ in count()))
            return list(map_ahead(around_quotes, blocks, 2))

    def _is_well_quoted(self, outline: list[str]) -> bool:
        with suppress(csv.Error):
            lines = chain.from_iterable(map(io.StringIO, outline))
            deque(csv.reader(lines, delimiter=self.separator, strict=True), maxlen=0)
            return True
        return False

    def _quoting(self, *, escaped: bool) -> Quoting:
        """The one way in which the whole file can be read. `escaped` is whether it has a backslash before a quote."""
        unquoted = _Reading("none", False, []) if self.quoted_header else self._reading("none")
        if not escaped and not unquoted.is_whole:
            return "doubled"

        readings = [self._reading("backslash")] if escaped else []
        readings.append(self._reading("doubled"))
        # If none can read it all, the one that gets furthest will name the row at fault.
        best = max(readings, key=lambda reading: (reading.is_whole, len(reading.ends)))
        if unquoted.is_whole and (not best.is_whole or (best.ends != unquoted.ends and self._has_column_of_numbers())):
            # Files with tabs or bars are often written with no quoting, so that a quote mark is text.
            if self.separator in "\t|":
                return "none"
            readings.append(unquoted)
        for other in readings:
            if best.is_whole and other.is_whole and other.ends != best.ends:
                raise self._error(
                    self.header_row + 1 + list(map(operator.eq, best.ends, other.ends, strict=False)).index(False),
                    "a quote mark may or may not enclose the lines that follow it. "
                    "Export the table with every cell in quotes and its own quote marks doubled, or as Parquet.",
                )
        return best.quoting

    def _has_column_of_numbers(self) -> bool:
        """Whether one column has a number or a time in every line, as it would not in the lines of a note."""
        places = set(range(len(self.header)))
        for _, cells in self._records("none"):
            places = {place for place in places if cells[place][:1].isdigit() or not any(cells)}
        return bool(places)

    def _reading(self, quoting: Quoting) -> _Reading:
        ends = []
        try:
            for line, _ in self._records(quoting):
                ends.append(line)
        except _BadRow:
            return _Reading(quoting, False, ends)
        return _Reading(quoting, True, ends)

    def _records(self, quoting: Quoting) -> Iterator[tuple[int, list[str]]]:
        """Each row's last line, and its cells."""
        width, row = len(self.header), self.header_row
        with self.file.open_text() as text:
            lines: Iterator[str] = islice(text, self.header_row, None)
            if quoting == "backslash":
                lines = (_ESCAPE.sub(lambda found: found[1].replace('"', _ESCAPED_QUOTE), line) for line in lines)
            quotes: Literal[0, 3] = csv.QUOTE_NONE if quoting == "none" else csv.QUOTE_MINIMAL
            reader = csv.reader(lines, delimiter=self.separator, quoting=quotes, strict=True)
            try:
                for row, cells in enumerate(reader, self.header_row + 1):
                    if len(cells) == 1 and _FOOTER.fullmatch(cells[0].strip()):
                        cells = []
                    if len(cells) != width and "".join(cells).strip():
                        # A row may leave out its last cells, but one cell alone is the rest of a broken note.
                        is_fragment = len(cells) == 1 and width > 2
                        if quoting == "none" or is_fragment or "".join(cells[width:]).strip():
                            fix = f"Put quotes around text that holds {self.separator!r} or a line break."
                            found = "one cell" if len(cells) == 1 else f"{len(cells)} cells"
                            raise self._error(row, f"{found} under a header of {width}. {fix}")
                    yield reader.line_num, cells + [""] * (width - len(cells))
            except csv.Error:
                raise self._error(
                    row + 1,
                    "a quoted cell is not closed where it ends. Double each quote mark inside quoted text; "
                    "if this is the last row, the file is cut off.",
                ) from None

    def _error(self, row: int, problem: str) -> _BadRow:
        return _BadRow(f"{self.file.name}, row {row}: {problem}")
