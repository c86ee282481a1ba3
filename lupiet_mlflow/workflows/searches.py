"""Running a search as nested runs: one for the search, and one for each trial."""

import json
from contextlib import suppress

import polars as pl

from lupiet_mlflow import cache, terminal
from lupiet_mlflow.errors import TrainingError
from lupiet_mlflow.reporting.record import SearchRecord, TrialRecord
from lupiet_mlflow.reporting.results import NAMES
from lupiet_mlflow.reporting.surface import surface
from lupiet_mlflow.reporting.tables import write_csv
from lupiet_mlflow.tracking.runs import DESCRIPTION, Run
from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.tuning.search import Search, Trial


def run_search(parent: Run, search: Search, name: str, tags: dict[str, object], executor: Executor) -> SearchRecord:
    about = f"{search.count} trials of {', '.join(search.space.dimensions)}, scored on validation alone."
    params = {"search": search.settings.model_dump(mode="json", include={"sampler", "pruning"}), "trials": search.count}
    key = cache.key(search.key, search.count)
    # A trial that failed is tried again, and may change the outcome.
    afresh = key in parent.earlier and bool(parent.earlier[key].data.metrics.get("trials/failed"))
    with parent.child("search", f"search {name}", key, tags | {DESCRIPTION: about}, params, afresh=afresh) as run:
        record = log_trials(run, search, name, tags, executor)
        if not run.reused:
            log_summary(run, search, record)
    return record


def log_trials(run: Run, search: Search, name: str, tags: dict[str, object], executor: Executor) -> SearchRecord:
    with terminal.progress(f"Searching {name}") as on_progress:
        for trial in search.run(executor, on_progress):
            _log_trial(run, search, trial, name, tags)
    search.export(f"{run.inherited['lupiet.name']} {name}")
    trials = tuple(
        TrialRecord(
            number=t.number, state=t.state, point=t.point, epochs=len(t.history), value=None if t.error else t.value
        )
        for t in search.trials
    )
    return SearchRecord(
        name=name, metric=search.metric, trials=trials, best=search.best.number, importances=search.importances()
    )


def log_summary(run: Run, search: Search, record: SearchRecord) -> None:
    best = search.best
    metrics = {f"validation/{name}": value for name, value in best.best.validation.items()}
    metrics |= {f"importance/{name}": share for name, share in record.importances.items()}
    metrics |= {f"trials/{s}": sum(t.state == s for t in record.trials) for s in ("complete", "pruned", "failed")}
    run.log(params={"best": best.point}, metrics=metrics)
    with run.artifacts() as folder:
        (folder / "search.json").write_text(record.model_dump_json(indent=2), encoding="utf-8")
        (folder / "best.json").write_text(json.dumps(best.point, indent=2), encoding="utf-8")
        rows = [trial.model_dump(exclude={"point"}) | trial.point for trial in record.trials]
        write_csv(pl.DataFrame(rows, infer_schema_length=None), folder / "trials.csv")
        if figure := surface(record):
            (folder / "surface.svg").write_text(figure, encoding="utf-8")


def describe(record: SearchRecord) -> str:
    best = record.trials[record.best]
    point = ", ".join(f"{k} {v:.3g}" if isinstance(v, float) else f"{k} {v}" for k, v in best.point.items())
    failed = sum(trial.state == "failed" for trial in record.trials)
    summary = f"search {record.name}: {point}; validation {NAMES[record.metric]} {best.value:.3f}"
    return summary + f"; {failed} of the trials failed" * bool(failed)


def _log_trial(parent: Run, search: Search, trial: Trial, name: str, tags: dict[str, object]) -> None:
    key = cache.key(search.key, trial.number, trial.job.key, trial.state)
    tags = tags | {"lupiet.trial_state": trial.state, "lupiet.search": name}
    with suppress(TrainingError), parent.child("trial", f"{name} trial {trial.number}", key, tags, trial.point) as run:
        if not run.reused:
            run.log_epochs(trial.history)
            if trial.error:
                raise TrainingError(trial.error)
            best = {f"validation/{metric}": value for metric, value in trial.best.validation.items()}
            run.log(metrics=best | {"train/best_epoch": trial.best.number}, step=len(trial.history) + 1)
