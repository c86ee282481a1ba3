"""MIMIC-III, from its raw tables."""

from pathlib import Path
from typing import ClassVar, Literal

import polars as pl

from lupiet_mlflow.documents.filters import Filters
from lupiet_mlflow.files.rows import ROW
from lupiet_mlflow.settings import OneOrMore
from lupiet_mlflow.sources.mimic import Mimic
from lupiet_mlflow.sources.mimic_tables import MimicTables, find_table


class Mimic3Tables(MimicTables):
    ERRORS: ClassVar = {"iserror": ("1", "1.0")}

    source: Literal["mimic3"] = "mimic3"
    categories: OneOrMore[str] = ()
    """The note categories to read. By default all, less discharge summaries in a study."""

    def note_files(self) -> list[Path]:
        return [find_table(self.path, "noteevents")]

    def note_columns(self) -> dict[str, str]:
        return {
            "case_id": "hadm_id",
            "text": "text",
            "time": "charttime",
            "date": "chartdate",
            "available_time": "storetime",
        }


class Mimic3(Mimic3Tables, Mimic):
    DRG_TYPE = "MS"

    def note_filters(self) -> Filters:
        if self.categories:
            return Filters(include={"category": self.categories}, exclude=self.ERRORS)
        return Filters(exclude=self.ERRORS | {"category": ("Discharge summary",)})

    def with_age(self, stays: pl.DataFrame) -> pl.DataFrame:
        # Those over 89 were born 300 years before, which microseconds hold and nanoseconds do not.
        patients = self.table("patients", ["subject_id"], ["dob"]).drop(ROW)
        days = (pl.col("intime") - pl.col("dob")).dt.total_days()
        return stays.join(patients, on="subject_id", how="left").with_columns(age=days / 365.25)
