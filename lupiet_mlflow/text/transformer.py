"""A frozen transformer that gives one vector for each document."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch

from lupiet_mlflow import cache
from lupiet_mlflow.text.embeddings import Embedder
from lupiet_mlflow.text.hub import copy_files, load_pretrained, model_files, model_folder, positions

BATCH_TOKENS = {"cpu": 2048, "cuda": 32_768}


@dataclass(frozen=True)
class Transformer(Embedder):
    name: str
    """A folder, or a name on the hub."""
    pooling: Literal["auto", "cls", "mean"] = "auto"
    long_documents: Literal["pieces", "cut"] = "pieces"

    @cached_property
    def folder(self) -> Path:
        return model_folder(self.name)

    @cached_property
    def key(self) -> str:
        files = [cache.file_key(path) for path in model_files(self.folder)]
        return cache.key(files, self.pooling, self.long_documents)

    def embed(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        pieces = self._tokenizer(
            texts,
            truncation=True,
            max_length=self._limit,
            return_overflowing_tokens=True,
            return_attention_mask=False,
            return_token_type_ids=False,
        )
        ids, owners = pieces["input_ids"], np.array(pieces["overflow_to_sample_mapping"])
        weights = np.array([len(piece) for piece in ids], np.float32)
        if self.long_documents == "cut":
            weights[1:][owners[1:] == owners[:-1]] = 0
        weights /= np.bincount(owners, weights)[owners]

        vectors = np.zeros((len(texts), self._model.config.hidden_size), np.float32)
        for batch in self._batches(ids, np.flatnonzero(weights)):
            pooled = self._pooled(torch.tensor([ids[piece] for piece in batch]))
            np.add.at(vectors, owners[batch], pooled * weights[batch, None])
        return vectors, np.bincount(owners) > 1

    def save(self, folder: Path) -> None:
        copy_files(self.folder, folder)

    def _batches(self, ids: list[list[int]], wanted: np.ndarray) -> Iterator[list[int]]:
        """Pieces of exactly equal length, so that nothing is padded."""
        budget = BATCH_TOKENS.get(self._model.device.type, BATCH_TOKENS["cuda"])
        by_length = sorted(wanted.tolist(), key=lambda piece: len(ids[piece]))
        for length, alike in groupby(by_length, key=lambda piece: len(ids[piece])):
            pieces, size = list(alike), max(1, budget // length)
            yield from (pieces[first : first + size] for first in range(0, len(pieces), size))

    @torch.inference_mode()
    def _pooled(self, ids: torch.Tensor) -> np.ndarray:
        states = self._model(input_ids=ids.to(self._model.device)).last_hidden_state
        return np.asarray((states.mean(1) if self._takes_mean else states[:, 0]).cpu())

    @cached_property
    def _takes_mean(self) -> bool:
        declared = self.folder / "1_Pooling" / "config.json"
        if self.pooling == "auto" and declared.exists():
            pooling = json.loads(declared.read_bytes())
            return bool(pooling.get("pooling_mode_mean_tokens")) or pooling.get("pooling_mode") == "mean"
        return self.pooling == "mean"

    @cached_property
    def _limit(self) -> int:
        return int(min(self._tokenizer.model_max_length, positions(self._model)))

    @property
    def _tokenizer(self) -> Any:
        return _loaded(self.folder, self.key)[0]

    @property
    def _model(self) -> Any:
        return _loaded(self.folder, self.key)[1]


@lru_cache(maxsize=1)
def _loaded(folder: Path, key: str) -> tuple[Any, Any]:
    """Kept for the process, since a worker is sent a new `Transformer` with each batch."""
    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    model = load_pretrained("AutoModel", folder, dtype=torch.float32).to(device).eval()
    return load_pretrained("AutoTokenizer", folder), model
