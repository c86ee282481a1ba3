"""Cases as a model is given them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Cases:
    """Some cases, each with at least one document inside the window."""

    frame: pl.DataFrame
    """`documents` counts each one's texts. `concepts` and the features are there if the data has them."""
    texts: pl.Series

    @property
    def counts(self) -> np.ndarray:
        return self.frame["documents"].to_numpy()

    @property
    def owners(self) -> np.ndarray:
        """For each text, its case's place."""
        return np.repeat(np.arange(len(self.frame)), self.counts)

    def __iter__(self) -> Iterator["Cases"]:
        """Each case alone."""
        for place, (first, count) in enumerate(zip(self.counts.cumsum() - self.counts, self.counts, strict=True)):
            yield Cases(self.frame.slice(place, 1), self.texts.slice(int(first), int(count)))

    def where(self, keep: np.ndarray) -> "Cases":
        return Cases(self.frame.filter(keep), self.texts.filter(keep[self.owners]))
