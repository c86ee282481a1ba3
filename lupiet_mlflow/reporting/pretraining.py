"""A pretraining's record and report."""

from typing import Literal

import numpy as np
import polars as pl

from lupiet_mlflow.evaluation.evidence import CodeEvidence
from lupiet_mlflow.evaluation.intervals import Interval
from lupiet_mlflow.evaluation.metrics import ranking
from lupiet_mlflow.reporting import figures
from lupiet_mlflow.reporting.cohort_tables import cohort_tables
from lupiet_mlflow.reporting.page import Page, Section
from lupiet_mlflow.reporting.record import Record, SearchRecord
from lupiet_mlflow.reporting.results import NAMES
from lupiet_mlflow.reporting.search_section import search_section
from lupiet_mlflow.reporting.tables import TextTable
from lupiet_mlflow.settings import Settings

COMMONEST = 20


class CodeRecord(Settings):
    code: str
    cases: int
    auroc: float | None
    """On validation, if any case there has the code."""
    aupr: float | None


class PretrainingRecord(Record):
    kind: Literal["pretrain"] = "pretrain"
    uri: str = ""
    """From format 4 on."""
    model: str
    unit: str
    cases: dict[str, int]
    auroc: Interval
    epochs: tuple[dict[str, float], ...]
    best_epoch: int
    refit: bool
    codes: tuple[CodeRecord, ...]
    searches: tuple[SearchRecord, ...]


def code_records(evidence: CodeEvidence, counts: np.ndarray) -> list[CodeRecord]:
    records = []
    for k in np.argsort(-counts, kind="stable"):
        scores = ranking(evidence.truth[:, [k]], evidence.probabilities[:, [k]])
        known = {name: value if np.isfinite(value) else None for name, value in scores.items()}
        records.append(CodeRecord(code=evidence.codes[k], cases=int(counts[k]), **known))
    return records


def pretraining_frame(record: PretrainingRecord) -> pl.DataFrame:
    return pl.DataFrame([code.model_dump() for code in record.codes], infer_schema_length=None)


def pretraining_table(record: PretrainingRecord) -> TextTable:
    best = record.epochs[record.best_epoch - 1]
    names = ("macro_f1", "auroc", "aupr")
    return TextTable(
        f"Predicting codes on validation: {record.name}",
        ["encoder", "input", "codes", "epochs", *(NAMES[name] for name in names)],
        [
            [
                record.model,
                record.unit,
                f"{len(record.codes):,}",
                str(record.best_epoch),
                *(f"{best[n]:.3f}" for n in names),
            ]
        ],
        labels=2,
        note="Means over the codes that validation has. These cases also chose the epoch.",
    )


def pretraining_page(record: PretrainingRecord) -> Page:
    learnt, cases = record.auroc.low > 0.5, record.cases
    scored = [(code, code.auroc, code.aupr) for code in record.codes if code.auroc is not None]
    history = {"Training loss": "loss", "Validation macro F1": "macro_f1", "Validation AUROC": "auroc"}
    commonest = [
        [code.code, f"{code.cases:,}", f"{auroc:.3f}", f"{aupr:.3f}"] for code, auroc, aupr in scored[:COMMONEST]
    ]
    left_out = {
        "by `exclude`": cases["excluded"],
        "as too long": cases["too_long"],
        "for having no code": cases["unlabelled"],
    }
    return Page(
        title=record.name,
        about=f"A {record.model.upper()} on {record.unit}. {cases['train']:,} training and {cases['validation']:,} "
        f"validation cases. Data digest {record.data_digest}.",
        summary=[
            f"{record.uri or 'models:/' + record.name} turns a chart into a vector of features.",
            f"It was registered as the challenger, and learnt by predicting {len(record.codes):,} codes.",
        ],
        verdict=f"The encoder predicts its {len(record.codes):,} codes "
        + ("better than chance." if learnt else "no detectably better than chance."),
        good_news=learnt,
        findings=[
            f"Mean validation AUROC is {record.auroc:.3f}, at epoch {record.best_epoch}."
            + (" The registered encoder was then trained again on all the cases." if record.refit else ""),
            "Whether its features help a phenotype is for `phenotype` to measure.",
            *(f"{count:,} cases were left out {why}." for why, count in left_out.items() if count),
        ],
        cautions=(
            ["The last epoch was the best: more of them may help."] if record.best_epoch == len(record.epochs) else []
        ),
        sections=[
            Section(
                "Training",
                [
                    pretraining_table(record),
                    *(figures.epochs(t, [e[n] for e in record.epochs], record.best_epoch) for t, n in history.items()),
                ],
            ),
            Section(
                "Each code",
                [
                    figures.by_frequency([code.cases for code, *_ in scored], [auroc for _, auroc, _ in scored]),
                    TextTable("The commonest codes", ["code", "cases", "AUROC", "AUPR"], commonest),
                ],
                "results.csv lists them all.",
            ),
            Section("The cohort", cohort_tables(record.profile)),
            search_section(record.searches),
        ],
    )
