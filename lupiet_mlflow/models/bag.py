"""TF-IDF over a case's words and pairs of neighbouring words."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from lupiet_mlflow.models.counts import Counts
from lupiet_mlflow.models.nesting import Factored, Nesting, Terms
from lupiet_mlflow.text.sequences import Sequences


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

    def count(self, sequences: Sequences) -> Counts:
        return Counts.of(sequences, self.words, pairs=self.pairs)

    def fit(self, training: Counts, people: np.ndarray, min_people: int, most: int) -> None:
        """Keeps the `most` terms that the most people share. A pair could be a name, so `min_people` must."""
        terms, by_case = training.terms, training.by_case
        person = np.unique(people, return_inverse=True)[1]
        members = sparse.csr_array((np.ones(len(person), np.float32), (person, np.arange(len(person)))))
        shared = np.bincount((members @ by_case).indices, minlength=len(terms))
        allowed = np.flatnonzero(shared >= np.where(terms < self.words, 1, min_people))
        kept = np.sort(allowed[np.argsort(-shared[allowed], kind="stable")[:most]])
        self.terms, self.idf = torch.from_numpy(terms[kept]), smoothed_idf(by_case)[torch.from_numpy(kept)]

    def learnt_words(self) -> np.ndarray:
        return np.isin(np.arange(self.words), self.terms.cpu().numpy())

    def weigh(self, counts: Counts) -> Any:
        """[cases, terms]: sparse, or `Factored` if the counts are nested."""
        return tf_idf(counts.over(self.terms.cpu().numpy()), self.idf, counts.nesting)


def smoothed_idf(counts: sparse.csr_array) -> Tensor:
    cases = np.bincount(counts.indices, minlength=counts.shape[1])
    return torch.from_numpy(np.log((1 + counts.shape[0]) / (1 + cases)) + 1).float()


def tf_idf(counts: sparse.csr_array, idf: Tensor, nesting: Nesting | None = None) -> Terms:
    """Weighs the counts in place."""
    if nesting:
        return _nested_tf_idf(counts.tocsc(), idf.cpu().numpy(), nesting)
    counts.data = (1 + np.log(counts.data)) * idf.cpu().numpy()[counts.indices]
    squares = sparse.csr_array((np.square(counts.data), counts.indices, counts.indptr), counts.shape)
    counts.data /= np.repeat(np.sqrt(squares.sum(axis=1)), np.diff(counts.indptr))
    return counts


def _nested_tf_idf(steps: sparse.csc_array, idf: np.ndarray, nesting: Nesting) -> Factored:
    """A step changes only its own terms' weights, so a row's are the sum of those changes. So is its squared length."""
    chains, of_terms = nesting.starts_chain.cumsum(dtype=np.int32)[steps.indices], np.diff(steps.indptr)
    is_new = np.diff(chains, prepend=-1) != 0
    is_new[steps.indptr[:-1][of_terms > 0]] = True
    sums, firsts = steps.data.astype(np.int64).cumsum(), np.flatnonzero(is_new)
    so_far = sums - np.repeat(sums[firsts] - steps.data[firsts].astype(np.int64), np.diff(firsts, append=len(sums)))
    after = (1 + np.log(so_far, dtype=np.float32)) * np.repeat(idf, of_terms)
    before = np.where(is_new, np.float32(0), np.roll(after, 1))
    squares = nesting.totals(np.bincount(steps.indices, np.square(after) - np.square(before), steps.shape[0]))
    steps.data = after - before
    return Factored(steps.tocsr(), nesting, np.where(squares > 0.5, squares, np.inf)[:, None] ** np.float32(-0.5))


def take_saved_shapes(module: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """A load hook for buffers whose size depends on the training cases."""
    for name, buffer in module.named_buffers(recurse=False):
        buffer.resize_(state[prefix + name].shape)
