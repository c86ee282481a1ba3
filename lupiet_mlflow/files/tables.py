"""A table in any supported format, as a header and batches of numbered rows."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files import delimited
from lupiet_mlflow.files.headers import find_column, fold, missing_column
from lupiet_mlflow.files.rows import ROW, Rows

BATCH_ROWS = 16_384
# Half of an emoji that was cut off. Escaped backslashes and whole pairs are matched first, and kept.
_LONE_SURROGATE = re.compile(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    source: str
    header: list[str]
    _batches: Callable[[list[str]], Iterable[Rows]]
    compound: Collection[str] = ()
    """The columns that are known to hold other things than plain text or numbers, such as lists, in some rows."""

    def batches(self, columns: Iterable[str]) -> Iterator[Rows]:
        """These columns, without the rows that are empty in all of them."""
        names = list(dict.fromkeys(columns))
        for name in names:
            if sum(fold(column) == fold(name) for column in self.header) > 1:
                raise DataError(f"{self.source} has two columns named '{name}'. Rename one.")
        found = False
        for rows in self._batches(names):
            filled = pl.any_horizontal(
                pl.col(name).str.contains(r"\S") if kind == pl.String else pl.col(name).is_not_null()
                for name, kind in rows.frame.drop(ROW).schema.items()
            )
            if len((rows := rows.where(filled)).frame):
                found = True
                yield rows
        if not found:
            raise DataError(f"{self.source} has a header and no rows. Export it again.")

    def read(self, columns: Iterable[str]) -> Rows:
        frames = [rows.frame for rows in self.batches(columns)]
        return Rows(self.source, pl.concat(frames, how="vertical_relaxed"))

    def unused(self, used: Collection[str]) -> list[str]:
        """The other columns that can be read as text."""
        names = Counter(map(fold, self.header))
        return [name for name in self.header if name and name not in (*used, *self.compound) and names[fold(name)] == 1]

    def spelling(self, name: str) -> str:
        """The header's own spelling of a column that has to be there."""
        if (column := find_column(name, self.header)) is None:
            raise DataError(missing_column(name, self.header, self.source))
        return column


def open_table(path: Path, expected: Collection[str]) -> Table:
    """Opens a table. The `expected` names tell its header from any title above it."""
    if not path.is_file():
        raise DataError(f"There is no file {path}. Paths start from the config file's folder.")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in _FORMATS:
        raise DataError(f"{path.name} is not a kind of table that can be read: {', '.join(_FORMATS)}.")
    return _FORMATS[suffix](path, partial(_find_header, path.name, {fold(name) for name in expected}))


def is_empty_parquet(path: Path) -> bool:
    """A damaged file is not empty: reading it says what is wrong."""
    with suppress(pa.ArrowException, OSError):
        return pq.read_metadata(path).num_rows == 0
    return False


def frame_table(source: str, frame: pl.DataFrame) -> Table:
    compound = [name for name, kind in frame.schema.items() if kind.is_nested()]
    return Table(source, frame.columns, lambda names: [Rows.numbered(source, frame.select(names))], compound)


def arrow_table(source: str, schema: pa.Schema, batches: Callable[[list[str]], Iterable[pa.Table]]) -> Table:
    def numbered(names: list[str]) -> Iterator[Rows]:
        first = 1
        for batch in batches(names):
            # As text, a time keeps its own zone's midnight. Polars also knows no zone such as +05:30.
            fields = (f.with_type(pa.string()) if getattr(f.type, "tz", None) else f for f in batch.schema)
            yield Rows.numbered(source, pl.DataFrame(batch.cast(pa.schema(fields))), first)
            first += len(batch)

    return Table(source, schema.names, numbered, [field.name for field in schema if not _is_plain(field.type)])


def _is_plain(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal128(kind)
    return is_number or kind in (pa.string(), pa.large_string(), pa.string_view())


def _find_header(source: str, expected: set[str], candidates: Sequence[Sequence[str]]) -> int:
    """The first row with the most expected names or, failing that, the most cells."""
    if not any(map(any, candidates)):
        raise DataError(f"{source} is empty. Export it again.")
    matches = [len(expected & set(map(fold, cells))) for cells in candidates]
    if not any(matches):
        matches = [sum(map(str.isidentifier, map(fold, cells))) for cells in candidates]
    return matches.index(max(matches))


def _by_position(source: str, header: list[str], blocks: Callable[[], Iterable[Rows]]) -> Table:
    header = [name.strip() for name in header]

    def named(names: list[str]) -> Iterator[Rows]:
        columns = [pl.nth(header.index(name) + 1).alias(name) for name in names]
        return (Rows(source, rows.frame.select(ROW, *columns)) for rows in blocks())

    return Table(source, header, named)


def _delimited(path: Path, find_header: delimited.FindHeader) -> Table:
    return _by_position(path.name, *delimited.read_delimited(path, find_header))


def _parquet(path: Path, _: delimited.FindHeader) -> Table:
    damaged = DataError(f"{path.name} is cut off, or is not a Parquet file. Write it again.")

    def batches(names: list[str]) -> Iterator[pa.Table]:
        try:
            with pq.ParquetFile(path, pre_buffer=False) as file:
                yield from file.iter_batches(BATCH_ROWS, columns=names)
        except (pa.ArrowException, OSError):
            raise damaged from None

    try:
        return arrow_table(path.name, pq.read_schema(path), batches)
    except (pa.ArrowException, OSError):
        raise damaged from None


def _json_lines(path: Path, _: delimited.FindHeader) -> Table:
    def blocks() -> Iterator[list[dict[str, object]]]:
        first = 1
        with delimited.open_text(path) as file:
            while lines := file.readlines(delimited.BLOCK_CHARACTERS):
                yield [_record(line, path.name, row) for row, line in enumerate(lines, first)]
                first += len(lines)

    def batches(names: list[str]) -> Iterator[pa.Table]:
        for records in blocks():
            cells = {name: [record.get(name) for record in records] for name in names}
            yield pl.DataFrame(cells, strict=False).to_arrow()

    # Writers leave out empty fields, so any line may be the first to show a column.
    kinds: dict[str, pa.DataType] = {}
    for name, value in (cell for records in blocks() for record in records for cell in record.items()):
        if isinstance(value, list | dict):
            kinds[name] = pa.list_(pa.string())
        elif name not in kinds:
            kinds[name] = pa.string()
    return arrow_table(path.name, pa.schema(kinds), batches)


def _record(line: str, source: str, row: int) -> dict[str, object]:
    try:
        record = json.loads(_LONE_SURROGATE.sub(r"\1", line).strip() or "{}", parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise DataError(f"{source}, row {row}: not a JSON object. Write one whole object a line.")
    return record


def _excel(path: Path, find_header: delimited.FindHeader) -> Table:
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        tops = [
            (sheet, number, [cell or "" for cell in cells])
            for sheet in book.sheet_names
            for number, cells in enumerate(
                book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=delimited.HEADER_WITHIN, dtypes="string")
                .to_polars()
                .rows()
            )
        ]
        sheet, number, header = tops[find_header([cells for *_, cells in tops])]
        frame = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
    except fastexcel.FastExcelError:
        raise DataError(f"{path.name} is damaged, or is not a workbook. Save it again.") from None
    frame = frame[number + 1 :]
    return _by_position(path.name, header, lambda: [Rows.numbered(path.name, frame, number + 2)])


_FORMATS: dict[str, Callable[[Path, delimited.FindHeader], Table]] = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".txt": _delimited,
    ".parquet": _parquet,
    ".jsonl": _json_lines,
    ".json": _json_lines,
    ".ndjson": _json_lines,
    ".xlsx": _excel,
}
