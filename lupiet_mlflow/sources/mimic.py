"""MIMIC's ICU cohort and the paper's four tasks, in either release."""

from abc import abstractmethod
from pathlib import Path
from typing import ClassVar, Literal

import polars as pl
from pydantic import Field

from lupiet_mlflow.documents.flow import OF_A_CASE_LEFT_OUT, Flow
from lupiet_mlflow.documents.spool import Spool
from lupiet_mlflow.files.durations import Duration, DurationSetting, parse_duration
from lupiet_mlflow.files.rows import ROW
from lupiet_mlflow.sources.mimic_tables import MimicTables, find_table
from lupiet_mlflow.sources.source import Timelines
from lupiet_mlflow.sources.split_settings import SplitSettings

_PAPER_SIZES = {"drg": "19,134 cases in 570 classes", "other": "33,528 cases"}


class Mimic(MimicTables):
    DRG_TYPE: ClassVar[str]

    task: Literal["hospital_mortality", "icu_mortality", "long_stay", "drg"] = "hospital_mortality"
    protocol: Literal["safe", "paper"] = "safe"
    """`safe` uses only what is known when the window closes. `paper` selects on the future."""
    age_over: float = Field(15, ge=0)
    """Patients must be older than this, in years, when they enter the ICU."""
    long_stay: DurationSetting = parse_duration("3d")
    """An ICU stay longer than this is a long stay."""
    stay_over: DurationSetting | None = None
    """With `protocol: paper`, the stay that a case must exceed: 30h, or 72h for DRG."""
    first_note_by: DurationSetting | None = None
    """With `protocol: paper`, when a case must have a note: 24h, or 48h for DRG."""

    @abstractmethod
    def with_age(self, stays: pl.DataFrame) -> pl.DataFrame:
        """Adds `age`, in years at `intime`."""

    def files(self) -> list[Path]:
        names = ["icustays", "admissions", "patients", *(["drgcodes"] if self.task == "drg" else [])]
        return [*(find_table(self.path, name) for name in names), *self.note_files()]

    def split_settings(self) -> SplitSettings:
        if self.protocol == "paper" and self.task == "drg":
            return self.splits.with_defaults(validation=0.05)
        return self.splits

    def read(self, spool: Spool, window_length: Duration | None) -> Timelines:
        flow, paper = Flow(), self.protocol == "paper"
        stays = self._stays(flow)
        documents, layout = self.read_notes(stays["hadm_id"], "intime", spool, flow, as_charted=paper)
        remarks = []
        if paper:
            stays = self._paper_cohort(stays, documents, flow)
            chosen = pl.col("case_id").is_in(stays["hadm_id"].implode())
            documents = flow.keep("documents", documents, chosen, OF_A_CASE_LEFT_OUT)
            remarks.append(
                f"protocol: paper gives {len(stays):,} cases in {stays['label'].n_unique()} classes. "
                f"On all of MIMIC-III the paper has {_PAPER_SIZES.get(self.task, _PAPER_SIZES['other'])}."
            )
        cases = stays.select(
            ROW,
            "label",
            "outcome_time",
            case_id="hadm_id",
            group="subject_id",
            start="intime",
            end_time=pl.min_horizontal("outtime", "deathtime"),
        )
        return Timelines(
            documents=documents,
            cases=cases,
            layout=layout,
            flow=flow,
            documents_source=self.note_files()[0].name,
            cases_source=find_table(self.path, "icustays").name,
            retrospective=paper,
            remarks=tuple(remarks),
        )

    def _stays(self, flow: Flow) -> pl.DataFrame:
        """Each admission's first ICU stay, with its label."""
        stays = self.table("icustays", ["subject_id", "hadm_id"], ["intime", "outtime"])
        admissions = self.table("admissions", ["hadm_id", "hospital_expire_flag"], ["dischtime", "deathtime"])
        stays = self.with_age(stays).join(admissions.drop(ROW), on="hadm_id", how="left")
        stays = stays.sort("intime", "outtime").with_columns(stays=pl.len().over("hadm_id"))
        complete = pl.all_horizontal(pl.col("intime", "outtime", "dischtime", "age").is_not_null())
        for keep, reason in (
            (pl.col("hadm_id").is_first_distinct(), "not the admission's first ICU stay"),
            (complete, "without a patient, an admission or a time"),
            (pl.col("age") > self.age_over, f"aged {self.age_over:g} or under"),
        ):
            stays = flow.keep("cases", stays, keep, reason)
        return self._with_label(stays)

    def _with_label(self, stays: pl.DataFrame) -> pl.DataFrame:
        if self.task == "drg":
            codes = (
                self.table("drgcodes", ["hadm_id", "drg_type", "drg_code", "description"])
                .filter(pl.col("drg_type") == self.DRG_TYPE, pl.col("description").is_not_null())
                .select("hadm_id", label=pl.col("drg_code").str.strip_chars_start("0"))
                .unique()
                .filter(pl.col("hadm_id").is_unique())
            )
            return stays.join(codes, on="hadm_id", how="left").with_columns(outcome_time="dischtime")
        death, long = pl.col("deathtime"), pl.col("intime") + self.long_stay.length
        label, known = {
            "hospital_mortality": (pl.col("hospital_expire_flag"), death),
            "icu_mortality": (death.is_between("intime", "outtime").fill_null(False), death),
            "long_stay": (pl.col("outtime") > long, pl.min_horizontal("outtime", long)),
        }[self.task]
        return stays.with_columns(label=label.cast(pl.String), outcome_time=known)

    def _paper_cohort(self, stays: pl.DataFrame, documents: pl.DataFrame, flow: Flow) -> pl.DataFrame:
        drg = self.task == "drg"
        stay_over = self.stay_over or parse_duration("72h" if drg else "30h")
        note_by = self.first_note_by or parse_duration("48h" if drg else "24h")
        firsts = documents.group_by(hadm_id="case_id").agg(first_note=pl.min("time"))
        stays, start = stays.join(firsts, on="hadm_id", how="left"), pl.col("intime")
        for keep, reason in (
            (pl.col("stays") == 1, "more than one ICU stay in the admission"),
            (pl.col("dischtime" if drg else "outtime") > start + stay_over.length, f"a stay of {stay_over} or less"),
            (pl.col("first_note") < start + note_by.length, f"no note by {note_by}"),
            (pl.col("label").is_not_null(), "no label"),
        ):
            stays = flow.keep("cases", stays, keep, reason)
        return stays
