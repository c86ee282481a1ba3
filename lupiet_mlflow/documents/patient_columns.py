"""Which column says whose case is whose, and how exports spell its ids."""

from dataclasses import dataclass, field

import polars as pl

from lupiet_mlflow.documents.column_names import is_patient_id
from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.rows import Rows
from lupiet_mlflow.files.time_spellings import split_times, start_of_day
from lupiet_mlflow.settings import yaml_text

FEWEST_IDS = 20
"""A column with fewer values is a ward or a service, unless its name says otherwise."""


def plain_id(ids: pl.Expr) -> pl.Expr:
    """An id without what exports change: leading zeros, a float's `.0`, and letter case."""
    return ids.str.to_lowercase().str.replace_all(r"^0+|\.0+$", "")


@dataclass
class UnmappedColumns:
    """A table's columns that have no role, in data with no `group`. Any of them might say whose case is whose."""

    case_id: str
    columns: list[str]
    _pairs: dict[str, list[pl.DataFrame]] = field(default_factory=dict)

    def add(self, rows: Rows) -> None:
        for column in self.columns:
            pairs = pl.DataFrame({"case": rows.text(self.case_id).hash(), "value": rows.values(column)})
            pairs = pairs.drop_nulls().unique()
            value, parts = pl.col("value"), split_times(pairs["value"].str.slice(0, 40))
            # Eight digits alone are as likely an id as a date.
            exists = pl.coalesce(start_of_day(parts, "dmy"), start_of_day(parts, "mdy")).is_not_null()
            is_time = parts.select(exists & pl.col("date").str.contains("-").fill_null(False)).to_series()
            is_fraction = value.str.contains(r"^-?\d*[.,]\d*[1-9]\d*$")
            described = pairs.select("case", plain_id(value).hash(), is_time=is_time, is_fraction=is_fraction)
            self._pairs.setdefault(column, []).append(described)

    def repeating(self) -> list[str]:
        """Those of text or whole numbers that repeat across cases, and have many values or a patient id's name.

        The likeliest comes first.
        """
        values = {}
        for column, parts in self._pairs.items():
            pairs = pl.concat(parts).unique()
            count = pairs["value"].n_unique()
            is_id = is_patient_id(column) or (count >= FEWEST_IDS and _could_be_ids(pairs))
            if is_id and pairs["value"].is_duplicated().any():
                values[column] = count
        return sorted(values, key=lambda column: (is_patient_id(column), values[column]), reverse=True)

    def refuse_repeating(self, source: str) -> None:
        if found := self.repeating():
            others = f" (and so do {', '.join(map(repr, found[1:]))})" if found[1:] else ""
            raise DataError(
                f"{source}: column '{found[0]}' repeats across cases as a patient's id would{others}, so a patient "
                f"could land in two splits. If it names the patient, add {{group: {yaml_text(found[0])}}} to "
                f"data.columns. If every case is a different patient's, add {{group: {yaml_text(self.case_id)}}}."
            )


def _could_be_ids(values: pl.DataFrame) -> bool:
    """A column of measurements has some fractions, and one of times has little else. Ids have a few by chance."""
    return bool(values.select((pl.mean("is_fraction") < 0.01) & (pl.mean("is_time") < 0.9)).item())


def refuse_as_label(found: dict[str, str], source: str) -> None:
    for role, column in found.items():
        if role.startswith("label") and (column == found.get("group") or is_patient_id(column)):
            raise DataError(
                f"{source}: column '{column}' names patients, and cannot be a label, since classes are logged. "
                "Name the outcome's column."
            )
