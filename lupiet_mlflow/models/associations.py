"""Word vectors made from how words and codes go together in the training cases.

From random embeddings, an encoder memorises a few hundred cases before it finds any code's
keywords. From these it starts with the keywords, and has only to weigh them.
"""

import numpy as np

from lupiet_mlflow.models.counts import Counts
from lupiet_mlflow.text.sequences import Sequences

STANDARD_ERRORS = 4.5
"""A correlation counts by how far it exceeds this many, which chance seldom does."""


def association_vectors(training: Sequences, codes: np.ndarray, words: int, width: int) -> np.ndarray | None:
    """[words, width], whose inner products are those of the words' correlations with the codes."""
    has = Counts.of(training, words, pairs=False).over(np.arange(words)).sign()
    count = len(codes)
    word_rate, code_rate = has.sum(axis=0, dtype=np.float64) / count, codes.mean(axis=0)
    covariance = (has.T @ codes.astype(np.float32)).astype(np.float64) / count - np.outer(word_rate, code_rate)
    spread = np.sqrt(np.outer(word_rate * (1 - word_rate), code_rate * (1 - code_rate)))
    correlation = np.divide(covariance, spread, out=np.zeros_like(spread), where=spread > 0)
    strengths = (correlation - STANDARD_ERRORS / np.sqrt(count)).clip(0)
    if not strengths.any():
        return None
    _, axes = np.linalg.eigh(strengths.T @ strengths)
    axes = axes[:, -width:]
    # A rotation spreads the few strong axes over all the dimensions.
    rotation, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(width, width)))
    return np.asarray(strengths @ (axes @ rotation[: axes.shape[1]]), np.float32)
