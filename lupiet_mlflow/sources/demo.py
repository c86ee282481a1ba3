"""The demo: a synthetic ICU cohort, written as two CSV files and read like a user's own.

Each stay has a hidden severity that drifts towards its outcome, and each note's findings are
drawn from the severity of the moment. Later notes tell more than early ones by construction, so
the demo shows the tool at work and is no evidence for any method.
"""

import random
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

import polars as pl
from pydantic import Field

from lupiet_mlflow import cache
from lupiet_mlflow.checksums import file_digest
from lupiet_mlflow.documents.columns import Columns
from lupiet_mlflow.documents.spool import Spool
from lupiet_mlflow.files.durations import Duration
from lupiet_mlflow.sources.source import Source, Timelines
from lupiet_mlflow.sources.study_tables import Tables

_REASONS = ["pneumonia", "urosepsis", "heart failure", "pancreatitis", "a GI bleed", "a stroke"]
# For each organ system, findings from well to critically ill.
_FINDINGS = [
    ["Breathing room air", "On nasal oxygen", "Needs high flow oxygen", "Intubated and hypoxic"],
    ["Pressure stable", "Soft pressure, given fluids", "Norepinephrine started", "Refractory shock"],
    ["Alert and oriented", "Drowsy but rousable", "Confused and agitated", "Unresponsive"],
    ["Good urine output", "Creatinine creeping up", "Oliguric overnight", "Dialysis needed"],
    ["Afebrile", "Low grade fever", "Febrile with leukocytosis", "Lactate rising, cultures positive"],
    ["Eating well", "Poor appetite", "Tube feeds held", "Abdomen distended and rigid"],
]
_ROUTINE = ["Family updated", "Lines checked", "Skin intact", "Labs sent", "Plan reviewed on rounds"]


class Demo(Source):
    source: Literal["demo"] = "demo"
    cases: int = Field(2000, ge=50, le=1_000_000)
    """How many synthetic stays to generate."""

    @property
    def synthetic(self) -> bool:
        return True

    def files(self) -> list[Path]:
        return self._tables().files()

    def read(self, spool: Spool, window_length: Duration | None) -> Timelines:
        return self._tables().read(spool, window_length)

    def _tables(self) -> Tables:
        key = cache.key(self.cases, file_digest(Path(__file__)))
        folder = cache.entry("demo", key, lambda folder: write_demo(folder, self.cases))
        return Tables(
            documents=folder / "synthetic_notes.csv",
            cases=folder / "synthetic_stays.csv",
            columns=Columns(case_id="stay_id", group="patient_id", start="intime", time="charttime", label="died"),
        )


def write_demo(folder: Path, cases: int) -> None:
    rng = random.Random(0)
    stays, notes = [], []
    for number in range(cases):
        stay = f"synthetic-stay-{number:05}"
        intime = datetime(2100, 1, 1) + timedelta(minutes=rng.randrange(3 * 365 * 24 * 60))
        first, last = rng.gauss(0, 1), rng.gauss(0, 1)
        last = 0.7 * first + 0.7 * last
        patient = f"synthetic-patient-{rng.randrange(4 * cases):05}"
        stays.append((stay, patient, intime, int(last + rng.gauss(0, 0.25) > 0.7)))
        hour, leaves = rng.uniform(0, 3), rng.uniform(48, 168)
        opening = f"Admitted with {rng.choice(_REASONS)}. "
        while hour < leaves:
            severity = first + (last - first) * min(1, hour / 72)
            notes.append((stay, intime + timedelta(minutes=int(hour * 60)), opening + _note(severity, rng)))
            hour, opening = hour + rng.uniform(8, 20), ""
    for name, rows, columns in (
        ("synthetic_stays.csv", stays, ["stay_id", "patient_id", "intime", "died"]),
        ("synthetic_notes.csv", notes, ["stay_id", "charttime", "text"]),
    ):
        pl.DataFrame(rows, columns, orient="row").write_csv(folder / name, datetime_format="%F %R")


def _note(severity: float, rng: random.Random) -> str:
    grades = (min(3, max(0, round(1.2 + 0.8 * severity + rng.gauss(0, 0.9)))) for _ in range(2))
    findings = [system[grade] for system, grade in zip(rng.sample(_FINDINGS, 2), grades, strict=True)]
    return ". ".join([*findings, rng.choice(_ROUTINE)]) + "."
