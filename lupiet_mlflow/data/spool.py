"""Documents' text, set aside in a file so that the cohort's rules can work on a small index."""

import hashlib
import os
from dataclasses import dataclass
from typing import IO

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Spool:
    file: IO[bytes]

    def add(self, documents: pl.DataFrame) -> pl.DataFrame:
        """Swaps the `text` column for `fingerprint`, `offset` and `size`."""
        texts = documents["text"].cast(pl.Binary)
        sizes = texts.bin.size().cast(pl.Int64)
        offsets = self.file.seek(0, os.SEEK_END) + sizes.cum_sum() - sizes
        encoded = texts.to_list()
        self.file.writelines(encoded)
        return documents.drop("text").with_columns(
            fingerprint=fingerprints(encoded), offset=offsets, size=sizes
        )

    def texts(self, documents: pl.DataFrame) -> pl.Series:
        """The text of some rows that `add` returned."""
        encoded = []
        for offset, size in documents.select("offset", "size").iter_rows():
            self.file.seek(offset)
            encoded.append(self.file.read(size))
        return pl.Series("text", encoded, dtype=pl.Binary).cast(pl.String)


def fingerprints(contents: list[bytes]) -> pl.Series:
    """The first 64 bits of each SHA-256."""
    digests = b"".join(hashlib.sha256(content).digest()[:8] for content in contents)
    return pl.Series(np.frombuffer(digests, dtype="<u8"))
