"""Text as a transformer's own subword ids, for a model that is fine-tuned."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lupiet_mlflow import cache
from lupiet_mlflow.data.prepared import PreparedData
from lupiet_mlflow.text.hub import copy_files, load_pretrained, model_files, model_folder
from lupiet_mlflow.text.sequences import Sequences
from lupiet_mlflow.text.tokens import Tokens


@dataclass(frozen=True)
class Subwords:
    name: str

    @cached_property
    def key(self) -> str:
        return cache.key([cache.file_key(path) for path in model_files(model_folder(self.name))])

    @cached_property
    def table(self) -> np.ndarray:
        return np.arange(len(self._tokenizer))

    def tokenise(self, data: PreparedData) -> Tokens:
        def build(folder: Path) -> None:
            lengths = []
            with (folder / "ids.bin").open("wb") as file:
                for texts in data.texts():
                    ids, counts = self._ids(texts)
                    ids.tofile(file)
                    lengths.append(counts)
            np.save(folder / "lengths.npy", np.concatenate(lengths))

        return Tokens(
            data, cache.entry("tokens", cache.key(data.manifest.digest, self.key, cache.code_key("text")), build)
        )

    def encode(self, texts: pl.Series, counts: np.ndarray, limit: int | None) -> Sequences:
        ids, lengths = self._ids(texts)
        return Sequences.of_documents(ids, self.table, lengths, counts, limit)

    def save(self, folder: Path) -> None:
        """The tokenizer and the model's shape. The weights are the fine-tuned model's own."""
        copy_files(model_folder(self.name), folder, weights=False)

    def _ids(self, texts: pl.Series) -> tuple[np.ndarray, np.ndarray]:
        """All the documents end to end, each closed by a separator, and their lengths."""
        tokenizer = self._tokenizer
        end = tokenizer.eos_token_id if tokenizer.sep_token_id is None else tokenizer.sep_token_id
        ids = [[*own, end] for own in tokenizer(texts.to_list(), add_special_tokens=False)["input_ids"]]
        return np.fromiter(chain.from_iterable(ids), np.int32), np.array([len(own) for own in ids])

    @cached_property
    def _tokenizer(self) -> Any:
        return load_pretrained("AutoTokenizer", model_folder(self.name))
