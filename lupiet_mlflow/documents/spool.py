"""Documents' text, set aside in a file so that the cohort's rules can work on a small index."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from threading import Lock
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from lupiet_mlflow.threads import read_ahead


@dataclass(frozen=True)
class Spool:
    file: Any
    """Open to read and write bytes."""
    _lock: Lock = field(default_factory=Lock)

    def add_all(self, batches: Iterator[pl.DataFrame]) -> pl.DataFrame:
        """`add` for each batch, while the next one is being read."""
        return pl.concat(map(self.add, read_ahead(batches)), how="vertical_relaxed")

    def add(self, documents: pl.DataFrame) -> pl.DataFrame:
        """Swaps the `text` column for `fingerprint`, `offset` and `size`."""
        bounds, content = end_to_end(documents["text"])
        with self._lock:
            offsets = self.file.seek(0, os.SEEK_END) + bounds[:-1]
            self.file.write(content)
        digests = fingerprints(content[start:end] for start, end in pairwise(bounds.tolist()))
        return documents.drop("text").with_columns(fingerprint=digests, offset=offsets, size=np.diff(bounds))

    def texts(self, documents: pl.DataFrame) -> pa.LargeStringArray:
        """The text of some rows that `add` returned."""
        bounds = np.r_[0, documents["size"].cum_sum()].astype(np.int64)
        content = memoryview(bytearray(int(bounds[-1])))
        with self._lock:
            for offset, (start, end) in zip(documents["offset"], pairwise(bounds.tolist()), strict=True):
                self.file.seek(offset)
                self.file.readinto(content[start:end])
        return pa.LargeStringArray.from_buffers(len(documents), pa.py_buffer(bounds), pa.py_buffer(content))


def end_to_end(texts: pl.Series) -> tuple[np.ndarray, memoryview]:
    """The texts' UTF-8 in one piece, and the bounds of each in it."""
    array = texts.rechunk().to_arrow().cast(pa.large_string())
    _, offsets, content = array.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
    return bounds - bounds[0], memoryview(content)[bounds[0] : bounds[-1]]


def fingerprints(contents: Iterable[bytes | memoryview]) -> pl.Series:
    """The first 64 bits of each SHA-256."""
    digests = b"".join(hashlib.sha256(content).digest()[:8] for content in contents)
    return pl.Series(np.frombuffer(digests, dtype="<u8"))
