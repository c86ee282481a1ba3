"""`report`: build a report from what a command stored, without the data or the cache."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated

import polars as pl
from pydantic import Field, TypeAdapter

from lupiet_mlflow import terminal
from lupiet_mlflow.errors import ConfigError, TrackingError
from lupiet_mlflow.evaluation.predictions import Predictions
from lupiet_mlflow.reporting.page import Page
from lupiet_mlflow.reporting.phenotypes import PhenotypeRecord, phenotype_frame, phenotype_page, phenotype_tables
from lupiet_mlflow.reporting.pretraining import (
    PretrainingRecord,
    pretraining_frame,
    pretraining_page,
    pretraining_table,
)
from lupiet_mlflow.reporting.record import FORMAT, StudyRecord
from lupiet_mlflow.reporting.results import results_frame, results_table
from lupiet_mlflow.reporting.study_page import study_page
from lupiet_mlflow.reporting.tables import write_csv
from lupiet_mlflow.tracking.lookup import reported_run
from lupiet_mlflow.tracking.runs import DESCRIPTION, Run
from lupiet_mlflow.tracking.store import open_store, store_errors
from lupiet_mlflow.workflows.command import Outcome, file_errors, name_or_config

Record = StudyRecord | PretrainingRecord | PhenotypeRecord
Seeds = Mapping[str, Sequence[Predictions]]
"""Each arm's seeds' predictions, by the arm's name."""
_RECORD = "record.json"


def report(run: str | None = None, output: str | PathLike[str] | None = None) -> Outcome:
    """Rebuild the report of a study, a pretraining or a phenotype comparison.

    `run` is a run's id, or a name or a config whose newest run is meant. `output` gets a copy.
    """
    if output and (Path(output).is_dir() or not Path(output).resolve().parent.is_dir()):
        raise ConfigError(f"output: {output} must be a file, in a folder that exists.")
    with store_errors(), file_errors(), tempfile.TemporaryDirectory() as folder:
        found = reported_run(client := open_store(), run and name_or_config(run))

        def download(run_id: str, name: str) -> Path:
            return Path(client.download_artifacts(run_id, name, folder))

        kinds: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="kind")])
        record = kinds.validate_json(download(found.id, _RECORD).read_bytes())
        if record.format > FORMAT:
            raise TrackingError(f"Run {found.id} has format {record.format}. Upgrade lupiet-mlflow.")
        seeds = {}
        if isinstance(record, StudyRecord):
            for arm in record.arms:
                frames = (pl.read_parquet(download(seed, "predictions.parquet")) for seed in arm.seed_runs)
                seeds[arm.name] = [Predictions.from_frame(frame, record.classes) for frame in frames]
        page = log_report(found, record, seeds)
        if output:
            shutil.copyfile(download(found.id, "report.html"), output)
        terminal.say(
            f"{page.verdict}\nRebuilt report.html in run {found.id}" + f", with a copy in {output}" * bool(output)
        )
        return Outcome(run_id=found.id, verdict=page.verdict, output=output and str(output))


def log_report(run: Run, record: Record, seeds: Seeds | None = None) -> Page:
    """Logs the record, the page, and the main table as CSV and LaTeX."""
    if isinstance(record, StudyRecord):
        page, frame, tables = (study_page(record, seeds or {}), results_frame(record), [results_table(record)])
    elif isinstance(record, PhenotypeRecord):
        page, frame, tables = (phenotype_page(record), phenotype_frame(record), phenotype_tables(record))
    else:
        page, frame, tables = (pretraining_page(record), pretraining_frame(record), [pretraining_table(record)])
    with run.artifacts() as folder:
        (folder / _RECORD).write_text(record.model_dump_json(indent=2), encoding="utf-8")
        (folder / "report.html").write_text(page.html(), encoding="utf-8")
        (folder / "results.tex").write_text("\n".join(table.latex() for table in tables), encoding="utf-8")
        write_csv(frame, folder / "results.csv")
    run.log(tags={DESCRIPTION: page.verdict})
    return page
