"""An epoch of each paper's network, against the same network in stock, padded layers."""

from functools import partial

import numpy as np
import torch

from benchmarks.floor import floor
from benchmarks.harness import apart, lengths, seconds, show, zipf
from benchmarks.plain import PlainCNN, PlainMultiResCNN, plain_epoch
from lupiet_mlflow.devices import best_device
from lupiet_mlflow.models.cnn import CNN
from lupiet_mlflow.models.multirescnn import MultiResCNN
from lupiet_mlflow.text.sequences import Sequences
from lupiet_mlflow.training.loop import Loop, has_bfloat16
from lupiet_mlflow.training.objectives import Examples
from lupiet_mlflow.training.settings import TrainingSettings

WORDS = 30_000
SHAPES = {
    "encoder CNN": (CNN(), PlainCNN, 8, 276, (3000, 25_000, 0.9)),
    "MultiResCNN": (MultiResCNN(), PlainMultiResCNN, 16, 2, (700, 2500, 0.8)),
}


def epoch(shape, ours, precision):
    """Tokens a second over the second epoch of synthetic cases, and the most possible.

    In the first, both networks also wait for the system to hand them memory.
    """
    settings, plain, batch, outputs, spread = SHAPES[shape]
    rng, count = np.random.default_rng(0), batch * (64 if torch.cuda.is_available() else 4)
    sizes = lengths(rng, count, *spread)
    sizes[0] = spread[1]
    sequences = Sequences.end_to_end(zipf(rng, WORDS, sizes.sum()), np.arange(WORDS), sizes)
    labels, training = rng.integers(0, outputs, count), TrainingSettings(batch_size=batch, precision=precision)
    tokens = int(sizes.sum())
    if ours:
        (network := settings.build(WORDS, outputs)).note_training_input(sequences)
        loop = Loop(network, sequences, Examples(np.arange(count), (labels,)), training, seed=0)
        loop.epoch(2, lambda _: None)
        work = partial(loop.epoch, 1, lambda _: None)
        return {"rate": tokens / seconds(work), "most": tokens / floor(work, precision)}
    network = plain(settings, WORDS, outputs).to(best_device())
    optimizer = torch.optim.Adam(network.parameters())
    plain_epoch(network, optimizer, sequences.select(rng.permutation(count)), labels, training)
    return {"rate": tokens / seconds(lambda: plain_epoch(network, optimizer, sequences, labels, training))}


def main():
    rows = []
    for shape in SHAPES:
        plain = {}
        for precision in ["float32", "bfloat16"][: 1 + has_bfloat16()]:
            _, theirs, plain[precision] = apart(epoch, shape, False, precision)
            _, memory, ours = apart(epoch, shape, True, precision)
            stock = plain["float32"]["rate"]
            ratios = ours["rate"] / stock, ours["most"] / stock, ours["rate"] / plain[precision]["rate"]
            cells = f"{ours['rate']:,.0f}", *(f"{ratio:.1f}×" for ratio in ratios), f"{memory:.1f}, {theirs:.1f}"
            rows.append([f"{shape}, {precision}", *cells])
    header = ["network", "tokens/s", "over plain float32", "ceiling", "at equal precision", "peak GiB: ours, plain"]
    show("An epoch", header, rows)
