"""A frozen transformer that gives one vector for each document."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch

from lupiet_mlflow import cache
from lupiet_mlflow.errors import ModelError
from lupiet_mlflow.text.embeddings import Embedder

BATCH_TOKENS = {"cpu": 2048, "cuda": 32_768}
_SMALL_FILES = ["*.json", "*.txt", "*.model", "1_Pooling/config.json"]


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
        files = [cache.file_key(path) for path in self._files()]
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
        for path in self._files():
            copy = folder / path.relative_to(self.folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)

    def _files(self) -> list[Path]:
        weights = list(self.folder.glob("*.safetensors")) or self.folder.glob("pytorch_model*.bin")
        small = {path for name in _SMALL_FILES for path in self.folder.glob(name)}
        return sorted({*weights, *small})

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
            return (
                bool(pooling.get("pooling_mode_mean_tokens"))
                or pooling.get("pooling_mode") == "mean"
            )
        return self.pooling == "mean"

    @cached_property
    def _limit(self) -> int:
        positions = getattr(self._model.config, "max_position_embeddings", 512)
        # RoBERTa's positions start after its padding id.
        first = getattr(getattr(self._model, "embeddings", None), "padding_idx", -1) + 1
        return int(min(self._tokenizer.model_max_length, positions - first))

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


def model_folder(name: str) -> Path:
    """Where a model's files are. A model that has been downloaded before needs no network."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    disable_progress_bars()
    cause = "no weights"
    for offline in (True, False):
        for weights in ("model*.safetensors", "pytorch_model*.bin"):
            try:
                patterns = [*_SMALL_FILES, weights]
                folder = Path(
                    snapshot_download(name, allow_patterns=patterns, local_files_only=offline)
                )
            except Exception as error:  # The hub's client raises many unrelated types.
                cause = type(error).__name__
                break
            if any(folder.glob(weights)):
                return folder
    raise ModelError(
        f"model.encoder: '{name}' is no folder, and the hub has no such model or cannot be reached "
        f"({cause}). Check the name, or download the model and give its folder."
    )


def load_pretrained(kind: str, folder: Path, **options: Any) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return getattr(transformers, kind).from_pretrained(folder, **options)
    except (OSError, ValueError, KeyError) as error:
        raise ModelError(
            f"model.encoder: {folder} does not hold a whole transformers model with its tokenizer "
            f"({type(error).__name__}). Save both with save_pretrained."
        ) from None
