"""From prepared data and one partition to a task, and back from a model's logits to predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from lupiet_mlflow import terminal
from lupiet_mlflow.cohort.classes import number_labels
from lupiet_mlflow.cohort.partitions import Partition
from lupiet_mlflow.cohort.prepared import PreparedData
from lupiet_mlflow.cohort.windows import Window
from lupiet_mlflow.errors import DataError, ModelError
from lupiet_mlflow.evaluation.calibration import Calibration
from lupiet_mlflow.evaluation.predictions import Predictions, held_out_cases
from lupiet_mlflow.inference.classifier import Reader
from lupiet_mlflow.inference.encoder import Encoder
from lupiet_mlflow.inference.fingerprints import fingerprints_of
from lupiet_mlflow.models.document_lstm import DocumentLSTM
from lupiet_mlflow.models.network import Architecture
from lupiet_mlflow.models.transformer import FineTuned
from lupiet_mlflow.text.subwords import Subwords
from lupiet_mlflow.text.tokens import Tokens
from lupiet_mlflow.text.transformer import Transformer
from lupiet_mlflow.text.vocabulary import Vocabulary
from lupiet_mlflow.tracking.fetching import is_model_uri
from lupiet_mlflow.tracking.runs import Run
from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.training.job import Job
from lupiet_mlflow.training.result import Result
from lupiet_mlflow.training.task import Task
from lupiet_mlflow.workflows import readings
from lupiet_mlflow.workflows.encoders import open_encoder
from lupiet_mlflow.workflows.study.config import StudyConfig


@dataclass(frozen=True, kw_only=True)
class StudyInputs:
    data: PreparedData
    window: Window
    """The early window whose cohort this is."""
    partition: Partition
    task: Task
    classes: tuple[str, ...]
    """Those of training, and then the rest."""
    settings: StudyConfig
    """With what the user left open fitted to the data."""
    readers: Mapping[str, Reader]
    encoders: tuple[Path, ...]
    """The folder of any registered encoder that the models build on."""
    metrics: dict[str, float]
    _fingerprints: dict[bytes, np.ndarray] = field(default_factory=dict)

    @classmethod
    def build(
        cls,
        run: Run,
        settings: StudyConfig,
        tokens: Tokens,
        window: Window,
        partition: Partition,
        windows: Sequence[Window],
        executor: Executor,
    ) -> Self:
        """Of the early `window`'s cohort. `windows` are all that any model will read."""
        data, partition = tokens.data, partition.within(tokens.data.cohort(window))
        training = partition.rows["train"]
        labels, classes, outputs = number_labels(data.cases["label"], training, settings.data.positive)
        bag = readings.words(tokens, readings.vocabulary_of(tokens, partition, settings.vocabulary), windows)
        model, reading, encoder = _model_input(run, settings, tokens, partition, windows, bag, executor)
        by_name = {"bag": bag, model.reads: reading}
        held_out = sum(len(partition.rows[split]) for split in ("validation", "test"))
        if reading.reader is bag.reader:
            partition = _without_unanswerable(partition, bag, window, labels)
        unanswered = held_out - sum(len(partition.rows[split]) for split in ("validation", "test"))
        task = Task(
            data=data.manifest.digest,
            inputs={reads: reading.inputs for reads, reading in by_name.items()},
            labels=labels,
            outputs=outputs,
            people=data.cases["person"].to_numpy(),
            rows=partition.rows,
            metric=settings.metric or ("auroc" if outputs == 2 else "macro_f1"),
            min_people=settings.vocabulary.min_people,
        )
        size = int(bag.inputs.windows[str(window)].lengths[training].sum())
        return cls(
            data=data,
            window=window,
            partition=partition,
            task=task,
            classes=classes,
            settings=settings.updated(
                model=model.suited_to(size),
                training=settings.training.suited_to(model, len(training), size),
                lupiet_plus=settings.lupiet_plus.suited_to(len(training) / outputs),
                metric=task.metric,
            ),
            readers={reads: reading.reader for reads, reading in by_name.items()},
            encoders=(encoder.folder,) if encoder else (),
            metrics=bag.metrics | reading.metrics | {"cases/unanswered": unanswered},
        )

    def trained_on(self, job: Job) -> np.ndarray:
        """Fingerprints of the cases that have shaped a model, as validation has too."""
        taught = (earlier.objective.rows(earlier.task, earlier.rows) for earlier in job.lineage)
        rows = np.unique(np.concatenate([self.task.rows["train"], self.task.rows["validation"], *taught]))
        if (key := rows.tobytes()) not in self._fingerprints:
            self._fingerprints[key] = fingerprints_of(self.data, rows, self.encoders)
        return self._fingerprints[key]

    def predictions(self, result: Result) -> tuple[Calibration, Predictions]:
        """A finished model's predictions for validation and test, calibrated on validation."""
        task = self.task
        logits = [result.logits(task.rows[split]) for split in ("validation", "test")]
        calibration = Calibration.fit(logits[0], task.labels[task.rows["validation"]])
        cases = held_out_cases(task.rows, task.people, task.labels)
        if "subgroup" in self.data.cases.columns:
            cases = cases.with_columns(subgroup=_shared_subgroups(self.data).gather(cases["row"]))
        return calibration, Predictions(cases, calibration.probabilities(np.vstack(logits)), self.classes)


def _without_unanswerable(partition: Partition, bag: readings.Reading, window: Window, labels: np.ndarray) -> Partition:
    """A served model gives no answer to a case with no word of its vocabulary, so no such case scores it."""
    assert isinstance(bag.reader, Vocabulary)
    rows = dict(partition.rows)
    for split in ("validation", "test"):
        known = bag.inputs.windows[str(window)].select(rows[split]).has_any(bag.reader.are_words)
        if not known.all():
            rows[split] = rows[split][known]
            found = f"{np.sum(~known):,} of {len(known):,} {split} cases have no word of the vocabulary in {window}"
            if len(set(labels[rows[split]]) & set(labels[rows["train"]])) < 2:
                raise DataError(f"{found}, which leaves too few to score. Check data.columns.text and the split.")
            terminal.warn(f"{found}. A model gives them no answer, so they are not scored.")
    return replace(partition, rows=rows)


def _model_input(
    run: Run,
    settings: StudyConfig,
    tokens: Tokens,
    partition: Partition,
    windows: Sequence[Window],
    bag: readings.Reading,
    executor: Executor,
) -> tuple[Architecture, readings.Reading, Encoder | None]:
    """The model, what it reads, and any registered encoder behind that."""
    model, data = settings.model, tokens.data
    held_out = np.r_[partition.rows["validation"], partition.rows["test"]]
    if settings.start_from:
        encoder, _ = open_encoder(run, settings.start_from, settings.data, data, held_out)
        return encoder.spec.model, readings.from_encoder(tokens, encoder, windows), encoder
    if isinstance(model, DocumentLSTM) and is_model_uri(model.encoder):
        encoder, uri = open_encoder(run, model.encoder, settings.data, data, held_out)
        if encoder.reader.needs_concepts:
            raise ModelError(f"{uri} reads given concepts, and a study has only text. Pretrain it with a `dictionary`.")
        return model.updated(encoder=uri), readings.documents(data, encoder, windows, executor), encoder
    if isinstance(model, DocumentLSTM):
        transformer = Transformer(model.encoder, model.pooling, model.long_documents)
        return model, readings.documents(data, transformer, windows, executor), None
    if isinstance(model, FineTuned):
        return model, readings.subwords(data, Subwords(model.encoder), windows), None
    reading, sized = readings.with_vectors(bag, settings.vocabulary, model)
    return sized, reading, None


def _shared_subgroups(data: PreparedData) -> pl.Series:
    """A value that few people have could identify them, so it is stored as `other`."""
    shared = pl.col("person").n_unique().over("subgroup") >= 5
    value = pl.when(shared).then(pl.col("subgroup").fill_null("not given")).otherwise(pl.lit("other"))
    return data.cases.select(value).to_series()
