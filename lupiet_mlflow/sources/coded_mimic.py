"""MIMIC's admissions with all their notes and billing codes, for pretraining."""

from pathlib import Path
from typing import ClassVar

import polars as pl

from lupiet_mlflow.documents.filters import Filters
from lupiet_mlflow.documents.flow import Flow
from lupiet_mlflow.documents.spool import Spool
from lupiet_mlflow.files.durations import Duration
from lupiet_mlflow.files.rows import ROW, Rows
from lupiet_mlflow.sources.codes import refuse_lost_zeros, spell_codes, with_codes
from lupiet_mlflow.sources.mimic3 import Mimic3Tables
from lupiet_mlflow.sources.mimic4 import Mimic4Tables
from lupiet_mlflow.sources.mimic_tables import MimicTables, find_table
from lupiet_mlflow.sources.source import Timelines
from lupiet_mlflow.sources.split_settings import SplitSettings


class CodedMimic(MimicTables):
    CODE_TABLES: ClassVar[dict[str, tuple[str, str | dict[str, str]]]]
    """Each table's column of codes, and their system, or their systems by `icd_version`."""

    trust_codes: bool = False
    """Reads codes that look as if they had lost their leading zeros."""

    def files(self) -> list[Path]:
        return [*(find_table(self.path, name) for name in ("admissions", *self.CODE_TABLES)), *self.note_files()]

    def split_settings(self) -> SplitSettings:
        return self.splits.with_defaults(validation=0.2, test=0)

    def read(self, spool: Spool, window_length: Duration | None) -> Timelines:
        flow, codes = Flow(), pl.concat(self._codes(name) for name in self.CODE_TABLES)
        admissions = self.table("admissions", ["hadm_id", "subject_id"])
        documents, layout = self.read_notes(admissions["hadm_id"], None, spool, flow)
        unreadable = codes["code"].null_count()
        return Timelines(
            documents=documents,
            cases=with_codes(admissions.select(ROW, case_id="hadm_id", group="subject_id"), codes),
            layout=layout,
            flow=flow,
            documents_source=self.note_files()[0].name,
            cases_source=find_table(self.path, "admissions").name,
            remarks=((f"{unreadable:,} rows of codes are empty or malformed, and left out.",) if unreadable else ()),
        )

    def _codes(self, name: str) -> pl.DataFrame:
        column, system = self.CODE_TABLES[name]
        if isinstance(system, str):
            rows = self.table(name, ["hadm_id", column]).with_columns(system=pl.lit(system))
        else:
            rows = self.table(name, ["hadm_id", column, "icd_version"])
            rows = rows.with_columns(system=pl.col("icd_version").replace_strict(system, default=None))
        if not self.trust_codes:
            refuse_lost_zeros(Rows(find_table(self.path, name).name, rows), column, rows["system"])
        return rows.select(case_id="hadm_id", code=spell_codes(rows["system"], rows[column]))


class CodedMimic3(Mimic3Tables, CodedMimic):
    CODE_TABLES = {
        "diagnoses_icd": ("icd9_code", "icd9cm"),
        "procedures_icd": ("icd9_code", "icd9proc"),
        "cptevents": ("cpt_cd", "cpt"),
    }

    def note_filters(self) -> Filters:
        return Filters(include={"category": self.categories} if self.categories else {}, exclude=self.ERRORS)


class CodedMimic4(Mimic4Tables, CodedMimic):
    CATEGORIES = ("discharge", "radiology")
    CODE_TABLES = {
        "diagnoses_icd": ("icd_code", {"9": "icd9cm", "10": "icd10cm"}),
        "procedures_icd": ("icd_code", {"9": "icd9proc", "10": "icd10pcs"}),
        "hcpcsevents": ("hcpcs_cd", "cpt"),
    }
