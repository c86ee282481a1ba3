"""A pretrained billing-code encoder: from a case's documents to one vector."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from lupiet_mlflow import cache
from lupiet_mlflow.checksums import file_digest
from lupiet_mlflow.cohort.cases import Cases
from lupiet_mlflow.errors import DataError, ModelError
from lupiet_mlflow.inference.predictor import Predictor, Spec, read_spec
from lupiet_mlflow.inference.units import Unit, UnitReader
from lupiet_mlflow.models import AnyEncoder
from lupiet_mlflow.models.encoder import Layer
from lupiet_mlflow.models.network import Network
from lupiet_mlflow.text.embeddings import Embedder
from lupiet_mlflow.text.reader import Corpus, Inputs
from lupiet_mlflow.text.tokens import tokenise
from lupiet_mlflow.text.word_readers import WordReader

WEIGHTS = "encoder.safetensors"


class EncoderSpec(Spec):
    kind: Literal["encoder"] = "encoder"
    model: AnyEncoder
    unit: Unit
    codes: tuple[str, ...]
    collapsed: bool
    layer: Layer


class Encoder(Predictor, Embedder):
    spec: EncoderSpec

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(folder, EncoderSpec.model_validate(read_spec(folder)))

    @property
    def layer_names(self) -> tuple[Layer, ...]:
        return self.spec.model.layers

    @property
    def unit(self) -> Unit:
        return self.spec.unit

    @property
    def needs_concepts(self) -> bool:
        return self.reader.needs_concepts

    def answers(self, cases: Cases, **options: Any) -> pl.DataFrame:
        layer = options.get("layer") or self.spec.layer
        if layer not in self.spec.model.layers:
            raise DataError(f"layer must be one of {', '.join(self.spec.model.layers)}.")
        features = self.features(cases, layer)
        names = self.spec.codes if layer == "codes" else [f"feature_{n}" for n in range(features.shape[1])]
        return pl.DataFrame(features.astype(np.float64), list(names), orient="row")

    def knows(self, texts: pl.Series) -> np.ndarray:
        return self.reader.knows(texts, self.encoder.learnt_words())

    def features(self, cases: Cases, layer: Layer) -> np.ndarray:
        return self.layers(cases, [layer])[0]

    def layers(self, cases: Cases, layers: Sequence[Layer]) -> list[np.ndarray]:
        """Each layer's features, from one pass."""
        hidden: Any = self.encoder.hidden
        widths = {"pool": hidden.in_features, "hidden": hidden.out_features, "codes": len(self.spec.codes)}
        ends = np.cumsum([widths[layer] for layer in layers])
        features = np.zeros((0, ends[-1]), np.float32)
        if len(cases.frame):
            features = self.encoder.score(self.reader.encode(cases, self.spec.model.limit), layers=layers)
        return np.hsplit(features, ends[:-1])

    @cached_property
    def reader(self) -> UnitReader:
        return UnitReader.load(self.folder, self.spec.unit)

    @cached_property
    def encoder(self) -> Network:
        return self.spec.model.load(len(self.reader.vocabulary.words), len(self.spec.codes), self.weights)

    @property
    def weights(self) -> Path:
        return self.folder / WEIGHTS

    @cached_property
    def key(self) -> str:
        return cache.key([file_digest(path) for path in sorted(self.folder.iterdir())])

    def embed(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        documents = Cases(pl.DataFrame({"documents": [1] * len(texts)}), pl.Series(texts))
        return self.features(documents, self.spec.layer), np.zeros(len(texts), bool)

    def as_start(self, corpus: Corpus) -> tuple[WordReader, Inputs]:
        """For fine-tuning: the corpus in this encoder's own vocabulary, with its weights to start from."""
        if self.spec.unit != "words":
            raise ModelError("An encoder of concepts cannot be fine-tuned on words. Give one that reads words.")
        reader = WordReader(self.reader.vocabulary)
        inputs = reader.inputs(replace(corpus, tokens=tokenise(corpus.tokens.data, signs=reader.vocabulary.signs)))
        return reader, replace(inputs, key=self.key, weights=self.weights, metrics={})

    def save(self, folder: Path) -> None:
        shutil.copytree(self.folder, folder)

    def __reduce__(self) -> Any:
        """A worker loads its own copy."""
        return self.load, (self.folder,)
