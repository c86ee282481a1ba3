"""One model on star at 60 s, from the command to a stored model, against Ludwig.

Ludwig has its own requirements. Install it in another environment, and name its `ludwig` command
in LUDWIG.
"""

import json
import os

import polars as pl

from benchmarks.harness import corpus, has_corpora, lupiet, measured, scratch, show, write_config
from lupiet_mlflow import terminal

LUDWIG = {
    "input_features": [{"name": "text", "type": "text", "encoder": {"type": "parallel_cnn"}}],
    "output_features": [{"name": "label", "type": "binary"}],
    "preprocessing": {"split": {"type": "fixed", "column": "split"}},
}


def with_ludwig(folder, data):
    cases = pl.read_parquet(data["cases"])
    early = (
        pl.read_parquet(data["documents"])
        .join(cases, on="case_id")
        .filter(pl.col("time") < pl.col("start") + pl.duration(seconds=60))
    )
    side = pl.col("split").first().replace_strict({"train": 0, "validation": 1, "test": 2})
    early.sort("time").group_by("case_id").agg(pl.col("text").str.join(" "), pl.first("label"), side).write_csv(
        "star.csv"
    )
    (folder / "ludwig.json").write_text(json.dumps(LUDWIG))
    taken, memory, _ = measured(os.environ["LUDWIG"], "experiment", "--config", "ludwig.json", "--dataset", "star.csv")
    return (
        taken,
        memory,
        json.loads(next(folder.glob("results/*/test_statistics.json")).read_text())["label"]["roc_auc"],
    )


def main():
    if not has_corpora():
        return
    runs = {}
    for method in ("linear", "baseline"):
        with scratch():
            config = write_config(name="star", data=corpus("star"), window="60s", privileged="all", seeds=1, threads=1)
            taken, memory, outcome = lupiet("train", config, "--method", method)
            runs[f"ours, {method}"] = taken, memory, outcome["metrics"]["test/auroc"]
    if "LUDWIG" in os.environ:
        with scratch() as folder:
            runs["Ludwig, parallel_cnn"] = with_ludwig(folder, corpus("star"))
    else:
        terminal.warn("Ludwig is skipped: LUDWIG is not set.")
    rows = [[name, f"{taken:.0f}", f"{memory:.1f}", f"{auroc:.3f}"] for name, (taken, memory, auroc) in runs.items()]
    show("One model on star at 60 s", ["", "seconds", "peak GiB", "test AUROC"], rows)
