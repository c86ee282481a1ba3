"""JSON Lines files."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

import polars as pl

from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.opening import BATCH_CHARACTERS, TableFile
from lupiet_mlflow.files.rows import Rows
from lupiet_mlflow.files.tables import Table

# What writers produce, and JSON does not allow.
_REPAIRS = {
    r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..": "${1}",  # Half an emoji. Whole ones match first, and stay.
    r'([^\\]" ?: ?)NaN': "${1}null",
    r"^\s*$": "{}\n",
}


def read_json_lines(file: TableFile) -> Table:
    # Writers leave out empty fields, so any line may be the first to show a column.
    schema: dict[str, pl.DataType] = {}
    for rows in _blocks(file, infer_schema_length=None):
        for name, kind in list(rows.frame.schema.items())[1:]:
            schema[name] = pl.List(pl.String) if kind.is_nested() else schema.get(name, pl.String())
    compound = [name for name, kind in schema.items() if kind.is_nested()]
    return Table(
        file.name, list(schema), lambda names: _blocks(file, schema={n: schema[n] for n in names}), compound, True
    )


def _blocks(file: TableFile, **options: Any) -> Iterator[Rows]:
    first = 1
    with file.open_text() as text:
        while len(lines := pl.Series(text.readlines(BATCH_CHARACTERS), dtype=pl.String)):
            for pattern, replacement in _REPAIRS.items():
                lines = lines.str.replace_all(pattern, replacement)
            if (frame := _parsed(lines, options)) is None:
                row = first + bisect_left(
                    range(len(lines)), True, key=lambda n: _parsed(lines[: n + 1], options) is None
                )
                raise DataError(
                    f"{file.name}, row {row}: not a JSON object like those before it. Write one whole object a line."
                )
            yield Rows.numbered(file.name, frame, first)
            first += len(lines)


def _parsed(lines: pl.Series, options: dict[str, Any]) -> pl.DataFrame | None:
    try:
        return pl.read_ndjson(lines.str.join().cast(pl.Binary).item(), **options)
    except pl.exceptions.PolarsError:
        return None
