"""JSON Lines files."""

import json
import re
from collections.abc import Iterator

import polars as pl

from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.opening import BATCH_CHARACTERS, TableFile
from lupiet_mlflow.files.plain_text import changed_where
from lupiet_mlflow.files.rows import Rows
from lupiet_mlflow.files.tables import Table

# Writers produce these two, and JSON allows neither. Whole emoji and quoted text are matched first, and stay.
_HALF_AN_EMOJI = r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f].."
_NO_NUMBER = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")|NaN|-?Infinity')


def read_json_lines(file: TableFile) -> Table:
    # Any line may be the first to show a field. Polars would refuse one that changes its type, even if it is unused.
    is_nested: dict[str, bool] = {}
    with file.open_text() as text:
        for row, line in enumerate(text, 1):
            try:
                fields = json.loads(line.strip() or "{}").items()
            except ValueError, RecursionError, AttributeError:
                raise DataError(f"{file.name}, row {row}: not a JSON object. Write one whole object a line.") from None
            for name, value in fields:
                is_nested[name] = is_nested.get(name) or isinstance(value, list | dict)

    def batches(names: list[str]) -> Iterator[Rows]:
        first, schema = 1, {name: pl.List(pl.String) if is_nested[name] else pl.String() for name in names}
        with file.open_text() as text:
            while len(lines := pl.Series(text.readlines(BATCH_CHARACTERS), dtype=pl.String)):
                try:
                    frame = pl.read_ndjson(_strict(lines).str.join().cast(pl.Binary).item(), schema=schema)
                except pl.exceptions.PolarsError:
                    raise DataError(f"{file.name}: each of {', '.join(names)} must be one text or number.") from None
                yield Rows.numbered(file.name, frame, first)
                first += len(lines)

    return Table(file.name, list(is_nested), batches, [name for name in is_nested if is_nested[name]], sparse=True)


def _strict(lines: pl.Series) -> pl.Series:
    lines = lines.str.replace_all(_HALF_AN_EMOJI, "${1}").str.replace(r"^\s*$", "{}\n")
    return changed_where(
        lines.str.contains("NaN|Infinity"),
        lines,
        lambda own: pl.Series([_NO_NUMBER.sub(lambda found: found[1] or "null", line) for line in own]),
    )
