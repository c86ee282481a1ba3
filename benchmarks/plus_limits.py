"""The linear student of `lupiet_plus` against the linear model, where later text should help least."""

import polars as pl
from scipy.special import softmax

from benchmarks.harness import corpus, has_corpora, plan_of, scratch, show
from benchmarks.plus import drawn, plus
from lupiet_mlflow.evaluation.evidence import ClassEvidence
from lupiet_mlflow.methods import METHODS
from lupiet_mlflow.training.resources import Resources
from lupiet_mlflow.training.result import Result

CORPORA = {"star": "60s", "sgd": "2 docs", "mts_dialog": "2 docs"}


def rewritten(name, condition, folder):
    """The corpus with its later documents' text shuffled among all cases, or followed by the label."""
    data = corpus(name)
    if condition == "whole training set":
        return data
    documents = pl.read_parquet(data["documents"]).join(
        pl.read_parquet(data["cases"]), on="case_id", maintain_order="left"
    )
    later = pl.col("time") >= pl.col("start") + pl.duration(seconds=60) if name == "star" else pl.col("turn") >= 2
    stated = pl.concat_str("text", pl.format("outcome{}", pl.col("label").rank("dense")), separator=" ")
    text = pl.col("text").shuffle(seed=0) if condition == "later text is noise" else stated
    place = "time" if name == "star" else "turn"
    documents.select("case_id", place, text=pl.when(later).then(text).otherwise("text")).write_parquet(
        folder / "documents.parquet"
    )
    return data | {"documents": str(folder / "documents.parquet")}


def resampled(job):
    task, rows = job.task, job.task.rows["test"]
    probabilities = softmax(Result(job).logits(rows).astype(float), axis=1)
    return ClassEvidence(rows, task.people[rows], task.labels[rows], probabilities, 0.5, ()).resampled("auroc")


def main():
    if not has_corpora():
        return
    rows = []
    with scratch() as folder, Resources().executor(small=False, several=True) as executor:
        for condition in ("whole training set", "later text is noise", "later text states the label"):
            rows.append([condition])
            for name, window in CORPORA.items():
                plan = plan_of(data=rewritten(name, condition, folder), window=window, privileged="all", metric="auroc")
                plan = plan if condition == "whole training set" else drawn(plan, 0)
                executor.submit(jobs := [plus(plan)[2], METHODS["linear"](plan)[0].job])
                student, reference = (resampled(job) for job in jobs if list(executor.follow(job)))
                rows[-1].append(f"{student.gain_over(reference, 'auroc').interval():+.3f}")
    show("Gain in test AUROC, with its paired 95% interval", ["", *CORPORA], rows)
