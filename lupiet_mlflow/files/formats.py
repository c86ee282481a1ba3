"""Opening a table, in whichever format its name says. A new format is one function and one line here."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.delimited import read_delimited
from lupiet_mlflow.files.frames import Frame
from lupiet_mlflow.files.json_lines import read_json_lines
from lupiet_mlflow.files.opening import FileOptions, TableFile
from lupiet_mlflow.files.parts import columns_in_path, folder_of_parts, joined_parts, table_files
from lupiet_mlflow.files.tables import BATCH_ROWS, Table, arrow_table
from lupiet_mlflow.files.workbook import read_workbook


def open_table(
    path: Path | Frame, expected: Collection[str], options: FileOptions | None = None, table: str | None = None
) -> Table:
    """A path may be a folder or glob. `expected` names tell the header from a title. `table` is a key in `options`."""
    if isinstance(path, Frame):
        return path.table()
    whole = TableFile(path, path.name, expected, table=table)
    if options:
        whole = replace(whole, encoding=options.of("encoding", table) or "utf-8", sheet=options.of("sheet", table))
    if path.is_file():
        return _read(whole)
    paths, folder = table_files(path), folder_of_parts(path)
    name = str(path.relative_to(folder.parent))
    # A part's own name may be a patient's id.
    parts = [_read(replace(whole, path=part, name=f"{name}, part {n}")) for n, part in enumerate(paths, 1)]
    return joined_parts(name, parts, [columns_in_path(part, folder) for part in paths])


def _read(file: TableFile) -> Table:
    suffix = Path(file.path.name.lower().removesuffix(".gz")).suffix
    if suffix not in _FORMATS:
        raise DataError(
            f"{file.name} is not a kind of table that can be read: {', '.join(_FORMATS)}. "
            "To read only some of a folder's files, write a glob such as notes/*.csv."
        )
    return _FORMATS[suffix](file)


def _read_parquet(file: TableFile) -> Table:
    damaged = DataError(f"{file.name} is cut off, or is not a Parquet file. Write it again.")

    def batches(names: list[str]) -> Iterator[pa.Table]:
        try:
            with pq.ParquetFile(file.path, pre_buffer=False) as parquet:
                yield from parquet.iter_batches(BATCH_ROWS, columns=names)
        except pa.ArrowException, OSError:
            raise damaged from None

    try:
        return arrow_table(file.name, pq.read_schema(file.path), batches)
    except pa.ArrowException, OSError:
        raise damaged from None


_FORMATS: dict[str, Callable[[TableFile], Table]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], read_delimited),
    **dict.fromkeys([".jsonl", ".json", ".ndjson"], read_json_lines),
    ".parquet": _read_parquet,
    ".xlsx": read_workbook,
}
