"""One model on star at 60 s, from the command to a stored model, against Ludwig and cnlp-transformers.

Each peer has its own requirements. Install it in another environment, and name its command in
LUDWIG or CNLPT.
"""

import json
import os
import shlex

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from benchmarks.harness import corpus, has_corpora, lupiet, measured, scratch, show, write_config
from lupiet_mlflow import terminal

LUDWIG = {
    "input_features": [{"name": "text", "type": "text", "encoder": {"type": "parallel_cnn"}}],
    "output_features": [{"name": "label", "type": "binary"}],
    "preprocessing": {"split": {"type": "fixed", "column": "split"}},
}
# The best on validation of five settings, and nearly the quickest.
CNLPT = """train --model_type cnn --tokenizer FacebookAI/roberta-base --max_seq_length 64 --learning_rate 0.005
    --num_train_epochs 3 --per_device_train_batch_size 32 --per_device_eval_batch_size 128
    --data_dir data --output_dir results --do_train --do_predict"""


def early_text():
    data = corpus("star")
    return (
        pl.read_parquet(data["documents"])
        .join(pl.read_parquet(data["cases"]), on="case_id")
        .filter(pl.col("time") < pl.col("start") + pl.duration(seconds=60))
        .sort("time", maintain_order=True)
        .group_by("case_id", maintain_order=True)
        .agg(pl.col("text").str.join(" "), pl.first("label", "split"))
    )


def with_ludwig(command, folder):
    sides = pl.col("split").replace_strict({"train": 0, "validation": 1, "test": 2})
    early_text().with_columns(sides).write_csv("star.csv")
    (folder / "ludwig.json").write_text(json.dumps(LUDWIG))
    taken, memory, _ = measured(command, "experiment", "--config", "ludwig.json", "--dataset", "star.csv")
    scores = json.loads(next(folder.glob("results/*/test_statistics.json")).read_text())
    return taken, memory, scores["label"]["roc_auc"]


def with_cnlpt(command, folder):
    (folder / "data").mkdir()
    splits = early_text().partition_by("split", as_dict=True)
    for (split,), cases in splits.items():
        cases.select("text", outcome=pl.format("class_{}", "label")).write_csv(f"data/{split}.csv")
    taken, memory, _ = measured(command, *shlex.split(CNLPT))
    found = json.loads((folder / "results/predictions.json").read_text())
    logits = np.array(found["raw"]["predictions"][0])
    return taken, memory, roc_auc_score(splits["test",]["label"], logits[:, 1] - logits[:, 0])


def main():
    if not has_corpora():
        return
    runs = {}
    for model in ("linear", "hybrid", "multirescnn"):
        with scratch():
            settings = {"window": "60s", "privileged": "all", "methods": "baseline", "model": {"type": model}}
            config = write_config(name="star", data=corpus("star"), seeds=1, **settings)
            taken, memory, outcome = lupiet("train", config)
            runs[f"ours, {model}"] = taken, memory, outcome["metrics"]["test/auroc"]
    for name, variable, run in (("Ludwig", "LUDWIG", with_ludwig), ("cnlp-transformers", "CNLPT", with_cnlpt)):
        if variable not in os.environ:
            terminal.warn(f"{name} is skipped: {variable} is not set.")
            continue
        with scratch() as folder:
            runs[name] = run(os.environ[variable], folder)
    rows = [[name, f"{taken:.1f}", f"{memory:.1f}", f"{auroc:.3f}"] for name, (taken, memory, auroc) in runs.items()]
    show("One model on star at 60 s", ["", "seconds", "peak GiB", "test AUROC"], rows)
