"""The word embeddings of every word-level network."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from lupiet_mlflow.models.network import Architecture, Network
from lupiet_mlflow.text.sequences import Sequences

FULL_SIZE_TOKENS = 5_000_000
"""Fewer training tokens than this do not support a paper's full-size network."""


class WordArchitecture(Architecture):
    embedding_dim: int = Field(200, ge=1, le=4096)
    """With `vocabulary.vectors`, their width."""
    freeze_embeddings: bool = False
    """Keeps the word vectors as they start."""
    max_tokens: int | None = Field(None, ge=2)
    """A longer case loses its middle, so that a teacher still reads the later text."""

    @property
    def limit(self) -> int | None:
        return self.max_tokens


class WordNetwork(Network):
    """A word with no pretrained vector that the network never met in training reads as unknown."""

    known: Tensor

    def __init__(self, settings: WordArchitecture, words: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, settings.embedding_dim)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.embedding.requires_grad_(not settings.freeze_embeddings)
        self.register_buffer("known", torch.zeros(words, dtype=torch.bool))

    @torch.no_grad()
    def start(self, training: Sequences, vectors: np.ndarray | None) -> None:
        if vectors is not None:
            table = torch.tensor(vectors)
            self.known |= table[:, 0].isfinite()
            weight = self.embedding.weight
            weight *= table[self.known].square().mean().sqrt() / weight.std()
            weight[self.known] = table[self.known]

    def note_training_input(self, training: Sequences) -> None:
        for rows in training.runs(2**22, 2**16):
            self.known[torch.from_numpy(training.select(rows).values())] = True

    def learnt_words(self) -> np.ndarray:
        return self.known.cpu().numpy()

    def embed(self, ids: Tensor) -> Tensor:
        return self.embedding(ids * self.known[ids])
