"""TF-IDF and logistic regression: what a user could have had in a minute."""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from lupiet_mlflow.models.bag import Bag, take_saved_shapes
from lupiet_mlflow.models.counts import Counts
from lupiet_mlflow.models.logistic import LogisticRegression
from lupiet_mlflow.models.network import Architecture, Batch, Network
from lupiet_mlflow.settings import OneOrMore
from lupiet_mlflow.text.sequences import Sequences

MOST_TERMS = 200_000
MOST_WEIGHTS = 10_000_000


class Linear(Architecture):
    readers = ("bag",)

    type: Literal["linear"] = "linear"
    c: Annotated[OneOrMore[PositiveFloat], Field(min_length=1)] = (0.1, 0.3, 1, 3, 10, 30, 100)
    """Inverse strengths of the L2 penalty, as in scikit-learn. Validation chooses among them."""

    @property
    def penalty_count(self) -> int:
        return len(self.c)

    def build(self, inputs: int, outputs: int) -> Network:
        return LinearNetwork(self, inputs, outputs)


class LinearNetwork(Network):
    scores_at_once = 2**20
    weight: Tensor
    bias: Tensor

    def __init__(self, settings: Linear, words: int, outputs: int) -> None:
        super().__init__()
        self.settings = settings
        self.bag = Bag(words)
        self.register_buffer("weight", torch.zeros(0, outputs))
        self.register_buffer("bias", torch.zeros(outputs))
        self.register_load_state_dict_pre_hook(take_saved_shapes)

    def forward(self, batch: Batch) -> Tensor:
        counts = Counts.of_batch(batch, self.bag.words, pairs=True)
        return torch.from_numpy(self.bag.weigh(counts) @ self.weight.cpu().numpy()) + self.bias.cpu()

    def learnt_words(self) -> np.ndarray:
        return self.bag.learnt_words()

    def path(self, training: Sequences, people: np.ndarray, targets: np.ndarray, min_people: int) -> Iterator[float]:
        """Fits [cases, classes] probabilities under each penalty in turn, and yields the training loss."""
        counts = self.bag.count(training)
        self.bag.fit(counts, people, min_people, min(MOST_TERMS, MOST_WEIGHTS // targets.shape[1]))
        regression = LogisticRegression(self.bag.weigh(counts), targets)
        for c in sorted(self.settings.c):
            loss = regression.fit(c)
            solution = torch.tensor(regression.solution)
            self.weight, self.bias = solution[:-1], solution[-1]
            yield loss
