"""TF-IDF and logistic regression: what a user could have had in a minute."""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from scipy import optimize, special
from threadpoolctl import threadpool_limits
from torch import Tensor

from lupiet_mlflow.models.bag import Bag, take_saved_shapes
from lupiet_mlflow.models.network import Architecture, Batch, Network
from lupiet_mlflow.settings import OneOrMore
from lupiet_mlflow.text.sequences import Sequences

MOST_TERMS = 200_000
MOST_WEIGHTS = 10_000_000


class Linear(Architecture):
    reads = "bag"

    type: Literal["linear"] = "linear"
    c: Annotated[OneOrMore[PositiveFloat], Field(min_length=1)] = (0.1, 0.3, 1, 3, 10, 30, 100)
    """Inverse strengths of the L2 penalty, as in scikit-learn. Validation chooses among them."""

    def build(self, inputs: int, outputs: int) -> Network:
        return LinearNetwork(self, inputs, outputs)


class LinearNetwork(Network):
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
        return torch.from_numpy(self.bag.weigh(batch) @ self.weight.cpu().numpy()) + self.bias.cpu()

    def path(
        self, training: Sequences, people: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> Iterator[float]:
        """Fits each penalty in turn, from the last one's solution, and yields its training loss.

        `targets` is [cases, classes] of probabilities, which scikit-learn's solvers do not take.
        """
        classes = targets.shape[1]
        self.bag.fit(training, people, min(MOST_TERMS, MOST_WEIGHTS // classes))
        features = self.bag.matrix(training).astype(np.float64)
        # Of two classes only the second has weights, as in ordinary logistic regression.
        free = 1 if classes == 2 else classes
        shares = weights / weights.sum()

        def unpack(flat: np.ndarray) -> np.ndarray:
            return np.pad(flat.reshape(-1, free), ((0, 0), (classes - free, 0)))

        def objective(flat: np.ndarray, penalty: float) -> tuple[float, np.ndarray]:
            weight, bias = flat[:-free].reshape(-1, free), flat[-free:]
            logs = special.log_softmax(unpack(features @ weight + bias), axis=1)
            errors = ((np.exp(logs) - targets) * shares[:, None])[:, -free:]
            loss = -(logs * targets).sum(1) @ shares + penalty / 2 * np.square(weight).sum()
            gradient = np.vstack([features.T @ errors + penalty * weight, errors.sum(0)])
            return float(loss), gradient.ravel()

        flat = np.zeros((features.shape[1] + 1) * free)
        for c in sorted(self.settings.c):
            with threadpool_limits(1, "blas"):
                fit = optimize.minimize(
                    objective,
                    flat,
                    args=(1 / (c * weights.sum()),),
                    jac=True,
                    method="L-BFGS-B",
                    options={"maxiter": 200, "gtol": 1e-5, "maxcor": 5},
                )
            flat = fit.x
            self.weight = torch.from_numpy(unpack(flat[:-free])).float()
            self.bias = torch.from_numpy(unpack(flat[-free:])[0]).float()
            yield float(fit.fun)
