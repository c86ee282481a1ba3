"""TF-IDF over a case's words and pairs of neighbouring words."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from lupiet_mlflow.models.network import Batch
from lupiet_mlflow.text.sequences import Sequences

Occurrences = tuple[np.ndarray, np.ndarray]
"""The case and the term of each."""


class Bag(nn.Module):
    """Sublinear term frequency times smoothed IDF, at unit length, as in scikit-learn."""

    terms: Tensor
    idf: Tensor

    def __init__(self, words: int, pairs: bool = True) -> None:
        super().__init__()
        self.words, self.pairs = words, pairs
        self.register_buffer("terms", torch.zeros(0, dtype=torch.int64))
        self.register_buffer("idf", torch.zeros(0))
        self.register_load_state_dict_pre_hook(take_saved_shapes)

    @classmethod
    def presence(cls, sequences: Sequences, words: int) -> sparse.csr_array:
        """[cases, words]: 1 where a case has a word."""
        terms, counts = cls(words, pairs=False)._count(sequences)
        ones = np.ones_like(counts.data)
        return sparse.csr_array((ones, terms[counts.indices], counts.indptr), (len(sequences), words))

    def fit(self, training: Sequences, people: np.ndarray, min_people: int, most: int) -> None:
        """Keeps the `most` terms that the most people share. A pair could be a name, so `min_people` must."""
        terms, by_case = self._count(training)
        by_case.data[:] = 1
        person = np.unique(people, return_inverse=True)[1]
        members = sparse.csr_array((np.ones(len(person), np.float32), (person, np.arange(len(person)))))
        shared = np.bincount((members @ by_case).indices, minlength=len(terms))
        best = np.argsort(-shared, kind="stable")[:most]
        kept = np.sort(best[(shared[best] >= min_people) | (terms[best] < self.words)])
        cases = np.bincount(by_case.indices, minlength=len(terms))[kept]
        self.terms = torch.from_numpy(terms[kept])
        self.idf = torch.from_numpy(np.log((1 + len(training)) / (1 + cases)) + 1).float()

    def matrix(self, sequences: Sequences) -> sparse.csr_array:
        """[cases, terms]."""
        parts = (Batch.of(sequences.select(rows)) for rows in _runs(sequences))
        return sparse.vstack([self.weigh(batch) for batch in parts], format="csr")

    def weigh(self, batch: Batch) -> sparse.csr_array:
        terms = self.terms.cpu().numpy()
        counts = _counts_over(terms, self._occurrences(batch), len(batch.lengths))
        counts.data = (1 + np.log(counts.data)) * self.idf.cpu().numpy()[counts.indices]
        counts.data /= np.repeat(np.sqrt((counts * counts).sum(axis=1)), np.diff(counts.indptr))
        return counts

    def _count(self, sequences: Sequences) -> tuple[np.ndarray, sparse.csr_array]:
        def occurrences(rows: np.ndarray) -> Occurrences:
            return self._occurrences(Batch.of(sequences.select(rows)))

        runs, terms = _runs(sequences), np.zeros(1, np.int64)
        for rows in runs:
            # Asked for counts, NumPy sorts, which is several times as fast here as its hashing.
            terms = np.unique(np.r_[terms, occurrences(rows)[1]], return_counts=True)[0]
        parts = [_counts_over(terms, occurrences(rows), len(rows)) for rows in runs]
        return terms, sparse.vstack(parts, format="csr")

    def _occurrences(self, batch: Batch) -> Occurrences:
        """A pair is one number above every word; 0 is no word."""
        words, cases = batch.values, batch.cases
        known = words > 0
        paired = known[:-1] & known[1:] & (cases[:-1] == cases[1:]) & self.pairs
        pairs = words[:-1][paired] * self.words + words[1:][paired]
        return np.r_[cases[known], cases[1:][paired]], np.r_[words[known], pairs]


def take_saved_shapes(module: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """A load hook for buffers whose size depends on the training cases."""
    for name, buffer in module.named_buffers(recurse=False):
        buffer.resize_(state[prefix + name].shape)


def _runs(sequences: Sequences) -> list[np.ndarray]:
    return sequences.runs(2**22, 2**16)


def _counts_over(terms: np.ndarray, occurrences: Occurrences, size: int) -> sparse.csr_array:
    """[cases, terms]. One sort of term and case together counts them, and orders them for the search."""
    cases, found = occurrences
    distinct, counts = np.unique(found.astype(np.int64) * size + cases, return_counts=True)
    found, cases = np.divmod(distinct, size)
    columns = np.searchsorted(terms, found).clip(max=len(terms) - 1)
    hit = terms[columns] == found
    places = cases[hit].astype(np.int32), columns[hit].astype(np.int32)
    return sparse.csr_array((counts[hit].astype(np.float32), places), shape=(size, len(terms)))
