"""Inputs and comparisons for the tests of networks."""

import numpy as np
import torch

from lupiet_mlflow.text.sequences import Sequences

WORDS = 50


def random_cases(lengths, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.integers(0, WORDS, length) for length in lengths]


def sequences_of(cases):
    lengths = np.array([len(case) for case in cases])
    return Sequences.end_to_end(np.concatenate(cases).astype(int), np.arange(WORDS), lengths)


def assert_same_gradients(ours, found, plain, expected, tolerance=1e-3):
    """Each parameter's gradient agrees to `tolerance` of the largest gradient in the network."""
    weights = torch.randn(found.shape, generator=torch.Generator().manual_seed(0))
    (found * weights).sum().backward()
    (expected * weights).sum().backward()
    reference = {name: parameter.grad for name, parameter in plain.named_parameters()}
    scale = max(float(gradient.abs().max()) for gradient in reference.values())
    for name, parameter in ours.named_parameters():
        torch.testing.assert_close(parameter.grad.flatten(), reference[name].flatten(), atol=tolerance * scale, rtol=0)
