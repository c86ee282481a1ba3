"""A table, as a header and batches of numbered rows."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

import polars as pl
import pyarrow as pa

from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.headers import find_column, fold, missing_column
from lupiet_mlflow.files.rows import ROW, Rows

BATCH_ROWS = 16_384


@dataclass(frozen=True)
class Table:
    source: str
    header: list[str]
    read_columns: Callable[[list[str]], Iterable[Rows]]
    compound: Collection[str] = ()
    """The columns that are known to hold other things than plain text or numbers, such as lists, in some rows."""
    sparse: bool = False
    """Whether a column that is empty throughout may be missing from the header."""

    def batches(self, columns: Iterable[str]) -> Iterator[Rows]:
        """These columns, without the rows that are empty in all of them."""
        names = list(dict.fromkeys(columns))
        for name in names:
            if sum(fold(column) == fold(name) for column in self.header) > 1:
                raise DataError(f"{self.source} has two columns named '{name}'. Rename one.")
            if _is_pattern(name):
                raise DataError(f"{self.source} has a column named '{name}', which reads as a pattern. Rename it.")
        found = False
        for rows in self.read_columns(names):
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
        others = (name for name in self.header if name and name not in (*used, *self.compound))
        return [name for name in others if names[fold(name)] == 1 and not _is_pattern(name)]

    def spelling(self, name: str) -> str:
        """The header's own spelling of a column that has to be there."""
        if (column := find_column(name, self.header)) is None:
            raise DataError(missing_column(name, self.header, self.source))
        return column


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


def _is_pattern(name: str) -> bool:
    """Polars takes such a name for all the columns that it matches."""
    return name == "*" or (name.startswith("^") and name.endswith("$"))


def _is_plain(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal128(kind)
    return is_number or kind in (pa.string(), pa.large_string(), pa.string_view())
