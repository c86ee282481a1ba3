"""Scoring a saved model of any kind on prepared data, as `evaluate` and `promote` do."""

import json

import numpy as np
import polars as pl

from lupiet_mlflow import terminal
from lupiet_mlflow.data.code_targets import has_codes
from lupiet_mlflow.data.columns import LABEL_PREFIX
from lupiet_mlflow.data.filters import Filters
from lupiet_mlflow.data.labels import numbered_as
from lupiet_mlflow.data.prepared import PreparedData
from lupiet_mlflow.data.source import Source
from lupiet_mlflow.data.sources.tables import TableSource
from lupiet_mlflow.errors import ConfigError, DataError, ModelError
from lupiet_mlflow.evaluation.evidence import ClassEvidence, CodeEvidence, Evidence, LabelEvidence
from lupiet_mlflow.evaluation.metrics import decide
from lupiet_mlflow.inference.classifier import Classifier
from lupiet_mlflow.inference.encoder import Encoder
from lupiet_mlflow.inference.fingerprints import unrecognisable
from lupiet_mlflow.inference.phenotyper import Phenotyper
from lupiet_mlflow.inference.predictor import Predictor
from lupiet_mlflow.tracking.fetching import FetchedModel

_GUARDS = {
    "available_time": ("reads a document only from its", "documents can be read at once"),
    "start": ("counts its window from a case's", "cases start at their first document"),
}


def evidence_on(model: Predictor, data: PreparedData, wanted: np.ndarray) -> Evidence:
    """`wanted` has a flag for each case. One with nothing in the model's window is not scored."""
    rows = np.flatnonzero(wanted & (data.counts(model.spec.window) > 0))
    if not len(rows):
        raise DataError(
            "No labelled case is left to score: the model was trained on all their patients. Give other data."
        )
    cases, batches = data.cases[rows], model.cases_of(data, pl.Series(wanted))
    people = cases["person"].to_numpy()

    if isinstance(model, Encoder):
        probabilities = np.vstack([model.features(batch, "codes") for batch in batches])
        truth = has_codes(cases["codes"], model.spec.codes, collapsed=model.spec.collapsed)
        if not truth.any():
            raise DataError("No case to score has any of the encoder's codes. Check their systems.")
        return CodeEvidence(rows, people, truth, probabilities, model.spec.codes)

    if isinstance(model, Phenotyper):
        specs = model.spec.labels
        labels = [_numbered(cases, LABEL_PREFIX + label.name, label.classes, closed=True) for label in specs]
        found = [np.vstack(parts) for parts in zip(*map(model.probabilities, batches), strict=True)]
        most = max(len(label.classes) for label in specs)
        scores = np.array([np.pad(p, ((0, 0), (0, most - p.shape[1]))) for p in found])
        predicted = np.array([decide(p, label.threshold) for p, label in zip(found, specs, strict=True)])
        classes = {label.name: label.classes for label in specs}
        return LabelEvidence(rows, people, np.array(labels), scores[:, None], predicted[:, None], dict(classes))

    assert isinstance(model, Classifier)
    spec = model.spec
    numbers = _numbered(cases, "label", spec.classes, closed=len(spec.classes) == 2)
    return ClassEvidence(
        rows, people, numbers, np.vstack([*map(model.probabilities, batches)]), spec.threshold, spec.classes
    )


def refuse_unguarded(model: FetchedModel, source: Source, data: PreparedData, *, exactly: bool = False) -> None:
    """Data that lets in documents which the model never reads in service would flatter it.

    Another site has its own note types and columns, so unless `exactly`, any stated choice passes.
    """
    ours, theirs = model.predictor.spec.layout, data.manifest.layout
    stated = (
        theirs.filters.names or not isinstance(source, Filters) or source.model_fields_set & set(Filters.model_fields)
    )
    if ours.filters.meaning != theirs.filters.meaning and (exactly or not stated):
        filters = json.dumps(ours.filters.model_dump(), ensure_ascii=False)
        raise ConfigError(
            f"{model.uri} filters documents by {filters}, and this config does not. Give data the same filters"
            + ("." if exactly else ", or `exclude: {}` if it has no such documents.")
        )
    given = {*theirs.columns, *(["start"] if theirs.lead or theirs.elapsed else [])}
    for role, (use, without) in _GUARDS.items():
        waived = not isinstance(source, TableSource) or role in source.columns.model_fields_set
        if role in ours.columns.keys() - given and (exactly or not waived):
            raise ConfigError(
                f"{model.uri} {use} '{ours.columns[role]}', and this config names no such column. "
                f"Name it under data.columns.{role}" + ("." if exactly else f", or set that to null if {without}.")
            )


def warn_of_short_cases(data: PreparedData, wanted: np.ndarray) -> None:
    if short := int(np.sum(wanted & unrecognisable(data))):
        terminal.warn(f"{short:,} cases have too little text to tell whether a model was trained on their patients.")


def _numbered(cases: pl.DataFrame, column: str, known: tuple[str, ...], *, closed: bool) -> np.ndarray:
    """Labels in the model's numbering. Unless `closed`, a few may be of classes that it lacks."""
    name = column.removeprefix(LABEL_PREFIX)
    if column not in cases.columns:
        raise DataError(f"The model predicts '{name}', which the data lacks. Add it to data.labels.")
    numbers, classes = numbered_as(cases[column], known)
    if np.mean(numbers >= len(known)) > (0 if closed else 0.5):
        raise ModelError(
            f"The data has other classes than the model. The model's for '{name}' are {', '.join(known[:6])}, "
            f"and the data has {len(classes) - len(known):,} others. Use the same label."
        )
    return numbers
