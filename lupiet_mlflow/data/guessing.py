"""Guessing which column plays which role, from its name and from the look of its values."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from lupiet_mlflow.data.columns import fold
from lupiet_mlflow.data.labels import YES_OR_NO, tidy_labels
from lupiet_mlflow.data.patient_ids import is_patient_id
from lupiet_mlflow.data.rows import Rows
from lupiet_mlflow.data.tables import open_table
from lupiet_mlflow.data.times import Clock, TimeSettings
from lupiet_mlflow.errors import DataError

_WHEN = "(at|time|date|datetime|dttm|dt|instant)"
# Likeliest first. Each is matched against all the letters and digits of a name.
_NAMES = {
    "case_id": [
        "caseid",
        "hadmid",
        "(icu)?stayid",
        "(encounter|admission|visit|episode|dialogue|conversation).*(id|no|number)",
        ".*csn(id)?",
    ],
    "group": ["group", "(subject|patient|person|pat|user)(id|no|number)?", ".*mrn(id)?"],
    "text": ["text", "(note|report)?(text|body|content)s?", "notes?|message|utterance|post"],
    "available_time": [f"(available|store|stored|signed|sign|filed|file){_WHEN}"],
    "start": ["start", "(icu)?intime", f"(icu|hosp)?(start|admit|admitted|admission|admsn|arrival){_WHEN}?"],
    "end_time": ["outtime", f"(icu|hosp)?(end|disch|discharge|discharged){_WHEN}"],
    "outcome_time": [f"(outcome|death|event){_WHEN}"],
    "prediction_time": ["predictiontime"],
    "time": ["time", "(chart|note)?(time|datetime|timestamp)", f".*{_WHEN}"],
    "order": ["order", "turn|position|seq(uence)?(num|no)?|noteseq"],
    "split": ["split", "partition|subset"],
    "label": ["label", "outcome|target|y|class", "died|death|expired|deceased|.*mortality|.*expireflag|readmi.*"],
}
_TIMES = ("time", "available_time", "start", "end_time", "outcome_time", "prediction_time")


@dataclass(frozen=True)
class Sample:
    path: Path
    rows: Rows
    """The table's first batch."""
    header: list[str]

    @classmethod
    def of(cls, path: Path) -> Self:
        table = open_table(path, ["case_id", "text", "label", "time", "hadm_id", "subject_id"])
        header = [name for name in table.header if name]
        rows = next(table.batches(header))
        return cls(path, rows, [name for name in header if not rows.frame[name].dtype.is_nested()])

    def words(self, column: str) -> float:
        """The mean number of words in a column's cells, not counting numbers."""
        return float(self.rows.text(column).str.count_matches(r"\p{L}{2,}").fill_null(0).to_numpy().mean())

    def times(self, column: str) -> pl.Series | None:
        """None if the column is not of times. The order of day and month is settled later."""
        for order in ("dmy", "mdy"):
            try:
                times = Clock(TimeSettings(date_order=order, timezone="UTC")).read(self.rows, column)
            except DataError:
                continue
            return times if times.count() else None
        return None


def guess_columns(documents: Sample, cases: Sample | None) -> dict[str, str]:
    found: dict[str, str] = {}
    for role, patterns in _NAMES.items():
        of_documents = role in ("case_id", "text", "time", "available_time", "order")
        tables = [documents] if of_documents or not cases else [cases, documents]
        candidates = (
            name
            for pattern in patterns
            for table in tables
            for name in table.header
            if re.fullmatch(pattern, re.sub(r"[\W_]", "", name.casefold()))
            and name not in found.values()
            and (role not in _TIMES or table.times(name) is not None)
            and (role != "case_id" or not cases or fold(name) in map(fold, cases.header))
        )
        if name := next(candidates, None):
            found[role] = name
    return found | _by_values(documents, cases, found)


def _by_values(documents: Sample, cases: Sample | None, found: dict[str, str]) -> dict[str, str]:
    """The roles that must be filled, where no name gave them away."""
    listing = cases or documents
    guesses: dict[str, str] = {}

    def free(table: Sample) -> list[str]:
        return [name for name in table.header if fold(name) not in map(fold, (found | guesses).values())]

    def offer(role: str, names: list[str]) -> None:
        if role not in found and names:
            guesses[role] = names[0]

    offer("group", [name for table in (listing, documents) for name in free(table) if is_patient_id(name)])
    offer("text", sorted(free(documents), key=documents.words, reverse=True))
    if "order" not in found:
        offer("time", [name for name in free(documents) if documents.times(name) is not None])
    shared = [name for name in free(documents) if fold(name) in map(fold, listing.header)]
    offer(
        "case_id", [name for name in shared if cases or "id" in fold(name)] or list(filter(None, [found.get("group")]))
    )
    # A ward or a sex has two values too, so only yes and no pass for an outcome.
    offer("label", [name for name in free(listing)[::-1] if _is_yes_or_no(listing.rows.values(name))])
    return guesses


def _is_yes_or_no(values: pl.Series) -> bool:
    return set(tidy_labels(values).drop_nulls()) == set(YES_OR_NO)


def guess_note_type(documents: Sample) -> str | None:
    return next((name for name in documents.header if re.search("(type|category)$", fold(name))), None)
