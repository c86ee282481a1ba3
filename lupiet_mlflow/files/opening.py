"""What it takes to open a table's file, beyond its path."""

import codecs
import gzip
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, TextIO

from pydantic import AfterValidator

from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.headers import fold
from lupiet_mlflow.settings import Settings

HEADER_WITHIN = 30
BATCH_CHARACTERS = 16 * 2**20


def _codec_name(given: str) -> str:
    try:
        "".encode(given)
    except LookupError, UnicodeError:
        raise ValueError(f"'{given}' is not an encoding. Write one such as utf-8, cp1252 or utf-16.") from None
    return codecs.lookup(given).name


Encoding = Annotated[str, AfterValidator(_codec_name)]
TableKey = Literal["documents", "cases", "codes"]


class FileOptions(Settings):
    encoding: Encoding | dict[TableKey, Encoding] = "utf-8"
    """Of text files, such as `cp1252`. Or one for each table, as in `{documents: utf-16}`."""
    sheet: str | dict[TableKey, str] | None = None
    """The sheet to read, if a workbook's sheets have different headers. Or one for each table."""

    def of(self, option: str, table: str | None) -> str | None:
        given = getattr(self, option)
        return given.get(table) if isinstance(given, dict) else given


@dataclass(frozen=True)
class TableFile:
    path: Path
    name: str
    """What messages call it."""
    expected: Collection[str] = ()
    """Column names, which tell the header from a title above it."""
    encoding: str = "utf-8"
    sheet: str | None = None
    table: str | None = None
    """Its key in `data.encoding` and `data.sheet`, if it has one."""

    @property
    def is_gzipped(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    @contextmanager
    def open_text(self) -> Iterator[TextIO]:
        """Gzipped or not, with every kind of line end read as one."""
        opener = gzip.open if self.is_gzipped else open
        try:
            with opener(self.path, "rt", encoding="utf-8-sig" if self.encoding == "utf-8" else self.encoding) as file:
                yield file
        except UnicodeError:
            other = f", or name its encoding, such as cp1252 or utf-16, {self.where_to_set('encoding', 'cp1252')}"
            raise DataError(
                f"{self.name} is not {self.encoding.upper()} text. Save it as UTF-8 ('CSV UTF-8' in Excel)"
                f"{other if self.table else ''}."
            ) from None
        except EOFError, zlib.error, gzip.BadGzipFile:
            raise DataError(f"{self.name} is cut off, or is not a gzip file. Copy or download it again.") from None

    def where_to_set(self, key: str, example: str) -> str:
        return f"in data.{key} (--{key} for predict and init), as in {{{self.table}: {example}}}"

    def find_header(self, candidates: Sequence[Sequence[str]]) -> int:
        """The first row with the most expected names or, failing that, the most cells."""
        if not any(map(any, candidates)):
            raise DataError(f"{self.name} is empty. Export it again.")
        expected = set(map(fold, self.expected))
        matches = [len(expected & set(map(fold, cells))) for cells in candidates]
        if not any(matches):
            matches = [sum(map(str.isidentifier, map(fold, cells))) for cells in candidates]
        return matches.index(max(matches))


def open_text(path: Path) -> AbstractContextManager[TextIO]:
    """A UTF-8 file that is no table."""
    return TableFile(path, path.name).open_text()
