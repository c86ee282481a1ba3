"""How often each case has each term: a word, or a pair of neighbouring words."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from lupiet_mlflow.models.nesting import Nesting
from lupiet_mlflow.models.network import Batch
from lupiet_mlflow.text.sequences import Sequences


@dataclass(frozen=True)
class Counts:
    terms: np.ndarray
    """Ascending. Of a vocabulary of n words, the pair (a, b) is a * n + b, and so above every word."""
    by_case: sparse.csr_array
    """[cases, terms]."""
    nesting: Nesting | None = None
    """If there is one, `by_case` counts its steps."""

    @classmethod
    def of(cls, sequences: Sequences, words: int, *, pairs: bool) -> Self:
        nesting, shared = Nesting.of(sequences), np.zeros(len(sequences), np.int8)
        if nesting:
            sequences, goes_on = nesting.steps(sequences)
            shared[goes_on] = -1 if nesting.grows_back else 1
        sequences = replace(sequences, further={})
        parts = [
            cls.of_batch(Batch.of(sequences.select(rows)), words, pairs=pairs, shared=shared[rows])
            for rows in sequences.runs(2**22, 2**16)
        ]
        # Asked for counts, NumPy sorts, which is several times as fast here as its hashing.
        terms = np.unique(np.concatenate([part.terms for part in parts]), return_counts=True)[0]
        return cls(terms, sparse.vstack([part.over(terms) for part in parts], format="csr"), nesting)

    @classmethod
    def of_batch(cls, batch: Batch, words: int, *, pairs: bool, shared: np.ndarray | None = None) -> Self:
        """Word 0 is unknown, and is in no term. Where `shared` is 1 or -1, the first or last word only makes a pair."""
        ids, cases, size = batch.values.astype(np.int64, copy=False), batch.cases, len(batch.lengths)
        known = ids > 0
        paired = known[:-1] & known[1:] & (cases[:-1] == cases[1:]) & pairs
        if shared is not None:
            ends = batch.lengths.cumsum()
            known[np.r_[(ends - batch.lengths)[shared == 1], ends[shared == -1] - 1]] = False
        found = np.r_[ids[known], ids[:-1][paired] * words + ids[1:][paired]]
        # One sort of term and case together counts them, and orders them by column.
        distinct, counts = np.unique(found * size + np.r_[cases[known], cases[1:][paired]], return_counts=True)
        found, cases = np.divmod(distinct, size)
        firsts = np.flatnonzero(np.diff(found, prepend=-1))
        columns = counts.astype(np.float32), cases.astype(np.int32), np.r_[firsts, len(found)].astype(np.int32)
        return cls(found[firsts], sparse.csc_array(columns, shape=(size, len(firsts))).tocsr())

    def select(self, cases: np.ndarray) -> Counts:
        return Counts(self.terms, self.by_case[cases])

    def over(self, terms: np.ndarray) -> sparse.csr_array:
        """[cases, terms], for other ascending terms."""
        places = np.searchsorted(terms, self.terms)
        shared = np.flatnonzero(np.r_[terms, -1][places] == self.terms)
        kept = self.by_case[:, shared]
        columns = places[shared].astype(np.int32)[kept.indices]
        return sparse.csr_array((kept.data, columns, kept.indptr), shape=(kept.shape[0], len(terms)))
