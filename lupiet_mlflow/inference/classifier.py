"""A study's model: the average of its members' calibrated probabilities."""

from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from lupiet_mlflow.errors import ModelError
from lupiet_mlflow.evaluation.calibration import Calibration
from lupiet_mlflow.evaluation.metrics import decide
from lupiet_mlflow.evaluation.predictions import probability_columns
from lupiet_mlflow.files.labels import YES_OR_NO
from lupiet_mlflow.inference.encoder import Encoder
from lupiet_mlflow.inference.phrases import driving_phrases
from lupiet_mlflow.inference.predictor import SPEC_FILE, Cases, Predictor, Spec
from lupiet_mlflow.models import AnyArchitecture
from lupiet_mlflow.models.document_lstm import DocumentLSTM
from lupiet_mlflow.models.network import Network
from lupiet_mlflow.models.transformer import FineTuned
from lupiet_mlflow.text.embeddings import Embedder
from lupiet_mlflow.text.subwords import Subwords
from lupiet_mlflow.text.transformer import Transformer
from lupiet_mlflow.text.vocabulary import Vocabulary

Reader = Vocabulary | Subwords | Embedder
"""What turns a model's text into its input."""
_ENCODER = "encoder"


class ClassifierSpec(Spec):
    kind: Literal["early", "teacher"]
    classes: tuple[str, ...]
    model: AnyArchitecture
    inputs: int
    reader_key: str
    calibrations: tuple[Calibration, ...]
    """One for each member."""
    threshold: float


class Classifier(Predictor):
    spec: ClassifierSpec

    def answers(self, cases: Cases, **options: Any) -> pl.DataFrame:
        probabilities = self.probabilities(cases)
        answers = class_columns(probabilities, self.spec.classes, self.spec.threshold)
        if not options.get("explain"):
            return answers
        texts, predicted = iter(cases.texts), decide(probabilities, self.spec.threshold)
        phrases = [
            driving_phrases(list(islice(texts, count)), own, self.probabilities)
            for count, own in zip(cases.frame["documents"], predicted, strict=True)
        ]
        return answers.with_columns(phrases=pl.Series(phrases, dtype=pl.String))

    def knows(self, texts: pl.Series) -> np.ndarray:
        if isinstance(self.reader, Vocabulary):
            return self.reader.knows(texts, self._learnt_words)
        return self.reader.knows(texts)

    @cached_property
    def _learnt_words(self) -> np.ndarray:
        return np.any(np.array([member.learnt_words() for member in self.members]), axis=0)

    def probabilities(self, cases: Cases) -> np.ndarray:
        """[cases, classes]."""
        if cases.frame.is_empty():
            return np.zeros((0, len(self.spec.classes)))
        sequences = self.reader.encode(cases.texts, cases.frame["documents"].to_numpy(), self.spec.model.limit)
        members = zip(self.members, self.spec.calibrations, strict=True)
        return np.asarray(np.mean([c.probabilities(m.score(sequences)) for m, c in members], axis=0))

    @cached_property
    def members(self) -> list[Network]:
        spec, model = self.spec, self.spec.model
        if isinstance(model, FineTuned):
            model = model.updated(encoder=str(self.folder / _ENCODER))
        return [
            self.network(model, spec.inputs, len(spec.classes), f"member-{n}") for n in range(len(spec.calibrations))
        ]

    @cached_property
    def reader(self) -> Reader:
        model, own = self.spec.model, self.folder / _ENCODER
        if isinstance(model, FineTuned):
            return Subwords(str(own))
        if not isinstance(model, DocumentLSTM):
            return Vocabulary.load(self.folder)
        if (own / SPEC_FILE).exists():
            return Encoder.load(own)
        name = str(own) if own.exists() else model.encoder
        encoder = Transformer(name, model.pooling, model.long_documents, as_in_format_1=self.spec.format == 1)
        if not own.exists() and encoder.key != self.spec.reader_key:
            raise ModelError(
                f"The encoder '{model.encoder}' has changed since this model was trained on its "
                "vectors. Restore that version, or use the study's challenger, which holds a copy."
            )
        return encoder


def save_reader(folder: Path, reader: Reader, *, whole: bool) -> None:
    """A transformer is large and the same for every seed, so only a `whole` model copies it."""
    if isinstance(reader, Vocabulary):
        reader.save(folder)
    elif whole or not isinstance(reader, Transformer):
        reader.save(folder / _ENCODER)


def class_columns(probabilities: np.ndarray, classes: tuple[str, ...], threshold: float) -> pl.DataFrame:
    names = pl.Series((0, 1) if classes == YES_OR_NO else classes)
    predicted = names.gather(decide(probabilities, threshold))
    return pl.DataFrame({"prediction": predicted, **probability_columns(probabilities, classes)})
