"""Which cases train, validate and test: in the data's own split, or in folds of cross-validation."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from pydantic import Field

from lupiet_mlflow.cohort.prepared import PreparedData
from lupiet_mlflow.cohort.splits import SPLITS, check_splits
from lupiet_mlflow.cohort.windows import Window
from lupiet_mlflow.errors import DataError
from lupiet_mlflow.settings import Settings


class CrossValidation(Settings):
    folds: int = Field(5, ge=3, le=100)
    """Each fold is the test set once, with the next fold as its validation set."""
    repeats: int = Field(2, ge=1, le=100)
    """How many times the patients are dealt into folds."""
    seeds: int = Field(1, ge=1)
    """Seeds of each arm in each fold."""


@dataclass(frozen=True)
class Partition:
    rows: dict[str, np.ndarray]
    """The labelled cases of each split, the `unlabelled` ones that training may use, and `unlabelled_validation`."""
    fold: str | None = None

    @property
    def to_learn_from(self) -> np.ndarray:
        """The cases whose text may shape a vocabulary."""
        return np.r_[self.rows["train"], self.rows["unlabelled"]]

    def within(self, cohort: np.ndarray) -> Partition:
        """Only the cases that a mask has."""
        return Partition({name: rows[cohort[rows]] for name, rows in self.rows.items()}, self.fold)

    def of_rows(self, data: PreparedData) -> Partition:
        """From cases to the rows that they have in this data."""
        return Partition(
            {name: np.flatnonzero(np.isin(data.case_rows, own)) for name, own in self.rows.items()}, self.fold
        )


def own_partition(data: PreparedData) -> Partition:
    return _partition(data.cases)


def fold_partitions(data: PreparedData, settings: CrossValidation, windows: Sequence[Window]) -> list[Partition]:
    labelled = data.cases.drop_nulls("label")
    if (people := labelled["person"].n_unique()) < settings.folds:
        raise DataError(f"cross_validation.folds is {settings.folds}, with {people} patients. Lower it.")
    partitions = []
    for repeat in range(settings.repeats):
        folds = list(assign_folds(labelled["label"].to_numpy(), labelled["person"].to_numpy(), settings.folds, repeat))
        for number, test in enumerate(folds):
            sides = {"test": test, "validation": folds[(number + 1) % len(folds)]}
            side_of = {p: side for side, rows in sides.items() for p in labelled["person"].gather(rows)}
            cases = data.cases.with_columns(split=pl.col("person").replace_strict(side_of, default="train"))
            name = f"repeat {repeat + 1}, fold {number + 1}"
            for window in windows:
                check_splits(cases.filter(data.cohort(window)), f"cross_validation ({name}), at {window}")
            partitions.append(_partition(cases, name))
    return partitions


def assign_folds(labels: np.ndarray, people: np.ndarray, folds: int, seed: int) -> Iterator[np.ndarray]:
    """The places of each fold's cases. A person's stay together, and the classes are spread evenly."""
    from sklearn.model_selection import StratifiedGroupKFold

    if np.unique(labels, return_counts=True)[1].max() < folds:
        raise DataError(f"No class has enough cases for {folds} folds. Lower the number of folds.")
    with warnings.catch_warnings(action="ignore"):  # A class may have fewer cases than there are folds.
        splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
        dealt = [held_out for _, held_out in splitter.split(labels, labels, people)]
    return iter(dealt)


def _partition(cases: pl.DataFrame, fold: str | None = None) -> Partition:
    labelled = pl.col("label").is_not_null()
    rows = {split: cases.filter(labelled, split=split)["row"] for split in SPLITS}
    rows["unlabelled"] = cases.filter(~labelled, split="train")["row"]
    rows["unlabelled_validation"] = cases.filter(~labelled, split="validation")["row"]
    return Partition({name: chosen.cast(pl.Int64).to_numpy() for name, chosen in rows.items()}, fold)
