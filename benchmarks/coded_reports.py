"""What an encoder of VAERS' earlier, coded reports adds: in `phenotype`, and beside the text in a study."""

import tempfile

import numpy as np
import polars as pl
from mlflow import MlflowClient

import lupiet_mlflow as lupiet
from benchmarks.draws import MINILM, config_of, corpus_file, drawn_cases
from benchmarks.few_labels import TASK
from benchmarks.harness import has_corpora, scratch, show, write_config

ENCODER = "models:/vaers-encoder@challenger"
LABELS, DRAWS, CHARTS = 200, 3, 500


def pretrain():
    """Any report that repeats one of the later years' is kept out."""
    data = {
        "documents": str(corpus_file("vaers", "coded_documents")),
        "codes": str(corpus_file("vaers", "coded_codes")),
    }
    settings = {
        "model": {"embedding_dim": 100, "filters": 256, "hidden": 256},
        "training": {"epochs": 3},
        "refit": False,
    }
    exclude = str(charts_config(pl.read_parquet(corpus_file("vaers", "cases"))))
    return lupiet.pretrain(write_config(name="vaers-encoder", data=data, exclude=exclude, **settings))


def charts_config(cases, **settings):
    labels = ["label", "label_visit", "label_not_recovered"]
    reports = pl.read_parquet(corpus_file("vaers", "documents")).group_by("case_id").agg(pl.col("text").sort_by("turn"))
    charts = cases.select("case_id", *labels).join(reports, on="case_id")
    charts.with_columns(pl.col("text").list.join(" ")).write_parquet("charts.parquet")
    return write_config(name="charts", data={"documents": "charts.parquet", "labels": labels}, **settings)


def phenotype():
    cases = pl.read_parquet(corpus_file("vaers", "cases")).filter(split="test").sample(CHARTS, seed=0)
    outcome = lupiet.phenotype(charts_config(cases, encoder=[ENCODER, MINILM], layers=["pool", "codes"], repeats=1))
    with tempfile.TemporaryDirectory() as folder:
        results = pl.read_csv(MlflowClient().download_artifacts(outcome.run_id, "results.csv", folder))
    return [[arm, f"{auroc:.3f}"] for arm, auroc in results.filter(label="(mean)").select("arm", "test/auroc").rows()]


def studies():
    def registered(draw, **plus):
        config = config_of(TASK, drawn_cases(TASK, LABELS, draw), methods=["lupiet_plus"], lupiet_plus=plus)
        return lupiet.study(write_config(**config)).metrics["test/auroc"]

    rows = {"no encoder": {}, "the encoder": {"encoder": ENCODER}}
    return [
        [name, f"{np.mean([registered(draw, **plus) for draw in range(DRAWS)]):.3f}"] for name, plus in rows.items()
    ]


def main():
    if has_corpora():
        with scratch():
            encoder = pretrain()
            show(
                "Pretraining",
                ["codes", "validation AUROC"],
                [[encoder.codes, f"{encoder.metrics['validation/auroc']:.3f}"]],
            )
            show(f"Phenotypes of {CHARTS} whole reports", ["", "AUROC"], phenotype())
            show(f"A study with {LABELS} labels: mean of {DRAWS} draws", ["", "test AUROC"], studies())
