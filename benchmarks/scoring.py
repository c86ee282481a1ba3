"""Scoring a file of cases with a saved model of the paper's size, against pandas and the plain network."""

import re
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import torch
from safetensors.torch import save_file

from benchmarks.floor import floor
from benchmarks.harness import lengths, scratch, seconds, show, zipf
from benchmarks.networks import SHAPES, WORDS
from benchmarks.plain import copy_weights, padded
from lupiet_mlflow.devices import best_device
from lupiet_mlflow.documents.layout import Layout
from lupiet_mlflow.evaluation.calibration import Calibration
from lupiet_mlflow.files.formats import open_table
from lupiet_mlflow.inference.classifier import ClassifierSpec
from lupiet_mlflow.inference.loading import load_predictor
from lupiet_mlflow.inference.predictor import SPEC_FILE
from lupiet_mlflow.text.vocabulary import Vocabulary


@torch.inference_mode()
def plainly(network, path, vocabulary, batch):
    ids = {word: number for number, word in enumerate(vocabulary.words)}
    texts = pd.read_csv(path).sort_values("order").groupby("case_id").text.agg(" ".join)
    cases = [[ids.get(word, 0) for word in re.findall(r"[^\W_]+", text.lower())] for text in texts]
    device = next(network.parameters()).device
    return torch.cat(
        [network(*(x.to(device) for x in padded(cases[n : n + batch]))).cpu() for n in range(0, len(cases), batch)]
    )


def ours(folder):
    return pl.concat(load_predictor(folder).predict(open_table(folder / "notes.csv", ["text"])))


def main():
    rng, rows = np.random.default_rng(1), []
    vocabulary = Vocabulary(tuple(f"w{number}" for number in range(WORDS)))
    for shape, (settings, plain, batch, _, spread) in SHAPES.items():
        with scratch() as folder:
            texts = [" ".join(f"w{i}" for i in zipf(rng, WORDS, n)) for n in lengths(rng, 6 * batch, *spread)]
            pl.DataFrame({"text": texts, "order": 1}).with_row_index("case_id").write_csv(folder / "notes.csv")
            network, reference = settings.build(WORDS, 2), plain(settings, WORDS, 2).eval()
            network.known[:] = True
            copy_weights(network, reference)
            save_file(network.state_dict(), folder / "member-0.safetensors")
            vocabulary.save(folder)
            spec = ClassifierSpec(
                kind="early",
                layout=Layout(columns={name: name for name in ("case_id", "text", "order")}),
                classes=("0", "1"),
                model=settings,
                inputs=WORDS,
                reader_key="",
                calibrations=(Calibration(),),
                threshold=0.5,
            )
            (folder / SPEC_FILE).write_text(spec.model_dump_json())
            reference.to(best_device())
            slow = seconds(partial(plainly, reference, folder / "notes.csv", vocabulary, batch))
            fast, least = seconds(partial(ours, folder)), floor(partial(ours, folder))
            ratios = f"{slow / fast:.1f}×", f"{slow / least:.1f}×"
            rows.append([f"{shape}, {len(texts)} cases", f"{slow:.1f}", f"{fast:.1f}", *ratios])
    show("Scoring a file, in float32", ["", "plain, s", "ours, s", "ratio", "ceiling"], rows)
