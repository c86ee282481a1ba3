"""What an encoder is pretrained on: its cases, its codes and its vocabulary."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from lupiet_mlflow import cache, terminal
from lupiet_mlflow.cohort.code_targets import code_targets
from lupiet_mlflow.cohort.partitions import own_partition
from lupiet_mlflow.cohort.windows import WholeTimeline
from lupiet_mlflow.errors import DataError
from lupiet_mlflow.evaluation.evidence import CodeEvidence
from lupiet_mlflow.inference.units import UnitReader
from lupiet_mlflow.text.reader import Corpus
from lupiet_mlflow.text.tokens import Tokens
from lupiet_mlflow.text.word_readers import WordReader
from lupiet_mlflow.training.job import Job
from lupiet_mlflow.training.objectives import Codes
from lupiet_mlflow.training.result import Result
from lupiet_mlflow.training.task import Task
from lupiet_mlflow.workflows.charts import in_unit
from lupiet_mlflow.workflows.pretraining.config import PretrainConfig
from lupiet_mlflow.workflows.pretraining.exclusion import excluded


@dataclass(frozen=True)
class CodedCorpus:
    settings: PretrainConfig
    """With what the user left open fitted to the corpus."""
    words: Tokens
    reader: UnitReader
    codes: tuple[str, ...]
    task: Task
    cases: dict[str, int]
    """How many are in each split, and how many were left out for each reason."""

    @classmethod
    def build(cls, settings: PretrainConfig, words: Tokens) -> Self:
        data, whole = words.data, WholeTimeline()
        rows, left_out = _rows(settings, words)
        # The codes and the vocabulary come from the cases that the registered encoder trains on.
        fitted_on = np.r_[rows["train"], rows["validation"]] if settings.refit else rows["train"]
        codes, truth = code_targets(data.cases["codes"], fitted_on, settings.codes)
        if not truth[rows["validation"]].any():
            raise DataError("No validation case has one of the codes. Add cases, or raise data.splits.validation.")

        preferred = settings.input or (None if settings.model.type == "dan" else "words")
        unit, tokens, dictionary = in_unit(words, preferred, settings.dictionary)
        starts, ends = words.spans(whole)
        size = int((ends - starts)[rows["train"]].sum())
        settings = settings.sized(size, input=unit)
        corpus = Corpus(tokens, fitted_on, [whole], settings.vocabulary)
        reader = WordReader.fit(corpus, settings.model)
        model = reader.suit(settings.model)
        training = settings.training.suited_to(model, len(rows["train"]), size)

        task = Task(
            data=cache.key(data.manifest.digest, codes, bool(settings.codes.only)),
            prepared=data.manifest.digest,
            inputs={"words": reader.inputs(corpus)},
            labels=truth,
            outputs=len(codes),
            people=data.cases["person"].to_numpy(),
            rows=rows,
            metric=settings.metric,
        )
        return cls(
            settings=settings.updated(model=model.suited_to(size), training=training),
            words=words,
            reader=UnitReader(unit, reader.vocabulary, dictionary),
            codes=tuple(codes),
            task=task,
            cases={name: len(chosen) for name, chosen in (rows | left_out).items()},
        )

    @property
    def seen(self) -> np.ndarray:
        """The training and validation cases."""
        return np.r_[self.task.rows["train"], self.task.rows["validation"]]

    def job(self) -> Job:
        model, training, seed = self.settings.model, self.settings.training, self.settings.seed
        return Job(task=self.task, model=model, training=training, window="all", objective=Codes(), seed=seed)

    def refit(self, job: Job, epochs: int) -> Job:
        """The job on training and validation cases together, with nothing left to stop it early."""
        rows = dict(self.task.rows) | {"train": self.seen, "validation": self.seen[:0]}
        return replace(job, task=replace(self.task, rows=rows), training=job.training.updated(epochs=epochs))

    def evidence(self, result: Result) -> CodeEvidence:
        rows, task = self.task.rows["validation"], self.task
        return CodeEvidence(rows, task.people[rows], task.labels[rows], expit(result.logits(rows)), self.codes)


def _rows(settings: PretrainConfig, words: Tokens) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The rows of each split, and those left out, by the reason."""
    starts, ends = words.spans(WholeTimeline())
    length = ends - starts - words.data.counts(WholeTimeline())
    left_out = {
        "excluded": np.flatnonzero(excluded(words.data, settings.exclude)),
        "too_long": np.flatnonzero(length > (settings.discard_over or np.inf)),
    }
    if settings.exclude:
        terminal.say(f"`exclude` keeps {len(left_out['excluded']):,} cases out of pretraining.")
    gone = np.concatenate(list(left_out.values()))
    rows = {split: np.setdiff1d(chosen, gone) for split, chosen in own_partition(words.data).rows.items()}
    if min(len(rows["train"]), len(rows["validation"])) < 2:
        raise DataError(
            f"Only {len(rows['train'])} training and {len(rows['validation'])} validation cases have codes "
            f"and text, after {len(gone):,} were left out by exclude or discard_over. Add cases."
        )
    return rows, left_out | {"unlabelled": np.setdiff1d(np.flatnonzero(words.data.cases["label"].is_null()), gone)}
