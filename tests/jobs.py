"""A small task as plain arrays, with no files behind it."""

import numpy as np

from lupiet_mlflow.models.multirescnn import MultiResCNN
from lupiet_mlflow.text.reader import Inputs
from lupiet_mlflow.text.sequences import Sequences
from lupiet_mlflow.training.job import Job
from lupiet_mlflow.training.settings import TrainingSettings
from lupiet_mlflow.training.task import Task
from tests.networks import WORDS


def task(cases=131, classes=2):
    """Each case has 12 words. The first hints at its label, and the last states it."""
    rng, rows = np.random.default_rng(0), np.arange(cases)
    labels = rows % classes
    words = rng.integers(10, WORDS, (cases, 12))
    words[:, 0], words[:, -1] = 1 + np.where(rng.random(cases) < 0.6, labels, rng.permutation(labels)), 5 + labels
    lengths = {"early": rng.integers(1, 9, cases), "middle": 9, "late": 12}
    windows = {
        name: Sequences(words.ravel(), np.arange(WORDS), 12 * rows, 12 * rows + n) for name, n in lengths.items()
    }
    inputs = Inputs("words", WORDS, windows)
    return Task(
        data=f"{cases} {classes}",
        inputs={"words": inputs, "bag": inputs},
        labels=labels,
        outputs=classes,
        people=rows // 3,
        rows={"validation": rows[:33], "test": rows[33:48], "train": rows[48:], "unlabelled": rows[:0]},
        metric="auroc",
    )


def job(window="early", dropout=0.2, **changes):
    training = TrainingSettings(epochs=6, learning_rate=0.02).updated(**changes.pop("training", {}))
    model = MultiResCNN(embedding_dim=6, filters=6, kernel_sizes=[3], dropout=dropout)
    return Job(**{"task": task(), "model": model, "training": training, "window": window} | changes)
