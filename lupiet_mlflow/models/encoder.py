"""What the two billing-code encoders of Dligach et al. share: a pooled text, and a hidden layer."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from lupiet_mlflow.models.embedding import WordArchitecture, WordNetwork
from lupiet_mlflow.models.layers import Dropout
from lupiet_mlflow.models.network import Batch

Layer = Literal["pool", "hidden", "codes"]
"""`codes` is the predicted probability of each code."""


class EncoderArchitecture(WordArchitecture):
    layers: ClassVar[tuple[Layer, ...]]
    """Those that give features, the default one first."""
    code_vector_gain: ClassVar[float]
    """Scales `code_vectors` so that a keyword shows after pooling, which a mean dilutes."""

    embedding_dim: int = Field(300, ge=1, le=4096)
    """With `vocabulary.vectors`, their width."""
    hidden: int = Field(ge=1, le=65_536)
    dropout: float = Field(0.25, ge=0, lt=1)
    """Before and after the hidden layer."""
    code_vectors: bool = False
    """In pretraining without word vectors, starts the embeddings from words' links with the codes."""


class EncoderNetwork(WordNetwork):
    def __init__(self, settings: EncoderArchitecture, words: int, pooled: int, outputs: int) -> None:
        super().__init__(settings, words)
        self.dropout = Dropout(settings.dropout)
        self.hidden = nn.Linear(pooled, settings.hidden)
        self.output = nn.Linear(settings.hidden, outputs)

    @abstractmethod
    def pool(self, batch: Batch) -> Tensor:
        """[cases, pooled]."""

    def forward(self, batch: Batch, layers: Sequence[Layer] = ()) -> Tensor:
        """The logits or, if layers are named, their features side by side."""
        pooled = self.pool(batch)
        hidden = self.hidden(self.dropout(pooled)).relu()
        logits: Tensor = self.output(self.dropout(hidden))
        if not layers:
            return logits
        features = {"pool": pooled, "hidden": hidden, "codes": logits.sigmoid()}
        return torch.cat([features[layer] for layer in layers], dim=1)
