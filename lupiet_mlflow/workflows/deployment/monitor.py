"""`monitor`: compare a batch of new, unlabelled cases with those that a model was trained on."""

import re
from dataclasses import asdict
from datetime import datetime

import polars as pl

from lupiet_mlflow import terminal
from lupiet_mlflow.errors import DriftError
from lupiet_mlflow.files.frames import AnyTable
from lupiet_mlflow.inference.classifier import ClassifierSpec
from lupiet_mlflow.inference.predictor import Spec
from lupiet_mlflow.monitoring.batch import Batch
from lupiet_mlflow.monitoring.drift import check_drift
from lupiet_mlflow.monitoring.reference import Reference
from lupiet_mlflow.monitoring.traits import UNKNOWN_WORDS, UNSCORED
from lupiet_mlflow.reporting.colours import BLUE, RED
from lupiet_mlflow.reporting.drift_page import drift_page, drift_table
from lupiet_mlflow.tracking.fetching import registered_name
from lupiet_mlflow.tracking.runs import COLOUR
from lupiet_mlflow.tracking.views import how_to_open, install_views
from lupiet_mlflow.workflows.command import tracked
from lupiet_mlflow.workflows.config_files import ForEachTable
from lupiet_mlflow.workflows.deployment.request_files import RequestTables
from lupiet_mlflow.workflows.outcomes import MonitorOutcome


def monitor(
    model: str,
    documents: AnyTable,
    cases: AnyTable | None = None,
    as_of: str | datetime | None = None,
    fail_on_drift: bool = False,
    encoding: ForEachTable | None = None,
    sheet: ForEachTable | None = None,
) -> MonitorOutcome:
    """Score a batch as `predict` would, and say whether it has `drifted`. Only shares and means reach the store.

    Cases whose window is still open at `as_of` are left out. So are those that had ended when it closed, if the tables
    have training's column for that. With `fail_on_drift`, drift raises a `DriftError` that has the `outcome`.
    """
    with tracked("monitor", name := registered_name(model)) as recorder:
        tables, run, fetched = RequestTables.of(documents, cases, encoding, sheet), recorder.run, recorder.fetch(model)
        predictor = fetched.predictor
        reference = Reference.load(predictor.folder, fetched.uri)
        with terminal.progress("Scoring"):
            batch = Batch.read(predictor, reference, *tables.open(predictor.spec), str(as_of) if as_of else None)
        checks = check_drift(reference, batch)
        drifted = any(check.drifted for check in checks)

        run.log(
            tags={"lupiet.monitored": name, "lupiet.drifted": str(drifted).lower(), COLOUR: RED if drifted else BLUE}
        )
        number = run.count_tagged("lupiet.monitored", name)
        run.client.update_run(run.id, name=f"{name} batch {number}")
        metrics = {f"change/{_key(check.name)}": check.change for check in checks}
        metrics |= _means(batch, predictor.spec) | {
            "drifted": float(drifted),
            "batch/number": number,
            "batch/cases": len(batch.traits),
            "batch/left_out": batch.left_out,
            "batch/largest_change": max(check.change for check in checks),
        }
        run.log(metrics=metrics)
        install_views(run, "monitoring")
        page = drift_page(fetched.uri, checks, len(batch.traits), batch.left_out)
        recorder.page(page)
        drift_table(checks).show()
        page.say()
        terminal.say(how_to_open(run, "report", "monitoring"))
    found = [asdict(check) for check in checks]
    outcome = MonitorOutcome(run_id=run.id, model_uri=fetched.uri, drifted=drifted, checks=found, metrics=metrics)
    outcome.with_frames(results=pl.DataFrame(found)).showing([drift_table(checks)], page)
    if drifted and fail_on_drift:  # Outside the run, which has done its job.
        raise DriftError(page.verdict, outcome)
    return outcome


def _means(batch: Batch, spec: Spec) -> dict[str, float]:
    """Of the cases that have each."""
    means = {UNSCORED: pl.col(UNSCORED) == "yes"} | {
        name: pl.col(name) for name in (UNKNOWN_WORDS, "words", "documents")
    }
    found = {
        _key(name): cases.select(own.mean()).item()
        for name, own in means.items()
        if len(cases := batch.cases_with(name))
    }
    if isinstance(spec, ClassifierSpec) and len(spec.classes) == 2 and len(cases := batch.cases_with("risk")):
        found |= {"risk": cases["risk"].mean(), "alert_rate": (cases["risk"] >= spec.threshold).mean()}
    return {f"batch/{name}": value for name, value in found.items()}


def _key(name: str) -> str:
    return re.sub(r"\W", "_", name)
