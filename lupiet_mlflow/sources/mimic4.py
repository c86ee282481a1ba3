"""MIMIC-IV, from its `hosp` and `icu` modules and the separate note module."""

from pathlib import Path
from typing import ClassVar, Literal

import polars as pl

from lupiet_mlflow.files.rows import ROW
from lupiet_mlflow.settings import ConfigPath, OneOrMore
from lupiet_mlflow.sources.mimic import Mimic
from lupiet_mlflow.sources.mimic_tables import MimicTables, find_table


class Mimic4Tables(MimicTables):
    CATEGORIES: ClassVar[tuple[str, ...]] = ("radiology",)

    source: Literal["mimic4"] = "mimic4"
    notes: ConfigPath | None = None
    """The note module's folder, if it is not inside `path`."""
    categories: OneOrMore[Literal["radiology", "discharge"]] = ()
    """The note tables to read. By default both, but in a study radiology: only it comes early."""

    def note_files(self) -> list[Path]:
        return [find_table(self.notes or self.path, name) for name in self.categories or self.CATEGORIES]

    def note_columns(self) -> dict[str, str]:
        return {"case_id": "hadm_id", "text": "text", "time": "charttime", "available_time": "storetime"}


class Mimic4(Mimic4Tables, Mimic):
    DRG_TYPE = "HCFA"

    def with_age(self, stays: pl.DataFrame) -> pl.DataFrame:
        patients = self.table("patients", ["subject_id", "anchor_age", "anchor_year"]).drop(ROW)
        anchor = pl.col("anchor_age", "anchor_year").cast(pl.Float64, strict=False)
        return stays.join(patients.with_columns(anchor), on="subject_id", how="left").with_columns(
            age=pl.col("anchor_age") + pl.col("intime").dt.year() - pl.col("anchor_year")
        )
