"""Finding a column in a header, however its name is spelt."""

import re
import unicodedata
from collections.abc import Collection

from lupiet_mlflow.errors import did_you_mean


def fold(name: str) -> str:
    """The part of a column's name that matters: `Case ID` and `CaseId` are `case_id`."""
    return re.sub(r"[\s\0\ufeff_-]+", "", unicodedata.normalize("NFC", name).casefold())


def find_column(name: str, header: Collection[str]) -> str | None:
    if name in header:
        return name
    return next((column for column in header if fold(column) == fold(name)), None)


def missing_column(name: str, header: Collection[str], source: str) -> str:
    # The header is not listed: in a file that has none, it is the first patient's row.
    names = [column for column in header if re.fullmatch(r"[^\d]{1,40}", column)]
    return f"{source} has no column '{name}'.{did_you_mean(name, names)}"
