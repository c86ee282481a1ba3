"""An LSTM over the vectors that a frozen encoder gives a case's documents."""

from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence

from lupiet_mlflow.models.layers import Dropout
from lupiet_mlflow.models.network import Architecture, Batch, Network
from lupiet_mlflow.settings import FolderOrName
from lupiet_mlflow.text.sequences import Sequences


class DocumentLSTM(Architecture):
    readers = ("documents",)
    search_space: ClassVar[dict[str, Any]] = {
        "hidden": [64, 128, 256],
        "layers": [1, 2],
        "dropout": {"low": 0.2, "high": 0.5},
    }

    type: Literal["document_lstm"] = "document_lstm"
    encoder: FolderOrName
    """A transformers model, by its name on the hub or its folder, or a registered encoder's URI."""
    pooling: Literal["auto", "cls", "mean"] = "auto"
    """`auto` pools as a sentence-transformers model says. Of others it takes the [CLS] vector, or else the mean."""
    long_documents: Literal["pieces", "cut"] = "pieces"
    """A document over the encoder's limit is covered in pieces, or cut as in the paper."""
    hidden: int = Field(64, ge=1, le=4096)
    """The LSTM's width."""
    layers: int = Field(1, ge=1, le=8)
    """The LSTM's depth."""
    dropout: float = Field(0.2, ge=0, lt=1)
    """Before, between and after the LSTM's layers."""

    def build(self, inputs: int, outputs: int) -> Network:
        return _Network(self, inputs, outputs)


class _Network(Network):
    mean: Tensor
    spread: Tensor

    def __init__(self, settings: DocumentLSTM, width: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))
        self.dropout = Dropout(settings.dropout)
        between = settings.dropout if settings.layers > 1 else 0
        self.lstm = nn.LSTM(width, settings.hidden, settings.layers, dropout=between)
        self.output = nn.Linear(settings.hidden, outputs)

    def start(self, training: Sequences, vectors: np.ndarray | None) -> None:
        # [CLS] vectors differ very little beside their common part, so they are standardised.
        sample = torch.from_numpy(training.select(training.runs(2**16, 2**16)[0]).values())
        self.mean.copy_(sample.mean(0))
        spread = sample.std(0, correction=0)
        self.spread.copy_(spread.clamp_min(0.1 * float(spread.mean()) + 1e-6))

    def forward(self, batch: Batch) -> Tensor:
        vectors = self.dropout((batch.tensor(batch.values) - self.mean) / self.spread)
        cases = vectors.split(batch.lengths.tolist())
        # PyTorch would sort them too, and then wait for the order to reach the device.
        order = np.argsort(-batch.lengths, kind="stable")
        _, (last, _) = self.lstm(pack_sequence([cases[case] for case in order]))
        return self.output(self.dropout(last[-1, batch.tensor(np.argsort(order))]))
