"""A frozen transformer that gives one vector for each document."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
import torch
from torch import Tensor

from lupiet_mlflow import cache
from lupiet_mlflow.checksums import file_digest
from lupiet_mlflow.devices import best_device
from lupiet_mlflow.text.embeddings import Embedder
from lupiet_mlflow.text.hub import copy_files, is_known_whole, model_files, model_folder
from lupiet_mlflow.text.pretrained import Pretrained, states_of

BATCH_TOKENS = {"cpu": 2048, "cuda": 32_768}
_POOLINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "cls": lambda states: states[:, 0],
    "mean": lambda states: states.mean(dim=1),
    "max": lambda states: states.amax(dim=1),
    "lasttoken": lambda states: states[:, -1],
}
_SENTENCE_MODEL_FILES = ("modules.json", "sentence_bert_config.json", "config_sentence_transformers.json")


@dataclass(frozen=True)
class Transformer(Embedder):
    name: str
    """A folder, or a name on the hub."""
    pooling: Literal["auto", "cls", "mean"] = "auto"
    long_documents: Literal["pieces", "cut"] = "pieces"
    as_in_format_1: bool = False
    """Its models were trained on the first position's state, unless the mean was asked for."""

    @cached_property
    def folder(self) -> Path:
        return model_folder(self.name)

    @cached_property
    def key(self) -> str:
        files = [file_digest(path) for path in model_files(self.folder)]
        return cache.key(files, self.pooling, self.long_documents)

    def embed(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        before, after = self._model.frame
        room = self._limit - len(before) - len(after)
        # A text with no token, such as a lone control character, still needs one to have a vector.
        tokens = [own if own or before or after else [0] for own in self._model.ids(texts)]
        starts = [range(0, max(1, len(own)), room) for own in tokens]
        if self.long_documents == "cut":
            starts = [own[:1] for own in starts]
        pieces = [[*before, *own[n : n + room], *after] for own, at in zip(tokens, starts, strict=True) for n in at]
        owners = np.repeat(np.arange(len(texts)), list(map(len, starts)))
        weights = np.array(list(map(len, pieces)), np.float32)
        weights /= np.bincount(owners, weights)[owners]

        vectors = None
        for batch in self._batches(pieces):
            pooled = self._pooled(torch.tensor([pieces[piece] for piece in batch]))
            vectors = np.zeros((len(texts), pooled.shape[1]), np.float32) if vectors is None else vectors
            np.add.at(vectors, owners[batch], pooled * weights[batch, None])
        return np.asarray(vectors), np.array([len(own) > room for own in tokens])

    def knows(self, texts: pl.Series) -> np.ndarray:
        return self._model.knows(texts)

    def save(self, folder: Path) -> None:
        copy_files(self.folder, folder)

    def _batches(self, pieces: list[list[int]]) -> Iterator[list[int]]:
        """Pieces of exactly equal length, so that nothing is padded."""
        budget = BATCH_TOKENS[best_device().type]
        by_length = sorted(range(len(pieces)), key=lambda piece: len(pieces[piece]))
        for length, alike in groupby(by_length, key=lambda piece: len(pieces[piece])):
            places, size = list(alike), max(1, budget // length)
            yield from (places[first : first + size] for first in range(0, len(places), size))

    def _pooled(self, ids: Tensor) -> np.ndarray:
        pool = _POOLINGS[self._pooling]
        with torch.inference_mode():
            return np.asarray(pool(states_of(self._model.network, ids)).cpu())

    @cached_property
    def _pooling(self) -> str:
        model, declared = self._model, self._declared_pooling()
        if self.as_in_format_1:
            return "mean" if "mean" in (declared if self.pooling == "auto" else [self.pooling]) else "cls"
        opens_with_cls = model.frame[0][:1] == [model.tokenizer.cls_token_id] and not model.is_causal
        if self.pooling == "cls" and (model.is_causal or not model.frame[0]):
            raise model.refusal("has no first token that sums up a text. Set `pooling` to mean.")
        if self.pooling != "auto":
            return self.pooling
        if len(declared) == 1 and declared[0] in _POOLINGS:
            return declared[0]
        if declared:
            raise model.refusal(f"pools by {' and '.join(declared)}, which is not offered. Set `pooling` to mean.")
        if not is_known_whole(self.name) or any((self.folder / name).exists() for name in _SENTENCE_MODEL_FILES):
            raise model.refusal(
                "may be a partial download, which lacks the file that says how to pool. "
                "Download all of it, or set `pooling` to mean or cls."
            )
        return "cls" if opens_with_cls else "mean"

    def _declared_pooling(self) -> list[str]:
        """What a model of sentence-transformers was made for."""
        if not (found := sorted(self.folder.glob("*_Pooling/config.json"))):
            return []
        declared = json.loads(found[0].read_bytes())
        if modes := declared.get("pooling_mode"):
            return [modes] if isinstance(modes, str) else list(modes)
        flags = (name for name, value in declared.items() if name.startswith("pooling_mode_") and value)
        return [name.removeprefix("pooling_mode_").removesuffix("_tokens").removesuffix("_token") for name in flags]

    @cached_property
    def _limit(self) -> int:
        return int(min(self._model.tokenizer.model_max_length, self._model.limit(self._model.network)))

    @property
    def _model(self) -> Pretrained:
        return _loaded(self.name, self.key)


@lru_cache(maxsize=1)
def _loaded(name: str, key: str) -> Pretrained:
    """Kept for the process, since a worker is sent a new `Transformer` with each batch."""
    model = Pretrained(name)
    model.network.to(best_device())
    return model
