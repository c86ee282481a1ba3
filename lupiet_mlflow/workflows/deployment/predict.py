"""`predict`: a model's predictions, or an encoder's features, in a file or a frame."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from datetime import datetime
from os import PathLike
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from lupiet_mlflow import cache, terminal
from lupiet_mlflow.errors import ConfigError
from lupiet_mlflow.files.frames import AnyTable
from lupiet_mlflow.reporting.tables import write_csv
from lupiet_mlflow.tracking.fetching import fetch_input, registered_name
from lupiet_mlflow.workflows.config_files import ForEachTable
from lupiet_mlflow.workflows.deployment.request_files import RequestTables
from lupiet_mlflow.workflows.outcomes import PredictOutcome
from lupiet_mlflow.workflows.running import in_a_run

_FORMATS = (".csv", ".parquet", ".jsonl")
MOST_KEPT_BYTES = 2**28
"""Of predictions that are in a file too."""


def predict(
    model: str,
    documents: AnyTable,
    output: str | PathLike[str] | None = None,
    cases: AnyTable | None = None,
    as_of: str | datetime | None = None,
    explain: bool = False,
    layer: str | None = None,
    encoding: ForEachTable | None = None,
    sheet: ForEachTable | None = None,
    trajectory: bool = False,
) -> PredictOutcome:
    """Give one row of `predictions` for each case of a table of documents. Only counts reach the tracking store.

    They are written to `output`. If the documents are a file, that is by default predictions.csv.
    `cases` is a table with each case's start, if the documents lack it. `explain` adds the phrases
    that drove each prediction, and `layer` chooses an encoder's layer. `encoding` and `sheet` are as in a config.
    With `trajectory`, a model of many moments gives a row for each case and moment.
    """
    with in_a_run("predict", registered_name(model)) as run:
        tables = RequestTables.of(documents, cases, encoding, sheet)
        target = _target(output, tables)
        fetched = fetch_input(run, model)
        spec = fetched.predictor.spec
        if (explain and spec.kind not in ("early", "teacher")) or (layer and spec.kind != "encoder"):
            raise ConfigError(
                f"explain is for a study's models and layer for encoders. This model's kind is '{spec.kind}'."
            )

        (table, listing), options = tables.open(spec), {"explain": explain, "layer": layer, "trajectory": trajectory}
        batches = fetched.predictor.predict(table, str(as_of) if as_of else None, listing, **options)
        kept, size, count, unanswered, unfinished = [], 0.0, 0, 0, 0
        with terminal.progress("Scoring"):
            for batch in _written(batches, target) if target else batches:
                size, count = size + batch.estimated_size(), count + len(batch)
                unanswered += batch["reason"].count()
                if "window_open" in batch.columns:
                    unfinished += len(batch.filter("window_open", pl.col("reason").is_null()))
                kept.append(batch)
                if target and size > MOST_KEPT_BYTES:
                    kept.clear()
        run.log(metrics={"cases/scored": count - unanswered, "cases/unanswered": unanswered})
        counted = f"{count:,} {'rows' if trajectory else 'cases'}"
        terminal.say(
            (f"Wrote {counted} to {target}." if target else f"Scored {counted}.")
            + (f" {unanswered:,} have no answer; see `reason`." if unanswered else "")
            + (f" Answers may still change for {unfinished:,}; see `window_open`." if unfinished else "")
        )
        outcome = PredictOutcome(
            run_id=run.id, model_uri=fetched.uri, output=target and str(target), cases=count, unanswered=unanswered
        )
        if kept:
            answers = pl.concat(kept)
            outcome.with_frames(predictions=answers.with_columns(tables.as_given(spec, answers["case_id"])))
        return outcome


def _target(output: str | PathLike[str] | None, tables: RequestTables) -> Path | None:
    if not isinstance(output, str | PathLike | None):
        raise ConfigError("output must be a path. Give a table of cases by its name, as in cases=stays.")
    if not (output or isinstance(tables.documents, Path)):
        return None
    target = Path(output or "predictions.csv").resolve()
    is_input = any(source in (target, *target.parents) or target.match(str(source)) for source in tables.paths)
    if target.suffix.lower() not in _FORMATS or is_input or not target.parent.is_dir() or target.is_dir():
        raise ConfigError(
            f"output: {target} must end in {', '.join(_FORMATS)}, lie in a folder that exists, "
            "and not be among the inputs."
        )
    return target


def _written(batches: Iterable[pl.DataFrame], target: Path) -> Iterator[pl.DataFrame]:
    """Passes each batch on. The file appears after the last."""
    guarded, parquet = 0, None
    with ExitStack() as stack:
        file = stack.enter_context(stack.enter_context(cache.replacing(target)).open("wb"))
        for number, batch in enumerate(batches):
            if target.suffix.lower() == ".csv":
                guarded += write_csv(batch, file, header=not number)
            elif target.suffix.lower() == ".jsonl":
                batch.write_ndjson(file)
            else:
                parquet = parquet or stack.enter_context(pq.ParquetWriter(file, batch.to_arrow().schema))
                parquet.write_table(batch.to_arrow())
            yield batch
    if guarded:
        terminal.warn(
            f"{guarded:,} cells start with an added apostrophe, since a spreadsheet would run them. "
            "For the exact values, write .parquet or .jsonl."
        )
