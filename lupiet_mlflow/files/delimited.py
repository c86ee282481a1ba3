"""CSV and TSV files, read in blocks of whole records so that memory does not grow with the file."""

import csv
import gzip
import io
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO

import polars as pl

from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.rows import Rows
from lupiet_mlflow.threads import read_ahead

BLOCK_CHARACTERS = 16 * 2**20
HEADER_WITHIN = 30
_WELL_QUOTED = r'^(?:(?:"(?:[^"\t]|"")*"|[^"\t]*)(?:\t|$))+$'
FindHeader = Callable[[Sequence[Sequence[str]]], int]
"""Picks the header from some candidate rows."""


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    """A UTF-8 file, gzipped or not, with every kind of line end read as one."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise DataError(f"{path.name} is not UTF-8 text. Save it as UTF-8 ('CSV UTF-8' in Excel).") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise DataError(f"{path.name} is cut off, or is not a gzip file. Copy or download it again.") from None


def read_delimited(path: Path, find_header: FindHeader) -> tuple[list[str], Callable[[], Iterator[Rows]]]:
    """The header, and a way to read the rows below it, as text in columns `0`, `1` and so on."""
    with open_text(path) as file:
        lines = list(islice(iter(lambda: file.readline(2**16), ""), HEADER_WITHIN))
    candidates = [
        (number, separator, next(csv.reader([line], delimiter=separator), []))
        for number, line in enumerate(lines)
        for separator in ",;\t|"
    ]
    number, separator, header = candidates[find_header([cells for *_, cells in candidates])]
    return header, lambda: read_ahead(_blocks(path, number + 1, separator, len(header)))


def _blocks(path: Path, skip: int, separator: str, width: int) -> Iterator[Rows]:
    schema = {str(column): pl.String for column in range(width)}
    first = skip + 1
    with open_text(path) as file:
        for _ in range(skip):
            file.readline()
        while block := _whole_records(file):
            # Tab-separated files are often written with no quoting, so that a quote mark is text.
            quote = None if separator == "\t" and _is_unquoted(block, width) else '"'
            try:
                # The added header fixes the width, whatever the block's first row holds.
                data = f"{separator.join(schema)}\n{block}".encode()
                frame = pl.read_csv(data, separator=separator, quote_char=quote, infer_schema=False)
            except pl.exceptions.PolarsError:
                records = _irregular_records(block, separator, width, path.name, first)
                frame = pl.DataFrame(list(records), schema=schema, orient="row")
            yield Rows.numbered(path.name, frame, first)
            first += len(frame)


def _is_unquoted(block: str, width: int) -> bool:
    """Whether every line is a whole record, and some quote mark cannot be one that encloses a cell."""
    lines = pl.Series(list(filter(None, block.split("\n"))), dtype=pl.String)
    whole = (lines.str.count_matches("\t", literal=True) == width - 1).all()
    return bool(whole and not lines.str.contains(_WELL_QUOTED).all())


def _whole_records(file: IO[str]) -> str:
    """The next block, up to a line end that is not inside quotes."""
    parts = [file.read(BLOCK_CHARACTERS)]
    quotes, room = parts[0].count('"'), BLOCK_CHARACTERS
    while room > 0 and (line := file.readline(room)):
        parts.append(line)
        quotes, room = quotes + line.count('"'), room - len(line)
        if quotes % 2 == 0:
            break
    return "".join(parts)


def _irregular_records(block: str, separator: str, width: int, source: str, first: int) -> Iterator[list[str | None]]:
    """Reads what polars will not, such as 5'10" in an unquoted cell, or names the row at fault."""
    csv.field_size_limit(max(csv.field_size_limit(), len(block)))
    row = first
    try:
        for cells in csv.reader(io.StringIO(block), delimiter=separator, strict=True):
            if any(cell.strip() for cell in cells[width:]):
                raise DataError(
                    f"{source}, row {row}: {len(cells)} cells under a header of {width}. "
                    f"Put quotes around text that holds {separator!r}."
                )
            yield [*cells[:width], *[None] * (width - len(cells))]
            row += 1
    except csv.Error:
        raise DataError(
            f"{source}, row {row}: a quoted cell is not closed where it ends. Double each quote "
            "mark inside quoted text; if this is the last row, the file is cut off."
        ) from None
