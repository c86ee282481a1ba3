"""`lupiet_plus` where later text should help least, and on text unlike any that it was developed on."""

from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.draws import chosen, drawn, paired_gain, references, score, students
from benchmarks.harness import corpus, has_corpora, plan_of, scratch, show
from benchmarks.plus import DRAWS, LABELLED, interval
from lupiet_mlflow.training.cross_fitting import CrossFitted
from lupiet_mlflow.training.resources import Resources

CORPORA = {"star": "60s", "sgd": "2 docs", "mts_dialog": "2 docs"}
FEW = 200
PHENOTYPES = {"malignancy": "^c", "infection": "^[ab]", "kidney disease": r"^n([01]|2[5-9])"}


def rewritten(name, condition):
    """The corpus with its later documents' text shuffled among all cases, or followed by the label."""
    data = corpus(name)
    cases = pl.read_parquet(data["cases"])
    documents = pl.read_parquet(data["documents"]).join(cases, on="case_id", maintain_order="left")
    later = pl.col("time") >= pl.col("start") + pl.duration(seconds=60) if name == "star" else pl.col("turn") >= 2
    stated = pl.concat_str("text", pl.format("outcome{}", pl.col("label").rank("dense")), separator=" ")
    text = pl.col("text").shuffle(seed=0) if condition == "later text is noise" else stated
    place, path = "time" if name == "star" else "turn", Path(f"{name} {condition}.parquet").absolute()
    documents.select("case_id", place, text=pl.when(later).then(text).otherwise("text")).write_parquet(path)
    return data | {"documents": str(path)}


def case_reports(phenotype):
    """CodiEsp's coded reports, a sentence to a document. The label is whether a report has such a code."""
    folder, path = Path(corpus("codiesp")["documents"]).parent, Path(f"{phenotype}.parquet").absolute()
    codes = pl.read_parquet(folder / "codes.parquet").filter(system="icd10cm")
    positive = codes.filter(pl.col("code").str.contains(PHENOTYPES[phenotype]))["case_id"].to_list()
    side = pl.int_range(pl.len()).shuffle(seed=0).cut([299, 399], labels=["train", "validation", "test"])
    reports = pl.read_parquet(folder / "documents.parquet").with_columns(
        pl.col("text").str.split(". "), label=pl.col("case_id").is_in(positive), split=side.cast(pl.String)
    )
    reports.explode("text").with_row_index("order").write_parquet(path)
    return {"documents": str(path)}


def compared(plans, executor, **changes):
    """For each plan, the student and the reference that validation chooses."""
    groups = [(students(plan, **changes)[0], references(plan)) for plan in plans]
    executor.submit(job for pair in groups for jobs in pair for job in jobs)
    return [[chosen(jobs, executor) for jobs in pair] for pair in groups]


def planned(data, window):
    return plan_of(data=data, window=window, privileged="all", metric="auroc", training={"patience": 3})


def main():
    if not has_corpora():
        return
    with scratch(), Resources().executor(small=False, several=True) as executor:
        rows = []
        for condition in ("whole training set", "later text is noise", "later text states the label"):
            plans = [
                planned(corpus(name), window)
                if condition == "whole training set"
                else drawn(planned(rewritten(name, condition), window), 0, LABELLED)
                for name, window in CORPORA.items()
            ]
            rows.append([condition, *(f"{paired_gain(*pair):+.3f}" for pair in compared(plans, executor))])
        show("Gain in test AUROC, with its paired 95% interval over patients", ["", *CORPORA], rows)

        tasks = {name: planned(corpus(name), window) for name, window in CORPORA.items()}
        tasks |= {f"codiesp, {name}": planned(case_reports(name), "4 docs") for name in PHENOTYPES}
        rows = []
        for name, plan in tasks.items():
            plans, cells = [drawn(plan, draw, FEW) for draw in range(DRAWS)], []
            for changes in ({}, {"alpha": CrossFitted().alpha}):
                pairs = compared(plans, executor, **changes)
                ours, other = np.array([[score(job, "test") for job in pair] for pair in pairs]).T
                cells.append(interval(ours - other))
            rows.append([name, f"{other.mean():.3f}", *cells])
        header = ["", "reference AUROC", "gain", "alpha not scaled"]
        show(f"{FEW} labels: mean ± 95% interval over {DRAWS} draws", header, rows)
