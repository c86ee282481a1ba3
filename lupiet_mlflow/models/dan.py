"""The deep averaging network: the mean embedding of a case's *set* of words or concepts."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from lupiet_mlflow.models.embedding import FULL_SIZE_TOKENS
from lupiet_mlflow.models.encoder import EncoderArchitecture, EncoderNetwork
from lupiet_mlflow.models.network import Batch, Network

SMALL = {"hidden": 1000, "code_vectors": True}


class DAN(EncoderArchitecture):
    """Under 5 million training tokens, the defaults are 1,000 hidden units, and `code_vectors`."""

    layers = ("hidden", "codes")
    code_vector_gain = 300
    search_space: ClassVar[dict[str, Any]] = {"hidden": [500, 1000, 5000], "dropout": {"low": 0.0, "high": 0.5}}

    type: Literal["dan"] = "dan"
    hidden: int = Field(5000, ge=1, le=65_536)
    """The hidden layer's width."""

    def build(self, inputs: int, outputs: int) -> Network:
        return _Network(self, inputs, self.embedding_dim, outputs)

    def suited_to(self, tokens: int) -> Self:
        return self.with_defaults(**SMALL) if tokens < FULL_SIZE_TOKENS else self


class _Network(EncoderNetwork):
    def pool(self, batch: Batch) -> Tensor:
        words, word_of = np.unique(np.r_[0, batch.values], return_inverse=True)
        has = np.zeros((len(batch.lengths), len(words)), np.float32)
        has[batch.cases, word_of[1:]] = 1
        ids, members = batch.tensor(words), batch.tensor(has)
        # All the words that read as unknown are one member of the set: the first, word 0.
        unknown = ~self.known[ids] | (ids == 0)
        members = torch.cat([(members * unknown).amax(1, keepdim=True), (members * ~unknown)[:, 1:]], dim=1)
        return members / members.sum(dim=1, keepdim=True) @ self.embed(ids)
