"""Cases as a model is given them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Cases:
    """Some cases, each with at least one document inside the window."""

    frame: pl.DataFrame
    """`documents` counts each one's texts. `concepts` and the features are there if the data has them.

    A row may be a case at one moment, with its `place` among the moments. Such rows share their texts: each one's
    start at its `first_text`. Otherwise they follow one another.
    """
    texts: pl.Series

    @property
    def counts(self) -> np.ndarray:
        return self.frame["documents"].to_numpy().astype(np.int64)

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each one's texts start and end."""
        shared = "first_text" in self.frame.columns
        firsts = self.frame["first_text"].to_numpy().astype(np.int64) if shared else self.counts.cumsum() - self.counts
        return firsts, firsts + self.counts

    @property
    def places(self) -> np.ndarray:
        return self.frame["place"].to_numpy() if "place" in self.frame.columns else np.zeros(len(self.frame))

    def __iter__(self) -> Iterator[Cases]:
        """Each case alone."""
        frame = self.frame.drop("first_text", strict=False)
        for place, (first, end) in enumerate(zip(*self.bounds, strict=True)):
            yield Cases(frame.slice(place, 1), self.texts[int(first) : int(end)])

    def is_read(self, keep: np.ndarray | slice = slice(None)) -> np.ndarray:
        """For each text, whether any of these rows has it."""
        firsts, ends = (np.bincount(own[keep], minlength=len(self.texts) + 1) for own in self.bounds)
        return np.asarray((firsts - ends).cumsum()[:-1] > 0)

    def where(self, keep: np.ndarray) -> Cases:
        read = self.is_read(keep)
        firsts = np.r_[0, read.cumsum()][self.bounds[0][keep]]
        return Cases(self.frame.filter(keep).with_columns(first_text=firsts), self.texts.filter(read))

    def last(self, count: int) -> Cases:
        """With only this many of each one's last documents."""
        counts = self.counts.clip(max=count)
        frame = self.frame.with_columns(first_text=self.bounds[1] - counts, documents=counts)
        return Cases(frame, self.texts).where(np.ones(len(frame), bool))
