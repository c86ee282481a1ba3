"""A table that is in memory: a pandas or polars DataFrame, an Arrow table, or a Hugging Face dataset."""

import os
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from os import PathLike
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Any, Self
from uuid import UUID

import polars as pl
import pyarrow as pa
import xxhash
from pydantic import PlainSerializer, PlainValidator, ValidationInfo, WithJsonSchema

from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.dataset_splits import joined_splits
from lupiet_mlflow.files.headers import find_column
from lupiet_mlflow.files.rows import Rows
from lupiet_mlflow.files.tables import BATCH_ROWS, Table, arrow_table
from lupiet_mlflow.files.to_arrow import from_pandas, from_polars
from lupiet_mlflow.settings import from_config_folder

if TYPE_CHECKING:
    import datasets
    import pandas as pd

type AnyTable = str | PathLike[str] | pl.DataFrame | pl.LazyFrame | pd.DataFrame | pa.Table | datasets.Dataset
"""Or a `DatasetDict`."""


@dataclass(frozen=True, eq=False, repr=False)
class Frame:
    name: str
    """What messages call it."""
    splits: dict[str, pa.Table]
    """Only a `DatasetDict` has more than `train`."""
    features: Any = None
    """A dataset's."""

    @classmethod
    def of(cls, given: Any, role: str) -> Self | None:
        """None if it is no table in memory."""
        if isinstance(given, cls):
            return given
        name = f"the {role} DataFrame"
        if isinstance(given, pl.DataFrame | pl.LazyFrame):
            return cls(name, {"train": from_polars(given, name)})
        if isinstance(given, pa.Table):
            return cls(name, {"train": given})
        if _is_a(given, "pandas", "DataFrame"):
            return cls(name, {"train": from_pandas(given)})
        if _is_a(given, "datasets", "Dataset") or (_is_a(given, "datasets", "DatasetDict") and given):
            parts = given if isinstance(given, dict) else {"train": given}
            splits = {str(split): part.with_format("arrow")[:] for split, part in parts.items()}
            return cls(f"the {role} Dataset", splits, next(iter(parts.values())).features)
        return None

    def table(self) -> Table:
        parts = [
            (split, _as_table(f"{self.name} ({split})" if len(self.splits) > 1 else self.name, own))
            for split, own in self.splits.items()
            if len(own)
        ]
        if not parts:
            raise DataError(f"{self.name} has no rows. Check how it was made.")
        return joined_splits(self.name, parts, self.features) if self.features else parts[0][1]

    @cached_property
    def digest(self) -> str:
        found = xxhash.xxh3_128(repr((list(self.splits), self.features)).encode())
        for table in self.splits.values():
            with pa.ipc.new_stream(SimpleNamespace(write=found.update, closed=False), table.schema) as stream:
                stream.write_table(table, BATCH_ROWS)
        return found.hexdigest()

    def __repr__(self) -> str:
        """A config is logged, so this has none of the rows."""
        return f"({self.name}, {self.digest})"


def path_or_frame(given: Any, role: str) -> Path | Frame:
    """A command's argument."""
    if frame := Frame.of(given, role):
        return frame
    if not isinstance(given, str | PathLike):
        raise DataError(f"{role} {_not_a_table(given)}")
    # It may be a note, which no message can quote.
    if not os.path.exists(given) and not re.fullmatch(r"[^\n]{,1000}(\*|\.[a-zA-Z]{2,7})|\S{,200}", str(given)):  # noqa: PTH110
        raise DataError(f"{role} names no file or folder. Give a table's path or, in Python, a DataFrame.")
    return Path(given).resolve()


def listed_ids(given: Any, role: str) -> pl.Series:
    """As text, from one id, a list, an array or a frame of one column."""
    if not (frame := Frame.of(given, role)):
        several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
        ids = list(given) if several else [given]
        if not all(isinstance(own, str | Real | UUID) for own in ids):
            raise DataError(f"{role} must be ids, as text or numbers, or a DataFrame with one column of them.")
        texts = [str(own).removesuffix(".0") if isinstance(own, Real) else str(own) for own in ids]
        frame = Frame(role, {"train": pa.table({"id": pa.array(texts, pa.string())})})
    if len((table := frame.table()).header) != 1:
        raise DataError(f"{frame.name} must have one column, of ids. It has {len(table.header)}.")
    return table.read(table.header).text(table.header[0])


def ids_as_given(ids: pl.Series, column: str, *tables: object) -> pl.Series:
    """Ids are read as plain text. These are spelt and typed as in the frames again, so that they join to them."""
    splits = (split for own in tables if isinstance(own, Frame) for split in own.splits.values())
    columns = [pl.Series("id", split[find_column(column, split.column_names)]).unique() for split in splits]
    if not columns or not (columns[0].dtype.is_numeric() or columns[0].dtype == pl.String):
        return ids
    given = Rows("", pl.concat(own for own in columns if own.dtype == columns[0].dtype).to_frame())
    spellings = given.frame.with_columns(text=given.text("id")).drop_nulls().unique("text", keep="first")
    found = ids.replace_strict(spellings["text"], spellings["id"], default=None)
    return ids if found.has_nulls() else found


def _table_setting(given: Any, info: ValidationInfo) -> Path | Frame:
    if isinstance(given, str | PathLike):
        return from_config_folder(Path(given), info)
    if frame := Frame.of(given, str(info.field_name)):
        return frame
    raise ValueError(f"this {_not_a_table(given)}")


ConfigTable = Annotated[
    Path | Frame,
    PlainValidator(_table_setting),
    PlainSerializer(str),
    WithJsonSchema({"type": "string", "format": "path"}),
]


def _not_a_table(given: Any) -> str:
    return f"must be a path or, in Python, a DataFrame or a Dataset. It is a {type(given).__name__}."


def _is_a(given: Any, library: str, kind: str) -> bool:
    """Without importing the library, which is slow."""
    return library in sys.modules and isinstance(given, getattr(sys.modules[library], kind))


def _as_table(name: str, table: pa.Table) -> Table:
    return arrow_table(name, table.schema, lambda names: table.select(names).to_batches(BATCH_ROWS))
