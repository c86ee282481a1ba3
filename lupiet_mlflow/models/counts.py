"""How often each case has each term: a word, or a pair of neighbouring words."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from lupiet_mlflow.models.network import Batch
from lupiet_mlflow.text.sequences import Sequences


@dataclass(frozen=True)
class Counts:
    terms: np.ndarray
    """Ascending. Of a vocabulary of n words, the pair (a, b) is a * n + b, and so above every word."""
    by_case: sparse.csr_array
    """[cases, terms]."""

    @classmethod
    def of(cls, sequences: Sequences, words: int, *, pairs: bool) -> Self:
        runs = sequences.runs(2**22, 2**16)
        parts = [cls.of_batch(Batch.of(sequences.select(rows)), words, pairs=pairs) for rows in runs]
        # Asked for counts, NumPy sorts, which is several times as fast here as its hashing.
        terms = np.unique(np.concatenate([part.terms for part in parts]), return_counts=True)[0]
        return cls(terms, sparse.vstack([part.over(terms) for part in parts], format="csr"))

    @classmethod
    def of_batch(cls, batch: Batch, words: int, *, pairs: bool) -> Self:
        """Word 0 is unknown, and is in no term."""
        ids, cases, size = batch.values.astype(np.int64, copy=False), batch.cases, len(batch.lengths)
        known = ids > 0
        paired = known[:-1] & known[1:] & (cases[:-1] == cases[1:]) & pairs
        found = np.r_[ids[known], ids[:-1][paired] * words + ids[1:][paired]]
        # One sort of term and case together counts them, and orders them by column.
        distinct, counts = np.unique(found * size + np.r_[cases[known], cases[1:][paired]], return_counts=True)
        found, cases = np.divmod(distinct, size)
        firsts = np.flatnonzero(np.diff(found, prepend=-1))
        columns = counts.astype(np.float32), cases.astype(np.int32), np.r_[firsts, len(found)].astype(np.int32)
        return cls(found[firsts], sparse.csc_array(columns, shape=(size, len(firsts))).tocsr())

    def select(self, cases: np.ndarray) -> "Counts":
        return Counts(self.terms, self.by_case[cases])

    def over(self, terms: np.ndarray) -> sparse.csr_array:
        """[cases, terms], for other ascending terms."""
        places = np.searchsorted(terms, self.terms)
        shared = np.flatnonzero(np.r_[terms, -1][places] == self.terms)
        kept = self.by_case[:, shared]
        columns = places[shared].astype(np.int32)[kept.indices]
        return sparse.csr_array((kept.data, columns, kept.indptr), shape=(kept.shape[0], len(terms)))
