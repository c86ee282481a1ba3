"""`init`: look at a user's tables, and write a commented config to start from."""

import json
import os
import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import polars as pl

from lupiet_mlflow import terminal
from lupiet_mlflow.cohort.windows import parse_window
from lupiet_mlflow.documents.columns import Columns
from lupiet_mlflow.documents.guessing import Sample, guess_columns, guess_note_type
from lupiet_mlflow.errors import ConfigError
from lupiet_mlflow.files.frames import AnyTable, Frame, path_or_frame
from lupiet_mlflow.files.headers import fold
from lupiet_mlflow.settings import yaml_text
from lupiet_mlflow.workflows.config_files import PLACEHOLDER, ForEachTable, file_options
from lupiet_mlflow.workflows.outcomes import InitOutcome

_TABLES = ("documents", "cases")
_LENGTHS = ("10s", "30s", "60s", "5m", "30m", "2h", "6h", "12h", "24h", "3d", "7d", "30d", "90d", "365d")
_TEMPLATE = """\
# Guessed from the tables. Check each line, then run: lupiet prepare {config}
name: {name}

data:
{files}
  columns:  # our name: yours
{columns}
  # features: [age, sex]  # columns that are known at the start of a case
  # splits: {{test: 0.3}}  # with a few hundred labels, keep more than the usual tenth for the test
  # exclude: {{{note_type}: [Discharge summary]}}  # leave out note types that give the outcome away
  # date_order: dmy  # or mdy, if dates such as 01/02/2024 could be either way round

window: {window}  # what the deployed model sees: 60s, 24h, 3d, "2 docs", "3/10"
privileged: {privileged}  # what teachers see; `all` is the whole timeline

# methods: [linear, lupiet_plus]  # quick, and suited to few labels; without it, the paper's networks are trained too
# alert: {{sensitivity: 0.8}}  # or {{rate: 0.1}}
"""


def init(
    files: Sequence[AnyTable],
    output: str | PathLike[str] = "study.yaml",
    encoding: ForEachTable | None = None,
    sheet: ForEachTable | None = None,
) -> InitOutcome:
    """Write a config for a table of documents and, optionally, one of cases, in either order.

    `encoding` and `sheet` are as in a config. If they have a value for each table, give the documents first.
    """
    target = Path(output).resolve()
    if target.exists() or not target.parent.is_dir():
        problem = "exists already" if target.exists() else "lies in no folder that exists"
        raise ConfigError(f"output: {target} {problem}. Choose another with --output.")
    if not 1 <= len(files) <= 2:
        raise ConfigError(f"Give a table of documents, and perhaps one of cases. {len(files)} files were given.")
    options = file_options(encoding, sheet)
    samples = [Sample.of(path_or_frame(file, key), options, key) for file, key in zip(files, _TABLES, strict=False)]
    if coded := [sample.path.name for sample in samples if {"system", "code"} <= set(map(fold, sample.header))]:
        raise ConfigError(f"{coded[0]} is a table of codes, and init is for studies. See the tutorial.")
    documents, *rest = sorted(samples, key=lambda sample: -max(map(sample.words, sample.header), default=0))
    candidates = guess_columns(documents, rest[0] if rest else None)
    columns = {role: names[0] for role, names in candidates.items() if len(names) == 1}

    needed = ["case_id", "text", "label", *candidates, *([] if "order" in candidates else ["time"])]
    missing = [role for role in dict.fromkeys(needed) if role not in columns]
    lines = []
    for role, field in Columns.model_fields.items():
        if role in columns:
            lines.append(f"    {role}: {yaml_text(columns[role])}  # {field.description}")
        elif role in missing:
            choices = f" Choose among: {', '.join(map(yaml_text, candidates[role]))}" if role in candidates else ""
            lines.append(f"    {role}: {PLACEHOLDER}  # {field.description}{choices}")
    worthwhile = ("group", "start", "available_time", "end_time", "outcome_time") if "time" in needed else ("group",)
    for role in (role for role in worthwhile if role not in needed):
        lines.append(f"    # {role}: your_column  # {Columns.model_fields[role].description}")
    window, privileged = _windows(documents, columns)
    paths = zip(_TABLES, (documents, *rest), strict=False)
    keys = [f"{key}: {_place(sample, key, target.parent)}" for key, sample in paths]
    for option in sorted(options.model_fields_set):
        own = {key: options.of(option, sample.key) for key, sample in zip(_TABLES, (documents, *rest), strict=False)}
        keys.append(f"{option}: {json.dumps({key: value for key, value in own.items() if value}, ensure_ascii=False)}")
    text = _TEMPLATE.format(
        config=yaml_text(target.name),
        name=re.sub(r"\W+", "-", f"early {columns.get('label', 'prediction')}").strip("-").lower()[:100],
        files="\n".join(f"  {key}" for key in keys),
        columns="\n".join(lines),
        note_type=yaml_text(guess_note_type(documents) or "category"),
        window=window,
        privileged=privileged,
    )
    target.write_text(text, encoding="utf-8")
    terminal.say(f"{text}\nWrote {target}." + (f" Fill in: {', '.join(missing)}." if missing else ""))
    return InitOutcome(config=str(target), columns=columns)


def _place(sample: Sample, key: str, folder: Path) -> str:
    if isinstance(sample.path, Frame):
        return f'{PLACEHOLDER}  # or, in Python: set={{"data.{key}": frame}}'
    return yaml_text(os.path.relpath(sample.path, folder))


def _windows(documents: Sample, columns: dict[str, str]) -> tuple[str, str]:
    """About a fifth of the median timeline, and all of it."""
    times = documents.times.get(columns.get("time", ""))
    if times is None or "case_id" not in columns:
        return "2 docs", "all"
    frame = pl.DataFrame({"case": documents.rows.text(columns["case_id"]), "time": times})
    spans = frame.group_by("case").agg(span=(pl.max("time") - pl.min("time")).dt.total_seconds())
    fifth = max(1.0, spans.select(pl.median("span")).item() / 5)
    return min(
        _LENGTHS, key=lambda length: max(parse_window(length).size / fifth, fifth / parse_window(length).size)
    ), "all"
