"""MultiResCNN (Li and Yu, 2020), pooled by additive attention."""

from typing import Annotated, Any, ClassVar, Literal, Self

import torch
from pydantic import Field, field_validator
from torch import Tensor, nn

from lupiet_mlflow.models.embedding import FULL_SIZE_TOKENS, WordArchitecture, WordNetwork
from lupiet_mlflow.models.layers import BatchNorm, Dropout, dense, tanh
from lupiet_mlflow.models.lookup import Lookup
from lupiet_mlflow.models.network import Batch, Network
from lupiet_mlflow.models.packing import Packing
from lupiet_mlflow.settings import OneOrMore

SMALL = {"embedding_dim": 64, "filters": 64, "kernel_sizes": (3, 5)}


class MultiResCNN(WordArchitecture):
    """Under 5 million early training tokens, the defaults are widths of 64 and kernels 3 and 5.
    Unless you set `embedding_dim` or give word vectors, `embedding_dropout` is then 0.4."""

    search_space: ClassVar[dict[str, Any]] = {
        "filters": [32, 64, 128, 256],
        "kernel_sizes": [[3], [3, 5], [3, 5, 7]],
        "blocks": [1, 2],
        "dropout": {"low": 0.2, "high": 0.5},
    }

    type: Literal["multirescnn"] = "multirescnn"
    filters: int = Field(256, ge=1, le=4096)
    """The width of each kernel size's channel."""
    kernel_sizes: Annotated[OneOrMore[int], Field(min_length=1)] = (3, 5, 7)
    """One channel for each."""
    blocks: int = Field(1, ge=1, le=16)
    """Residual blocks in each channel."""
    dropout: float = Field(0.2, ge=0, lt=1)
    """After each block."""
    embedding_dropout: float = Field(0.0, ge=0, lt=1)
    """Of the embeddings' values. All uses of a word in one step share a mask."""

    @field_validator("kernel_sizes")
    @classmethod
    def _centred(cls, sizes: tuple[int, ...]) -> tuple[int, ...]:
        if not all(0 < size < 100 and size % 2 for size in sizes):
            raise ValueError(f"{list(sizes)} must be odd numbers from 1 to 99, such as [3, 5, 7].")
        return sizes

    def build(self, inputs: int, outputs: int) -> Network:
        return _Network(self, inputs, outputs)

    def suited_to(self, tokens: int) -> Self:
        if tokens >= FULL_SIZE_TOKENS:
            return self
        # The rate was chosen for random embeddings of this width. Narrower ones have less to spare.
        own_width = "embedding_dim" in self.model_fields_set
        return self.with_defaults(**SMALL, embedding_dropout=0 if own_width else 0.4)


class _Network(WordNetwork):
    def __init__(self, settings: MultiResCNN, words: int, outputs: int) -> None:
        super().__init__(settings, words)
        self.gap = max(settings.kernel_sizes) // 2
        self.embedding_dropout = Dropout(settings.embedding_dropout)
        self.channels = nn.ModuleList(_Channel(settings, size) for size in settings.kernel_sizes)
        width = settings.filters * len(settings.kernel_sizes)
        self.keys = nn.Linear(width, settings.filters)
        self.query = nn.Linear(settings.filters, 1, bias=False)
        self.output = nn.Linear(width, outputs)

    def forward(self, batch: Batch) -> Tensor:
        lookup, packing = Lookup(batch, self.gap), Packing(batch, self.gap)
        words = self.embedding_dropout(self.embed(batch.tensor(lookup.words)))
        # The channels stay apart: joined, a long batch's states outgrow what the allocator reuses.
        states = [channel(words, lookup, packing) for channel in self.channels]
        first, *others = zip(map(packing.spread, states), self.keys.weight.chunk(len(states), dim=1), strict=True)
        keys = sum((dense(*part) for part in others), start=dense(*first, self.keys.bias))
        scores = packing.gather((tanh(keys) * self.query.weight).sum(dim=1))  # [tokens]
        cases = torch.arange(len(batch.lengths), device=scores.device)[:, None]
        own = batch.tensor(batch.cases) == cases  # [cases, tokens]
        attention = scores.where(own, -torch.inf).softmax(dim=1)
        with torch.autocast(batch.device.type, enabled=False):
            return self.output(torch.cat([attention @ part.float() for part in states], dim=1))


class _Channel(nn.Module):
    def __init__(self, settings: MultiResCNN, size: int) -> None:
        super().__init__()
        self.first = nn.Conv1d(settings.embedding_dim, settings.embedding_dim, size)
        inputs = [settings.embedding_dim, *[settings.filters] * (settings.blocks - 1)]
        self.blocks = nn.ModuleList(_Block(settings, width, size) for width in inputs)

    def forward(self, words: Tensor, lookup: Lookup, packing: Packing) -> Tensor:
        states = tanh(lookup.convolve(words, self.first))
        for block in self.blocks:
            states = block(states, packing)
        return states


class _Block(nn.Module):
    def __init__(self, settings: MultiResCNN, inputs: int, size: int) -> None:
        super().__init__()
        filters = settings.filters
        self.first = nn.Conv1d(inputs, filters, size, bias=False)
        self.first_norm = BatchNorm(filters)
        self.second = nn.Conv1d(filters, filters, size, bias=False)
        self.second_norm = BatchNorm(filters)
        self.shortcut = nn.Linear(inputs, filters, bias=False)
        self.shortcut_norm = BatchNorm(filters)
        self.dropout = Dropout(settings.dropout)

    def forward(self, states: Tensor, packing: Packing) -> Tensor:
        line = packing.spread(states)
        hidden = tanh(self.first_norm(packing.convolve(line, self.first)))
        hidden = self.second_norm(packing.convolve(packing.spread(hidden), self.second))
        shortcut = self.shortcut_norm(packing.gather(dense(line, self.shortcut.weight)))
        return self.dropout(tanh(hidden + shortcut))
