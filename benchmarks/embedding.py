"""Embedding documents for three windows, against a padded transformers loop over each window."""

from functools import partial

import polars as pl
import torch
from transformers import AutoModel, AutoTokenizer

from benchmarks.harness import corpus, has_corpora, scratch, seconds, show
from lupiet_mlflow.cohort.preparation import prepare_data
from lupiet_mlflow.cohort.windows import parse_window
from lupiet_mlflow.devices import best_device
from lupiet_mlflow.sources.study_tables import Tables
from lupiet_mlflow.text.embeddings import embed_documents
from lupiet_mlflow.text.hub import model_folder
from lupiet_mlflow.text.transformer import Transformer

ENCODER, CASES = "sentence-transformers/all-MiniLM-L6-v2", 150


@torch.inference_mode()
def padded_loop(data, windows):
    tokenizer, model = (kind.from_pretrained(model_folder(ENCODER)) for kind in (AutoTokenizer, AutoModel))
    model.to(best_device())
    texts = pl.concat(data.texts())
    for window in windows:
        inside = texts.filter(data.documents.select(window.holds()).to_series()).to_list()
        for first in range(0, len(inside), 32):
            batch = tokenizer(inside[first : first + 32], padding=True, truncation=True, return_tensors="pt")
            model(**batch.to(model.device)).last_hidden_state[:, 0].cpu()


def main():
    if not has_corpora():
        return
    rows = []
    for name, spelt in (("star", ["60s", "240s", "all"]), ("mts_dialog", ["2 docs", "5 docs", "all"])):
        with scratch() as folder:
            tables, windows = corpus(name), list(map(parse_window, spelt))
            pl.read_parquet(tables["cases"]).sample(CASES, seed=0).write_parquet(folder / "cases.parquet")
            data = prepare_data(Tables(**tables | {"cases": folder / "cases.parquet"}), windows[:1], for_training=False)
            plain = seconds(partial(padded_loop, data, windows))
            ours = seconds(partial(embed_documents, data, windows[-1], Transformer(ENCODER), lambda _: None))
            rows.append(
                [f"{name}, {len(data.documents):,} documents", f"{plain:.1f}", f"{ours:.1f}", f"{plain / ours:.1f}×"]
            )
    show("Embedding documents", ["", "padded loop, s", "ours, s", "ratio"], rows)
