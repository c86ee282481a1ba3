"""`lupiet_plus` where it should gain least: when later text is noise or states the label, and under macro F1."""

from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.draws import TASKS, config_of, corpus_file, drawn_cases, score_on_test, study_without_a_store
from benchmarks.harness import has_corpora, scratch, show

LABELS, DRAWS = 1000, 2
IN_TURNS = ("VAERS serious", "SGD", "MTS-Dialog")
MANY_CLASSES = ("MTS-Dialog", "STAR scenario", "SGD next domain", "STAR task")


def rewritten(task, condition):
    """The documents, with those after the first two shuffled among all cases, or followed by the label."""
    corpus, label, _ = TASKS[task]
    cases = pl.read_parquet(corpus_file(corpus, "cases"))
    documents = pl.read_parquet(corpus_file(corpus, "documents")).join(cases, on="case_id", maintain_order="left")
    is_later = pl.col("turn") >= 2
    stated = pl.format("{} outcome{}", "text", pl.col(label).rank("dense"))
    text = pl.col("text").shuffle(seed=0).over(is_later) if condition == "noise" else stated
    path = Path("documents.parquet").absolute()
    documents.select("case_id", "turn", text=pl.when(is_later).then(text).otherwise("text")).write_parquet(path)
    return {"documents": str(path)}


def row(name, task, **settings):
    scores = []
    for draw in range(DRAWS):
        config = config_of(task, drawn_cases(task, LABELS, draw), methods=["linear", "lupiet_plus"], **settings)
        arms, winner = study_without_a_store(config)
        scores.append([score_on_test(arms[arm]) for arm in ("linear", "lupiet_plus_control", "lupiet_plus", winner)])
    return [name, *(f"{score:.3f}" for score in np.mean(scores, axis=0))]


def main():
    if not has_corpora():
        return
    with scratch():
        rows = [
            row(f"{task}: later text is {condition}", task, data=rewritten(task, condition))
            for condition in ("noise", "the label")
            for task in IN_TURNS
        ]
        rows += [row(f"{task}: macro F1", task, metric="macro_f1") for task in MANY_CLASSES]
    header = ["", "linear", "control", "lupiet_plus", "registered"]
    show(f"Test AUROC or macro F1 with {LABELS:,} labels: means of {DRAWS} draws", header, rows)
