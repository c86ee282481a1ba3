"""From prepared data and one partition to a task, and back from a model's logits to predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from lupiet_mlflow import cache, terminal
from lupiet_mlflow.data.labels import order_classes
from lupiet_mlflow.data.partitions import Partition
from lupiet_mlflow.data.prepared import PreparedData
from lupiet_mlflow.data.windows import Window
from lupiet_mlflow.errors import ConfigError
from lupiet_mlflow.evaluation.calibration import Calibration
from lupiet_mlflow.evaluation.predictions import Predictions
from lupiet_mlflow.inference.readers import Reader
from lupiet_mlflow.models.document_lstm import DocumentLSTM
from lupiet_mlflow.models.embedding import WordArchitecture
from lupiet_mlflow.models.network import Architecture
from lupiet_mlflow.text.embeddings import embed_documents
from lupiet_mlflow.text.sequences import Sequences
from lupiet_mlflow.text.tokens import Tokens
from lupiet_mlflow.text.transformer import Transformer
from lupiet_mlflow.text.vectors import read_vectors
from lupiet_mlflow.text.vocabulary import Vocabulary, VocabularySettings, fit_vocabulary
from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.training.result import Result
from lupiet_mlflow.training.task import Inputs, Task
from lupiet_mlflow.workflows.study_config import StudyConfig


@dataclass(frozen=True, kw_only=True)
class Material:
    data: PreparedData
    partition: Partition
    task: Task
    classes: tuple[str, ...]
    """Those of training, and then the rest."""
    settings: StudyConfig
    """With what the user left open fitted to the data."""
    readers: Mapping[str, Reader]
    metrics: dict[str, float]

    @classmethod
    def build(
        cls,
        settings: StudyConfig,
        tokens: Tokens,
        partition: Partition,
        windows: Sequence[Window],
        executor: Executor,
    ) -> Self:
        data, training, model = tokens.data, partition.rows["train"], settings.model
        trained = order_classes(data.cases["label"].gather(training), settings.data.positive)
        classes = (*trained, *sorted({*data.cases["label"].drop_nulls()} - {*trained}))
        numbers = {name: number for number, name in enumerate(classes)}

        vocabulary = vocabulary_of(tokens, partition, settings.vocabulary)
        words, model, metrics = word_inputs(tokens, vocabulary, settings.vocabulary, model, windows)
        inputs: dict[str, Inputs] = {"words": words}
        readers: dict[str, Reader] = {"words": vocabulary}
        if isinstance(model, DocumentLSTM):
            readers["documents"] = encoder = Transformer(
                model.encoder, model.pooling, model.long_documents
            )
            inputs["documents"], counts = _document_inputs(data, encoder, windows, executor)
            metrics |= counts
        starts, ends = tokens.spans(settings.window[0])
        size = int((ends - starts)[training].sum())
        task = Task(
            key=cache.key(
                data.manifest.digest, trained, {s: r.tolist() for s, r in partition.rows.items()}
            ),
            inputs=inputs,
            labels=data.cases["label"]
            .replace_strict(numbers, default=-1, return_dtype=pl.Int64)
            .to_numpy(),
            outputs=len(trained),
            people=data.cases["person"].to_numpy(),
            rows=partition.rows,
            metric=settings.metric or ("auroc" if len(trained) == 2 else "macro_f1"),
        )
        return cls(
            data=data,
            partition=partition,
            task=task,
            classes=classes,
            settings=settings.updated(
                model=model.suited_to(size),
                training=settings.training.suited_to(len(training), size),
                metric=task.metric,
            ),
            readers=readers,
            metrics=metrics,
        )

    def predictions(self, result: Result) -> tuple[Calibration, Predictions]:
        """A finished model's predictions for validation and test, calibrated on validation."""
        task = self.task
        validation, test = task.rows["validation"], task.rows["test"]
        logits = result.logits(validation), result.logits(test)
        calibration = Calibration.fit(logits[0], task.labels[validation])
        rows = np.r_[validation, test]
        cases = pl.DataFrame(
            {
                "row": rows,
                "group": task.people[rows].astype(np.int64),
                "split": ["validation"] * len(validation) + ["test"] * len(test),
                "label": task.labels[rows],
            }
        )
        return calibration, Predictions(
            cases, calibration.probabilities(np.vstack(logits)), self.classes
        )


def vocabulary_of(tokens: Tokens, partition: Partition, settings: VocabularySettings) -> Vocabulary:
    return fit_vocabulary(
        tokens, np.r_[partition.rows["train"], partition.rows["unlabelled"]], settings
    )


def word_inputs(
    tokens: Tokens,
    vocabulary: Vocabulary,
    settings: VocabularySettings,
    model: Architecture,
    windows: Sequence[Window],
) -> tuple[Inputs, Architecture, dict[str, float]]:
    """The inputs, the model at the width of any word vectors, and figures to log."""
    table, size = vocabulary.ids(tokens.lexicon), len(vocabulary.words)
    sequences = {
        str(window): Sequences(tokens.ids, table, *tokens.spans(window)) for window in windows
    }
    key, metrics = cache.key(vocabulary.words), {"vocabulary/size": float(size)}
    if not (settings.vectors and isinstance(model, WordArchitecture)):
        return Inputs(key, size, sequences), model, metrics

    with terminal.progress("Reading word vectors"):
        vectors = read_vectors(settings.vectors, vocabulary)
    width = vectors.table.shape[1]
    if (model := model.with_defaults(embedding_dim=width)).embedding_dim != width:
        raise ConfigError(
            f"model.embedding_dim is {model.embedding_dim}, and {settings.vectors.name} has vectors of "
            f"width {width}. Remove the key, or set it to {width}."
        )
    terminal.say(
        f"{settings.vectors.name} has {vectors.coverage:.0%} of the vocabulary's {size - 1:,} words."
    )
    metrics["vocabulary/vector_coverage"] = vectors.coverage
    return Inputs(cache.key(key, vectors.key), size, sequences, vectors.table), model, metrics


def _document_inputs(
    data: PreparedData, encoder: Transformer, windows: Sequence[Window], executor: Executor
) -> tuple[Inputs, dict[str, float]]:
    with terminal.progress("Embedding documents") as on_progress:
        found = embed_documents(
            data, max(windows, key=lambda window: window.size), encoder, on_progress, executor.map
        )
    terminal.say(
        f"Embedded {found.embedded:,} documents and reused {len(found.table) - 1 - found.embedded:,}. "
        f"{found.over_limit:,} are over the encoder's limit."
    )
    first = data.first_documents
    sequences = {
        str(w): Sequences(found.items, found.table, first, first + data.counts(w)) for w in windows
    }
    counts = {
        "documents/embedded": float(found.embedded),
        "documents/over_limit": float(found.over_limit),
    }
    return Inputs(encoder.key, found.table.shape[1], sequences), counts
