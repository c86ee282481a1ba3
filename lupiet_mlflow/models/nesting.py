"""Rows that are one another's beginnings or endings, read so that each item is counted once."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from lupiet_mlflow.text.sequences import Sequences


@dataclass(frozen=True)
class Nesting:
    """Rows in chains, in which each holds the one before. A row's *step* is what it adds to that one."""

    order: np.ndarray
    """The rows, chain by chain."""
    starts_chain: np.ndarray
    """A flag for each of `order`."""
    grows_back: bool
    """The chains share their ends, and not their starts."""

    @classmethod
    def of(cls, rows: Sequences) -> Self | None:
        """None if too few rows hold another for this to save anything."""
        if not rows.overlap or rows.limit:
            return None
        grows_back = len(np.unique(rows.ends)) < len(np.unique(rows.starts))
        shared = rows.ends if grows_back else rows.starts
        order = np.lexsort((rows.ends - rows.starts, shared))
        starts_chain = np.diff(shared[order], prepend=-1) != 0
        return cls(order, starts_chain, grows_back) if starts_chain.mean() < 0.6 else None

    @property
    def longest(self) -> np.ndarray:
        """Each chain's last row."""
        return np.asarray(self.order[np.roll(self.starts_chain, -1)])

    def steps(self, rows: Sequences) -> tuple[Sequences, np.ndarray]:
        """In `order`. Also whether each has one item of the row before at its side, so that no pair is lost."""
        starts, ends = rows.starts[self.order], rows.ends[self.order]
        goes_on = ~self.starts_chain & np.roll(ends > starts, 1)
        if self.grows_back:
            ends = np.where(goes_on, np.roll(starts, 1) + 1, ends)
        else:
            starts = np.where(goes_on, np.roll(ends, 1) - 1, starts)
        return replace(rows, starts=starts, ends=ends, further={}), goes_on

    def totals(self, of_steps: np.ndarray) -> np.ndarray:
        """For each row, the sum over its chain up to its own step."""
        sums, (own, first, _) = _sums_before(of_steps), self._places
        return (sums.take(own + 1, axis=0) - sums.take(first, axis=0)).astype(np.float32)

    def shares(self, of_rows: np.ndarray) -> np.ndarray:
        """The transpose of `totals`: for each step, the sum over the rows that hold it."""
        sums = _sums_before(of_rows.take(self.order, axis=0))
        return (sums.take(self._places[2], axis=0) - sums[:-1]).astype(np.float32)

    @cached_property
    def _places(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """In `order`: each row's own place and its chain's first, and for each step the place after its chain."""
        own, chains = np.argsort(self.order), self.starts_chain.cumsum() - 1
        bounds = np.r_[np.flatnonzero(self.starts_chain), len(own)]
        return own, bounds[chains[own]], bounds[chains + 1]


def _sums_before(values: np.ndarray) -> np.ndarray:
    """Of all rows before each, and then of all. In float64, so that other chains leave no trace in float32."""
    sums = np.zeros((len(values) + 1, *values.shape[1:]))
    np.cumsum(values, axis=0, dtype=np.float64, out=sums[1:])
    return sums


@dataclass(frozen=True)
class Factored:
    """A [rows, columns] matrix that is never written out: sums of sparse steps, with scales for rows and columns."""

    steps: sparse.csr_array
    nesting: Nesting | None
    """Without it, each row is its own step."""
    of_rows: np.ndarray
    """[rows, 1]."""
    of_columns: np.ndarray | float = 1.0
    """[columns, 1]."""
    is_transposed: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        return self.steps.shape

    @cached_property
    def _by_column(self) -> sparse.csc_array:
        return self.steps.T

    @cached_property
    def T(self) -> Self:
        return replace(self, is_transposed=True)

    def __matmul__(self, other: np.ndarray) -> np.ndarray:
        if self.is_transposed:
            scaled = self.of_rows * other
            of_steps = self.nesting.shares(scaled) if self.nesting else scaled
            return np.asarray(self.of_columns * (self._by_column @ of_steps))
        of_steps = self.steps @ (self.of_columns * other)
        return np.asarray(self.of_rows * (self.nesting.totals(of_steps) if self.nesting else of_steps))

    def __mul__(self, scale: np.ndarray | np.float32) -> Self:
        """Of each row."""
        return replace(self, of_rows=self.of_rows * scale)


type Terms = sparse.csr_array | Factored
"""[rows, terms]."""


def factored(terms: Terms) -> Factored:
    return terms if isinstance(terms, Factored) else Factored(terms, None, np.ones((terms.shape[0], 1), np.float32))


def without_unused(terms: Terms) -> tuple[Terms, np.ndarray]:
    """Without the columns that no row has, and the places of those that are left."""
    steps = factored(terms).steps
    used = np.flatnonzero(np.bincount(steps.indices, minlength=steps.shape[1]))
    return replace(terms, steps=steps[:, used]) if isinstance(terms, Factored) else steps[:, used], used
