"""What training gives: each seed's held-out answers, and each arm's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from lupiet_mlflow.cohort.prepared import PreparedData
from lupiet_mlflow.evaluation.calibration import Calibration
from lupiet_mlflow.evaluation.predictions import Predictions, held_out_cases
from lupiet_mlflow.methods.arm import Arm
from lupiet_mlflow.training.result import Result
from lupiet_mlflow.workflows.study.inputs import StudyInputs


@dataclass(frozen=True)
class Seed:
    result: Result
    calibration: Calibration
    predictions: Predictions
    """For validation and test, calibrated on validation. A cross-fitted job is validated on all its cases."""

    @classmethod
    def of(cls, result: Result, inputs: StudyInputs) -> Self:
        task, rows = inputs.task, result.job.held_out
        logits = [result.logits(own) for own in rows.values()]
        calibration = Calibration.fit(logits[0], task.labels[rows["validation"]])
        cases = held_out_cases(rows, task.people, task.labels)
        if "subgroup" in inputs.data.cases.columns:
            cases = cases.with_columns(subgroup=_shared_subgroups(inputs.data).gather(cases["row"]))
        return cls(
            result, calibration, Predictions(cases, calibration.probabilities(np.vstack(logits)), inputs.classes)
        )


@dataclass(frozen=True)
class TrainedArm:
    arm: Arm
    inputs: StudyInputs
    seeds: tuple[Seed, ...]
    metrics: dict[str, float]
    """The mean of the seeds' scores, with `_std` and `_ensemble`."""

    @classmethod
    def of(cls, arm: Arm, inputs: StudyInputs, seeds: Sequence[Seed]) -> Self:
        ensemble = Predictions.average([seed.predictions for seed in seeds])
        metrics = _mean_and_spread([seed.predictions.metrics for seed in seeds])
        return cls(
            arm, inputs, tuple(seeds), metrics | {f"{name}_ensemble": value for name, value in ensemble.metrics.items()}
        )

    def with_folds(self, in_folds: Sequence[Self]) -> Self:
        """With the mean and spread of its test scores over the folds of cross-validation."""
        if not in_folds:
            return self
        names = [name for name in self.seeds[0].predictions.metrics if name.startswith("test/")]
        scores = _mean_and_spread([{name: fold.metrics[name] for name in names} for fold in in_folds])
        return replace(
            self,
            metrics=self.metrics
            | {name.replace("test/", "cross_validation/"): value for name, value in scores.items()},
        )


def _mean_and_spread(scores: Sequence[dict[str, float]]) -> dict[str, float]:
    """Each metric's mean, and its sample standard deviation under `_std`, which is 0 for one score."""
    summary = {}
    for name in scores[0]:
        values = [score[name] for score in scores]
        summary[name] = float(np.mean(values))
        summary[f"{name}_std"] = float(np.std(values, ddof=1)) if len(values) > 1 else 0.0
    return summary


def _shared_subgroups(data: PreparedData) -> pl.Series:
    """A value that few people have could identify them, so it is stored as `other`."""
    shared = pl.col("person").n_unique().over("subgroup") >= 5
    value = pl.when(shared).then(pl.col("subgroup").fill_null("not given")).otherwise(pl.lit("other"))
    return data.cases.select(value).to_series()
