"""Convolution over cases that lie end to end, with the result of convolving each one alone."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lupiet_mlflow.models.network import Batch


class Packing:
    """A batch's tokens on one line, with `gap` rows of zeros between cases.

    Only convolutions see the line. Every other layer sees the tokens alone, so that batch norm
    and pooling need no mask.
    """

    def __init__(self, batch: Batch, gap: int) -> None:
        places = np.arange(batch.lengths.sum()) + gap * batch.cases
        tokens = np.full(bucket(int(places[-1]) + 1), -1)
        tokens[places] = np.arange(len(places))
        self.places = batch.tensor(places)
        self.tokens = batch.tensor(tokens.clip(0))
        self.gaps = batch.tensor(np.flatnonzero(tokens < 0))

    def spread(self, rows: Tensor) -> Tensor:
        return rows.index_select(0, self.tokens).index_fill_(0, self.gaps, 0)

    def gather(self, line: Tensor) -> Tensor:
        return line.index_select(0, self.places)

    def convolve(self, rows: Tensor, convolution: nn.Conv1d) -> Tensor:
        """[tokens, in] to [tokens, out], each case padded with zeros to keep its length."""
        line = _Move.apply(rows, self.spread, self.gather)
        # As an image one row high, a line is already channels-last, which is the fast layout.
        image = functional.conv2d(
            line[None, None].permute(0, 3, 1, 2),
            convolution.weight[:, :, None],
            convolution.bias,
            padding=(0, convolution.kernel_size[0] // 2),
        )
        line = image.permute(0, 2, 3, 1).reshape(len(line), -1)
        return _Move.apply(line, self.gather, self.spread)  # type: ignore[no-any-return]


def bucket(length: int) -> int:
    """Rounds up by at most an eighth: oneDNN and cuDNN plan anew for each shape that they meet."""
    step = max(32, 1 << max(0, length.bit_length() - 4))
    return -(-length // step) * step


class _Move(torch.autograd.Function):
    """Spreading and gathering are each other's gradient, so neither needs a scatter."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, there: Any, back: Any) -> Any:
        ctx.back = back
        return there(rows)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        return ctx.back(gradient), None, None
