"""What each interface costs, on short synthetic cases and on long ones, at two sizes."""

import sys
import time
from functools import partial

import mlflow
import numpy as np
import polars as pl

import lupiet_mlflow
from benchmarks.harness import ROOT, lupiet, measured, scratch, seconds, show, write_config, zipf

# Cases, words in each of a case's five documents, and classes.
INPUTS = {
    "600 short cases": (600, 10, 2),
    "6,000 short cases": (6000, 10, 2),
    "6,000 in 570 classes": (6000, 10, 570),
    "120 of 25,000 words": (120, 5000, 2),
}


def write_inputs(cases, words, classes):
    rng = np.random.default_rng(2)
    texts = [" ".join(f"w{i}" for i in row) for row in zipf(rng, 20_000, 5 * cases * words).reshape(-1, words)]
    case = np.arange(5 * cases) // 5
    pl.DataFrame({"case_id": case, "order": np.arange(5 * cases), "text": texts, "label": case % classes}).write_csv(
        "notes.csv"
    )
    return write_config(
        name="timed",
        data={"documents": "notes.csv"},
        window="4 docs",
        privileged="all",
        methods="baseline",
        seeds=1,
        training={"epochs": 1},
    )


def main():
    rows = []
    for name, shape in INPUTS.items():
        with scratch():
            config, model = write_inputs(*shape), "models:/timed@challenger"
            runs = [
                lupiet("prepare", config),
                lupiet("study", config),
                lupiet("evaluate", model, config),
                lupiet("predict", model, "notes.csv"),
            ]
            runs.append(
                measured(
                    sys.executable,
                    "-m",
                    "mlflow",
                    "run",
                    ROOT,
                    "--env-manager",
                    "local",
                    "-e",
                    "prepare",
                    "-P",
                    f"config={config}",
                )
            )
            lupiet_mlflow.prepare(config)
            warm = seconds(partial(lupiet_mlflow.prepare, config))
            served, one = (
                mlflow.pyfunc.load_model(model),
                pl.read_csv("notes.csv", infer_schema=False)[:5].to_pandas(),
            )
            served.predict(one)
            started = time.perf_counter()
            for _ in range(10):
                served.predict(one)
            rows.append(
                [
                    name,
                    *(f"{s:.1f} s, {gib:.1f} GiB" for s, gib, _ in runs),
                    f"{warm:.1f} s",
                    f"{100 * (time.perf_counter() - started):.0f} ms",
                ]
            )
    header = [
        "input",
        "prepare",
        "study, 1 epoch",
        "evaluate",
        "predict",
        "mlflow run: prepare again",
        "Python: prepare again",
        "pyfunc, 1 case",
    ]
    show("Each interface", header, rows)
