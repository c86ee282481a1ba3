"""Charts with several labels, some missing, and the splits that score them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from lupiet_mlflow.cohort.classes import check_classes, is_one_of_two, number_labels
from lupiet_mlflow.cohort.partitions import assign_folds
from lupiet_mlflow.documents.columns import LABEL_PREFIX
from lupiet_mlflow.errors import DataError

MAX_CHARTS = 10_000
FEWEST_OF_A_CLASS = 3


@dataclass(frozen=True)
class Label:
    name: str
    classes: tuple[str, ...]
    values: np.ndarray
    """Each case's class, or -1."""

    def counts(self) -> dict[str, int]:
        return {name: int(np.sum(self.values == number)) for number, name in enumerate(self.classes)}


@dataclass(frozen=True, eq=False)
class Split:
    training: np.ndarray
    test: np.ndarray
    repeat: int = 0


def read_labels(cases: pl.DataFrame, positive: str | None, source: str) -> list[Label]:
    if len(cases) > MAX_CHARTS:
        raise DataError(f"{source} has {len(cases):,} labelled charts, and the limit is {MAX_CHARTS:,}. Use a sample.")
    labels, trains = [], (cases["split"] != "test").to_numpy()
    columns = cases.select(pl.selectors.starts_with(LABEL_PREFIX))
    positives = {column.name: positive for column in columns if positive and is_one_of_two(positive, column)}
    if positive and not positives:
        raise DataError(
            f"data.positive is '{positive}', and no label of two classes has it. Spell it as {source} does."
        )
    for column in columns:
        name = column.name.removeprefix(LABEL_PREFIX)
        check_classes(column, name, source)
        values, classes, _ = number_labels(column, np.arange(len(cases)), positives.get(column.name))
        counts = np.bincount(values[trains & (values >= 0)], minlength=2)
        if np.sort(counts)[-2] < FEWEST_OF_A_CLASS:
            raise DataError(
                f"{source}: column '{name}' needs two classes with {FEWEST_OF_A_CLASS} training charts "
                "each, to be tuned. Add charts, or leave it out of data.labels."
            )
        labels.append(Label(name, classes, values))
    return labels


def outer_splits(cases: pl.DataFrame, labels: list[Label], folds: int, repeats: int) -> tuple[list[Split], Split]:
    """The splits that score a classifier, and the one that fits the classifier to keep.

    A given test split is both. Otherwise all labels share repeated folds, and then all cases train.
    """
    test, places = (cases["split"] == "test").to_numpy(), np.arange(len(cases))
    final = Split(places[~test], places[test])
    if test.any():
        if unscored := [label.name for label in labels if len(set(label.values[test]) - {-1}) < 2]:
            raise DataError(
                f"The test charts have fewer than two classes of '{unscored[0]}', so it cannot be scored. Leave it out "
                "of data.labels, or have no test split: cross-validation then scores every chart."
            )
        return [final], final
    if (people := cases["person"].n_unique()) < 2 * folds:
        raise DataError(f"folds is {folds}, with {people} patients. Lower it, or add patients.")
    scored = [
        Split(np.setdiff1d(places, fold), fold, repeat)
        for repeat in range(repeats)
        for fold in assign_folds(_rarest_class(labels), cases["person"].to_numpy(), folds, repeat)
    ]
    return scored, final


def _rarest_class(labels: list[Label]) -> np.ndarray:
    """A stratum for each case: the rarest class that it has under any label."""
    values = np.array([label.values for label in labels])
    sizes = np.array([np.where(v >= 0, np.bincount(v + 1)[v + 1], np.inf) for v in values])
    rarest = sizes.argmin(axis=0)
    return np.asarray(rarest * (values.max() + 1) + values[rarest, np.arange(values.shape[1])])
