"""Document vectors, kept by each document's content so that none is ever embedded twice."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl

from lupiet_mlflow import cache
from lupiet_mlflow.data.prepared import PreparedData
from lupiet_mlflow.data.windows import Window

SHARD_BYTES = 2**21
"""How much text is embedded between two saves, which is the most that a kill can lose."""


class Embedder(Protocol):
    @property
    def key(self) -> str: ...

    def embed(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Each text's vector, and whether the text was over the model's limit."""


@dataclass(frozen=True)
class Embeddings:
    table: np.ndarray
    """Zeros, and then a vector for each distinct document."""
    items: np.ndarray
    """Each of the data's documents as a row of `table`."""
    embedded: int
    """How many documents were new."""
    over_limit: int


def embed_documents(
    data: PreparedData, widest: Window, embedder: Embedder, on_progress: Callable[[float], None]
) -> Embeddings:
    store = cache.folder("embeddings") / cache.key(embedder.key, cache.code_key("text"))
    store.mkdir(mode=0o700, exist_ok=True)
    documents = data.documents.select("fingerprint", "size", needed=widest.holds())
    needed = documents.filter("needed")["fingerprint"].unique().sort().to_numpy()

    with cache.lock(store):
        stored = [np.load(shard, mmap_mode="r")["fingerprint"] for shard in _shards(store)]
        missing = np.setdiff1d(needed, np.concatenate([needed[:0], *stored]))
        done = 0
        for batch in _texts_of(missing, data) if len(missing) else ():
            _save_shard(
                store, batch["fingerprint"].to_numpy(), *embedder.embed(batch["text"].to_list())
            )
            done += len(batch)
            on_progress(done / len(missing))

    table, over_limit = None, 0
    for path in _shards(store):
        shard = np.load(path, mmap_mode="r")
        shard = shard[np.isin(shard["fingerprint"], needed)]
        if table is None:
            table = np.zeros((1 + len(needed), shard["vector"].shape[1]), np.float32)
        table[1 + np.searchsorted(needed, shard["fingerprint"])] = shard["vector"]
        over_limit += int(shard["over_limit"].sum())
    assert table is not None
    items = (1 + np.searchsorted(needed, documents["fingerprint"])) * documents["needed"].to_numpy()
    return Embeddings(table, items, len(missing), over_limit)


def _texts_of(fingerprints: np.ndarray, data: PreparedData) -> Iterator[pl.DataFrame]:
    """Those documents, shortest first within each batch, so that a shard has like lengths."""
    fingerprint = pl.col("fingerprint")
    wanted = fingerprint.is_in(pl.Series(fingerprints).implode()) & fingerprint.is_first_distinct()
    documents, first = data.documents.select("fingerprint", "size", wanted=wanted), 0
    for texts in data.texts():
        batch = documents.slice(first, len(texts)).with_columns(text=texts).filter("wanted")
        shard = pl.col("size").cum_sum() // SHARD_BYTES
        yield from batch.sort("size", "fingerprint").with_columns(shard=shard).partition_by("shard")
        first += len(texts)


def _save_shard(
    store: Path, fingerprints: np.ndarray, vectors: np.ndarray, over: np.ndarray
) -> None:
    fields = [("fingerprint", "<u8"), ("over_limit", "?"), ("vector", "<f4", vectors.shape[1:])]
    shard = np.empty(len(vectors), fields)
    shard["fingerprint"], shard["over_limit"], shard["vector"] = fingerprints, over, vectors
    with cache.replacing(store / f"shard-{fingerprints[0]:016x}.npy") as draft:
        np.save(draft, shard)


def _shards(store: Path) -> list[Path]:
    return sorted(store.glob("shard-*.npy"))
