"""A phenotype comparison's record and report, laid out as Tables 1 to 3 of Dligach et al."""

from collections.abc import Collection, Mapping
from typing import Literal

import numpy as np
import polars as pl

from lupiet_mlflow.evaluation.evidence import LabelEvidence
from lupiet_mlflow.evaluation.intervals import Interval
from lupiet_mlflow.methods.phenotyping import FeatureSet
from lupiet_mlflow.reporting.appraisal_text import compared
from lupiet_mlflow.reporting.cohort_tables import cohort_tables
from lupiet_mlflow.reporting.colours import BLUE
from lupiet_mlflow.reporting.dots import Dot, Dots
from lupiet_mlflow.reporting.page import Page, Section
from lupiet_mlflow.reporting.record import Record
from lupiet_mlflow.reporting.results import NAMES
from lupiet_mlflow.reporting.tables import TextTable
from lupiet_mlflow.settings import Settings

SCORES = ("macro_precision", "macro_recall", "macro_f1", "auroc")
FEW_CHARTS = 20

_WHICH_TO_REPORT = " Report these figures, and not the table's: they allow for the choice among its rows."


class FeatureRecord(Settings):
    name: str
    features: str
    encoder: str | None
    layer: str
    metrics: dict[str, float]
    """Means over the labels."""
    labels: dict[str, dict[str, float]]
    gain: Interval | None
    """Over the bag."""


class PhenotypeRecord(Record):
    kind: Literal["phenotype"] = "phenotype"
    uri: str = ""
    """From format 4 on."""
    bag: str
    folds: int
    """0 if the data has a test split."""
    repeats: int
    classes: dict[str, dict[str, int]]
    scored_cases: int
    arms: tuple[FeatureRecord, ...]
    winner: str
    score: Interval
    """Of choosing a feature set on validation, with that choice made again inside each outer fold."""
    gain: Interval


def feature_records(
    evidence: Mapping[FeatureSet, LabelEvidence], validation: Mapping[FeatureSet, dict[str, float]], metric: str
) -> list[FeatureRecord]:
    """The bag comes first in `evidence`."""
    resampled = [found.resampled(metric) for found in evidence.values()]
    records = []
    for (features, found), own in zip(evidence.items(), resampled, strict=True):
        gain = own.gain_over(resampled[0], metric).interval(len(evidence) - 1) if features.encoder else None
        metrics = {f"test/{name}": found.value(name) for name in SCORES}
        metrics |= {f"test/pooled_{name}": value for name, value in found.pooled().items()}
        metrics |= {f"validation/{name}": value for name, value in validation.get(features, {}).items()}
        labels = {label: {s: found.of_label(n, s) for s in SCORES} for n, label in enumerate(found.classes)}
        records.append(
            FeatureRecord(
                name=features.name,
                features=features.features,
                encoder=features.encoder,
                layer=features.layer or ("all" if features.encoder else "none"),
                metrics=_finite(metrics | (gain.named(f"test/{metric}_gain") if gain else {})),
                labels={label: _finite(scores) for label, scores in labels.items()},
                gain=gain,
            )
        )
    return records


def phenotype_frame(record: PhenotypeRecord) -> pl.DataFrame:
    rows = []
    for arm in record.arms:
        described = {"arm": arm.name, "features": arm.features, "encoder": arm.encoder, "layer": arm.layer}
        rows.append(described | {"label": "(mean)"} | arm.metrics)
        rows += [
            described | {"label": label} | {f"test/{n}": v for n, v in s.items()} for label, s in arm.labels.items()
        ]
    return pl.DataFrame(rows, infer_schema_length=None)


def phenotype_tables(record: PhenotypeRecord) -> list[TextTable]:
    """The means over labels, and each label's score on the metric that chooses."""
    return [_means(record, with_gains=True), _per_label(record, record.metric)]


def _means(record: PhenotypeRecord, *, with_gains: bool) -> TextTable:
    rows = [
        [
            arm.name + (" *" if arm.name == record.winner else ""),
            *(_figure(arm.metrics, f"test/{name}") for name in SCORES),
            *([f"{arm.gain:+.3f}" if arm.gain else ""] if with_gains else []),
        ]
        for arm in record.arms
    ]
    return TextTable(
        f"Results of {record.name}, averaged over {len(record.classes)} labels",
        [
            "SVM input",
            *(NAMES[name] for name in SCORES),
            *([f"{NAMES[record.metric]} gain over the bag"] if with_gains else []),
        ],
        rows,
        bold=[n for n, arm in enumerate(record.arms) if arm.name == record.winner],
        note=f"{_scored_on(record)} * won on validation."
        + (" The 95% intervals hold for all the rows together." if with_gains else ""),
    )


def phenotype_page(record: PhenotypeRecord) -> Page:
    winner = next(arm for arm in record.arms if arm.name == record.winner)
    helped, metric = record.gain.low > 0, NAMES[record.metric]
    gains = {arm.name: arm.gain for arm in record.arms if arm.gain}
    dots = [Dot.of(name, gain, "+z.3f", BLUE, bold=name == record.winner) for name, gain in gains.items()]
    opening = "The encoder helped. " if helped else "No detectable gain over the bag. " if gains else ""
    rare = [name for name, counts in record.classes.items() if min(counts.values()) < FEW_CHARTS]
    pooled = [[arm.name, *(_figure(arm.metrics, f"test/pooled_{name}") for name in SCORES[:3])] for arm in record.arms]
    counts = [[name, ", ".join(f"{c}: {n:,}" for c, n in classes.items())] for name, classes in record.classes.items()]
    return Page(
        title=record.name,
        about=f"{len(record.classes)} labels. The bag is of {record.bag}. {_scored_on(record)} "
        f"Data digest {record.data_digest}.",
        summary=[
            f"{record.uri or 'models:/' + record.name} finds {_listed(record.classes)} in whole charts.",
            f"It was registered as the challenger. It is a linear SVM for each label, and reads: {winner.name}. "
            f"The mean test {metric} is {record.score:.3f}.",
        ],
        verdict=f"{opening}The best classifier on validation reads: {winner.name}.",
        good_news=helped,
        findings=[
            f"In mean test {metric}, it is {compared(record.gain, 'the bag')}."
            + (_WHICH_TO_REPORT if record.folds else "")
        ]
        if gains
        else [],
        cautions=(
            [f"A class has fewer than {FEW_CHARTS} charts, too few to tell much, in: {', '.join(rare)}."]
            if rare
            else []
        ),
        sections=[
            Section(
                "Gains over the bag",
                [Dots(f"Gain in mean test {metric}", dots, from_zero=True)] if dots else [],
                "The intervals are paired and resample patients. They leave out the variation of training itself.",
            ),
            Section(
                "Every feature set",
                [
                    _means(record, with_gains=False),
                    TextTable("All labels' judgements pooled", ["SVM input", *(NAMES[n] for n in SCORES[:3])], pooled),
                ],
            ),
            Section("Each label", [_of_label(record, label) for label in record.classes]),
            Section(
                "The cohort",
                [
                    *cohort_tables(record.profile),
                    TextTable("Labels", ["label", "charts of each class"], counts, labels=2),
                ],
            ),
        ],
    )


def _per_label(record: PhenotypeRecord, score: str) -> TextTable:
    rows = [[arm.name, *(_figure(arm.labels[label], score) for label in record.classes)] for arm in record.arms]
    return TextTable(f"Test {NAMES[score]} of each label", ["SVM input", *record.classes], rows)


def _of_label(record: PhenotypeRecord, label: str) -> TextTable:
    rows = [[arm.name, *(_figure(arm.labels[label], name) for name in SCORES)] for arm in record.arms]
    bold = [number for number, arm in enumerate(record.arms) if arm.name == record.winner]
    return TextTable(label, ["SVM input", *(NAMES[name] for name in SCORES)], rows, bold=bold)


def _listed(labels: Collection[str]) -> str:
    return ", ".join(f"“{label}”" for label in labels) if len(labels) <= 5 else f"{len(labels)} phenotypes"


def _scored_on(record: PhenotypeRecord) -> str:
    if record.folds:
        return f"{record.scored_cases:,} charts, in {record.repeats} repeats of nested {record.folds}-fold CV."
    return f"{record.scored_cases:,} test charts."


def _figure(scores: Mapping[str, float], name: str) -> str:
    return f"{scores[name]:.3f}" if name in scores else "undefined"


def _finite(scores: Mapping[str, float]) -> dict[str, float]:
    return {name: value for name, value in scores.items() if np.isfinite(value)}
