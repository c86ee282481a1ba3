"""An epoch of each paper's network, against the same network in stock, padded layers."""

import numpy as np
import torch

from benchmarks.harness import apart, lengths, seconds, show, zipf
from benchmarks.plain import PlainCNN, PlainMultiResCNN, plain_epoch
from lupiet_mlflow.models.cnn import CNN
from lupiet_mlflow.models.multirescnn import MultiResCNN
from lupiet_mlflow.text.sequences import Sequences
from lupiet_mlflow.training.lessons import Examples
from lupiet_mlflow.training.loop import Loop, TrainingSettings, has_bfloat16

WORDS = 30_000
SHAPES = {
    "encoder CNN": (CNN(), PlainCNN, 8, 276, (3000, 25_000, 0.9)),
    "MultiResCNN": (MultiResCNN(), PlainMultiResCNN, 16, 2, (700, 2500, 0.8)),
}


def epoch(shape, ours, precision):
    """Tokens a second over an epoch of synthetic cases, after one step to warm up."""
    settings, plain, batch, outputs, spread = SHAPES[shape]
    rng, count = np.random.default_rng(0), batch * (64 if torch.cuda.is_available() else 3)
    sizes = lengths(rng, count, *spread)
    sizes[0] = spread[1]
    sequences = Sequences.end_to_end(zipf(rng, WORDS, sizes.sum()), np.arange(WORDS), sizes)
    labels, training = (rng.integers(0, outputs, count), TrainingSettings(batch_size=batch, precision=precision))
    if ours:
        (network := settings.build(WORDS, outputs)).meet(sequences)
        loop = Loop(network, sequences, Examples(np.arange(count), (labels,)), training, seed=0)
        loop.backward(np.arange(1, 3)), loop.optimizer.step()
        taken = seconds(lambda: loop.epoch(1, lambda _: None))
    else:
        network = plain(settings, WORDS, outputs).to(torch.accelerator.current_accelerator(True) or "cpu")
        optimizer = torch.optim.Adam(network.parameters())
        plain_epoch(network, optimizer, sequences.select(np.arange(1, 3)), labels, training)
        taken = seconds(lambda: plain_epoch(network, optimizer, sequences, labels, training))
    return {"rate": int(sizes.sum()) / taken}


def main():
    rows = []
    for shape in SHAPES:
        runs = {
            (ours, precision): apart(epoch, shape, ours, precision)
            for precision in ["float32", "bfloat16"][: 1 + has_bfloat16()]
            for ours in (False, True)
        }
        for (ours, precision), (_, memory, found) in runs.items():
            ratios = (f"{found['rate'] / runs[False, p][2]['rate']:.1f}×" for p in ("float32", precision))
            rows.append(
                [
                    f"{shape}, {'ours' if ours else 'plain'}, {precision}",
                    f"{found['rate']:,.0f}",
                    *ratios,
                    f"{memory:.1f}",
                ]
            )
    show("An epoch", ["network", "tokens/s", "over plain float32", "at equal precision", "peak GiB"], rows)
