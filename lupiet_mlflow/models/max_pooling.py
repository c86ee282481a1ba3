"""A convolution over words, and then each filter's maximum over each case.

Only a filter's winning window has a gradient. So the winners are found without gradients, in
pieces that fit the cache, and the backward pass visits those windows alone.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lupiet_mlflow.models.lookup import Lookup

BLOCK = 16
"""Positions are compared in blocks first, none of which spans two cases."""
FILTERS_AT_ONCE = {"cpu": 128}
BLOCKS_AT_ONCE = {"cpu": 128}


def convolve_and_pool(embedded: Tensor, weight: Tensor, lookup: Lookup) -> Tensor:
    """[cases, filters], from the distinct words' embeddings and a [filters, in, size] kernel."""
    return _ConvolveAndPool.apply(embedded, weight, lookup, torch.is_grad_enabled())


class _ConvolveAndPool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, embedded: Tensor, weight: Tensor, lookup: Lookup, training: bool) -> Tensor:
        batch, size = lookup.batch, weight.shape[2]
        # A case's last block is filled up with its last position, which changes no maximum.
        blocks = -(-batch.lengths // BLOCK)
        within = np.arange(blocks.sum() * BLOCK) - np.repeat((blocks.cumsum() - blocks) * BLOCK, blocks * BLOCK)
        firsts, lasts = (
            np.repeat(x, blocks * BLOCK) for x in (batch.lengths.cumsum() - batch.lengths, batch.lengths - 1)
        )
        rows = batch.tensor(lookup.neighbours(size)[firsts + np.minimum(within, lasts)])
        cases = batch.tensor(np.repeat(np.arange(len(blocks)), blocks))

        parts = weight.split(FILTERS_AT_ONCE.get(batch.device.type, len(weight)))
        found = [_best(lookup.table(embedded, part), rows, cases, len(blocks), training) for part in parts]
        if training:
            ctx.save_for_backward(embedded, weight, torch.cat([won for _, won in found], dim=1) // size)
        return torch.cat([best for best, _ in found], dim=1).float()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        embedded, weight, words = ctx.saved_tensors  # words: [cases, filters, size]
        filters, width, size = weight.shape
        words = words.flatten(1)
        scale = gradient.repeat_interleave(size, dim=1)  # [cases, filters * size]

        padded = functional.pad(embedded.detach(), (0, 0, 0, 1))
        by_tap = functional.embedding_bag(words.T, padded, mode="sum", per_sample_weights=scale.T.contiguous())

        ordered, order = words.flatten().int().sort(stable=True)
        starts = torch.searchsorted(ordered, torch.arange(len(padded), device=ordered.device))
        taps = weight.detach().permute(0, 2, 1).reshape(-1, width)
        by_word = functional.embedding_bag(
            order % len(taps), taps, starts, mode="sum", per_sample_weights=scale.flatten()[order]
        )
        return by_word[:-1], by_tap.view(filters, size, width).permute(0, 2, 1), None, None


def _best(table: Tensor, rows: Tensor, cases: Tensor, count: int, training: bool) -> tuple[Tensor, Any]:
    """Each case's maxima and, in training, the [cases, filters, size] table rows that gave them."""
    filters, step = table.shape[1], BLOCK * BLOCKS_AT_ONCE.get(table.device.type, 2**13)
    maxima = torch.cat(
        [
            functional.embedding_bag(part, table, mode="sum").view(-1, BLOCK, filters).amax(1)
            for part in rows.split(step)
        ]
    )
    owners = cases[:, None].expand_as(maxima)
    best = maxima.new_zeros(count, filters).scatter_reduce_(0, owners, maxima, "amax", include_self=False)
    if not training:
        return best, None
    numbers = torch.arange(len(maxima), device=table.device)[:, None] * (maxima == best[cases])
    block = numbers.new_zeros(count, filters).scatter_reduce_(0, owners, numbers, "amax")
    candidates = rows.view(-1, BLOCK, rows.shape[1])[block]  # [cases, filters, BLOCK, size]
    column = torch.arange(filters, device=table.device)[:, None, None]
    place = table.take(candidates * filters + column).float().sum(3).argmax(2)
    return best, candidates.take_along_dim(place[:, :, None, None], 2).squeeze(2)
