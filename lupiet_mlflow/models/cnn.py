"""The encoder CNN: one convolution over words, and each filter's maximum over the whole case."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator
from torch import Tensor, nn

from lupiet_mlflow.models.embedding import FULL_SIZE_TOKENS
from lupiet_mlflow.models.encoder import EncoderArchitecture, EncoderNetwork
from lupiet_mlflow.models.lookup import Lookup
from lupiet_mlflow.models.max_pooling import convolve_and_pool
from lupiet_mlflow.models.network import Batch, Network

SMALL = {"kernel_size": 3, "code_vectors": True}
SCORES_AT_ONCE = 2**18
"""No state is kept for each token, and the larger a batch, the more tokens share each word's products."""


class CNN(EncoderArchitecture):
    """Under 5 million training tokens, the defaults are a kernel of 3, and `code_vectors`."""

    layers = ("pool", "hidden", "codes")
    code_vector_gain = 20
    search_space: ClassVar[dict[str, Any]] = {
        "filters": [256, 512, 1024],
        "kernel_size": [1, 3, 5],
        "hidden": [250, 500, 1000],
        "dropout": {"low": 0.0, "high": 0.5},
    }

    type: Literal["cnn"] = "cnn"
    filters: int = Field(1024, ge=1, le=16_384)
    """The convolution's width."""
    kernel_size: int = Field(5, ge=1, le=99)
    """How many words a filter sees."""
    hidden: int = Field(500, ge=1, le=65_536)
    """The hidden layer's width."""

    @field_validator("kernel_size")
    @classmethod
    def _centred(cls, size: int) -> int:
        if size % 2 == 0:
            raise ValueError(f"{size} must be an odd number, such as 3 or 5.")
        return size

    def build(self, inputs: int, outputs: int) -> Network:
        return _Network(self, inputs, outputs)

    def suited_to(self, tokens: int) -> Self:
        return self.with_defaults(**SMALL) if tokens < FULL_SIZE_TOKENS else self


class _Network(EncoderNetwork):
    scores_at_once = SCORES_AT_ONCE

    def __init__(self, settings: CNN, words: int, outputs: int) -> None:
        super().__init__(settings, words, settings.filters, outputs)
        self.convolution = nn.Conv1d(settings.embedding_dim, settings.filters, settings.kernel_size)

    def pool(self, batch: Batch) -> Tensor:
        lookup = Lookup(batch, self.convolution.kernel_size[0] // 2)
        embedded = self.embed(batch.tensor(lookup.words))
        assert self.convolution.bias is not None
        return (convolve_and_pool(embedded, self.convolution.weight, lookup) + self.convolution.bias).relu()
