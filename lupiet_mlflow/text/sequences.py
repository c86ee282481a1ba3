"""A model's input for many cases, as spans of one array. Windows share it, and copy nothing."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Sequences:
    """Case `i` reads `table[items[starts[i]:ends[i]]]`: word ids, or document vectors."""

    items: np.ndarray
    table: np.ndarray
    """Row 0 stands in for a case with nothing to read."""
    starts: np.ndarray
    ends: np.ndarray
    limit: int | None = None
    """A longer case loses its middle, so that a teacher still reads the later text."""
    further: Mapping[str, Sequences] = field(default_factory=dict)
    """The same cases from a model's other readers, by their names."""
    overlap: bool = False
    """The rows are moments of cases, so many read the same items. A network may then read those once."""

    @classmethod
    def end_to_end(cls, items: np.ndarray, table: np.ndarray, lengths: np.ndarray, limit: int | None = None) -> Self:
        ends = np.cumsum(lengths, dtype=np.int64)
        return cls(items, table, ends - lengths, ends, limit)

    @classmethod
    def of_documents(
        cls, items: np.ndarray, table: np.ndarray, lengths: np.ndarray, firsts: np.ndarray, ends: np.ndarray
    ) -> Self:
        """From documents of these `lengths`, of which each case has those from its `firsts` to its `ends`."""
        bounds = np.cumsum(np.r_[0, lengths])
        return cls(items, table, bounds[firsts], bounds[ends])

    @classmethod
    def of_rows(cls, vectors: np.ndarray) -> Self:
        """One vector for each case."""
        table = np.pad(vectors.astype(np.float32), ((1, 0), (0, 0)))
        return cls.end_to_end(1 + np.arange(len(vectors)), table, np.ones(len(vectors), int))

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def lengths(self) -> np.ndarray:
        return np.clip(self.ends - self.starts, 1, self.limit)

    def select(self, rows: np.ndarray) -> Self:
        further = {name: own.select(rows) for name, own in self.further.items()}
        return replace(self, starts=self.starts[rows], ends=self.ends[rows], further=further)

    def followed_by(self, *others: Self) -> Self:
        """These cases, and then those of other windows on the same items."""
        return replace(
            self,
            starts=np.concatenate([part.starts for part in (self, *others)]),
            ends=np.concatenate([part.ends for part in (self, *others)]),
            further={name: own.followed_by(*(o.further[name] for o in others)) for name, own in self.further.items()},
        )

    def values(self) -> np.ndarray:
        """What all the cases read, end to end."""
        spans, items = [], np.asarray(self.items)  # A memory map is slow to slice.
        for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True):
            if start == end:
                spans.append(np.zeros(1, items.dtype))
            elif self.limit and end - start > self.limit:
                head = self.limit // 2
                spans += [items[start : start + head], items[end - self.limit + head : end]]
            else:
                spans.append(items[start:end])
        return self.table[np.concatenate(spans)]

    def means(self) -> np.ndarray:
        """[cases, width]: of each case's document vectors."""
        places, lengths = replace(self, table=np.arange(len(self.table))).values(), self.lengths
        shares = np.repeat(1 / lengths, lengths).astype(np.float32), places, np.r_[0, lengths.cumsum()]
        return np.asarray(sparse.csr_array(shares, (len(self), len(self.table))) @ self.table, float)

    def has_any(self, wanted: np.ndarray) -> np.ndarray:
        """Whether each case has a word that this mask over the vocabulary has."""
        spans = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        of_item = wanted[self.table]
        return np.array([of_item[self.items[start:end]].any() for start, end in spans], bool)

    def distinct(self) -> tuple[Self, np.ndarray]:
        """The cases whose input differs, and each case's place among them."""
        places: dict[tuple[bytes, ...], int] = {}
        digests = zip(self._digests(), *(own._digests() for own in self.further.values()), strict=True)
        inverse = np.array([places.setdefault(digest, len(places)) for digest in digests], np.int64)
        return self.select(np.unique(inverse, return_index=True)[1]), inverse

    def _digests(self) -> Iterator[bytes]:
        every = np.asarray(self.items)
        for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True):
            items = every[start:end]
            yield hashlib.sha256((self.table[items] if self.table.ndim == 1 else items).tobytes()).digest()

    def new_items(self) -> np.ndarray:
        """How many items each row reads that no row before it does, if the rows are in the order of their items."""
        reached = np.maximum.accumulate(np.r_[0, self.ends[:-1]])
        return np.asarray((self.ends - np.maximum(self.starts, reached)).clip(0))

    def runs(self, items: int, cases: int) -> list[np.ndarray]:
        """Consecutive rows, in runs of about this many items and at most this many cases."""
        runs = np.cumsum(np.maximum(self.lengths, items // cases)) // items
        return np.split(np.arange(len(self)), np.flatnonzero(np.diff(runs)) + 1)
