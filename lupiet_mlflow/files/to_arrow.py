"""pandas and polars frames as Arrow tables, whatever their columns hold."""

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import polars as pl
import pyarrow as pa

from lupiet_mlflow.errors import DataError

if TYPE_CHECKING:
    import pandas as pd


def from_pandas(frame: pd.DataFrame) -> pa.Table:
    """A named index counts as columns."""
    index = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [*((name, frame.index.get_level_values(name)) for name in index), *frame.items()]
    return pa.Table.from_arrays([_to_arrow(own) for _, own in columns], [str(name) for name, _ in columns])


def from_polars(frame: pl.DataFrame | pl.LazyFrame, name: str) -> pa.Table:
    try:
        frame = frame.lazy().collect()
    except pl.exceptions.PolarsError as error:  # Its message may quote a note.
        raise DataError(f"{name} cannot be collected ({type(error).__name__}). Call collect() to see why.") from None
    unknown_to_arrow = frame.select(pl.col(pl.Object, pl.Int128, pl.UInt128))
    return frame.with_columns(pl.Series(own.name, _as_text(own.to_list())) for own in unknown_to_arrow).to_arrow()


def _to_arrow(column: Any) -> pa.Array:
    """Arrow would force mixed Python objects into one type. Those, and types that it lacks, are read as text."""
    import pandas as pd

    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object) if column.hasnans else column.astype(column.dtype.categories.dtype)
    if column.dtype != object or pd.api.types.infer_dtype(column) in ("string", "integer", "floating"):
        with suppress(pa.ArrowException, OverflowError, TypeError, UnicodeError):
            if not isinstance((array := pa.array(column, from_pandas=True)).type, pa.BaseExtensionType):
                return array
    return _as_text([None if pd.isna(cell) is True else cell for cell in column])


def _as_text(cells: list[Any]) -> pa.Array:
    if any(isinstance(cell, Iterable) and not isinstance(cell, str) for cell in cells):
        return pa.nulls(len(cells), pa.list_(pa.string()))  # Whatever reads it says that it is no text.
    texts = [None if cell is None else str(cell).encode(errors="replace") for cell in cells]
    return pa.array(texts, pa.large_binary()).cast(pa.large_string())
