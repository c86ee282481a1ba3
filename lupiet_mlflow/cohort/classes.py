"""A cohort's classes, and the number of each."""

import numpy as np
import polars as pl

from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.labels import NO_SPELLINGS, YES_OR_NO, YES_SPELLINGS, tidy_labels


def check_classes(labels: pl.Series, column: str, source: str) -> None:
    """Class names are logged, so a column of ids or free text must not pass for labels."""
    labels = labels.drop_nulls()
    count = labels.n_unique()
    if count < 2:
        raise DataError(
            f"{source}: column '{column}' has {'only one class' if count else 'no label'} among "
            "the cohort's cases. A model needs cases of at least two classes."
        )
    if count > max(2, len(labels) // 3):
        raise DataError(
            f"{source}: column '{column}' has {count:,} different values in {len(labels):,} "
            "cases, which is too many to be classes. Name the outcome under data.columns.label."
        )


def number_labels(
    labels: pl.Series, training: np.ndarray, positive: str | None
) -> tuple[np.ndarray, tuple[str, ...], int]:
    """Each case's class number or -1, the classes, and how many of them, from the first, training has."""
    trained = _order_classes(labels.gather(training).drop_nulls(), positive)
    return *numbered_as(labels, trained), len(trained)


def numbered_as(labels: pl.Series, known: tuple[str, ...]) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each case's class number or -1, and the classes: a model's own, and then any others."""
    numbers = {name.lower(): number for number, name in enumerate(known)}
    # Where the model's classes are Y, N and Q, data with no Q has been tidied to 1 and 0.
    for tidied, spellings in (("1", YES_SPELLINGS), ("0", NO_SPELLINGS)):
        if set(labels.drop_nulls()) <= set(YES_OR_NO) and tidied not in known:
            labels = labels.replace(tidied, next((s for s in spellings if s in numbers), tidied))
    classes = (*known, *sorted(name for name in set(labels.drop_nulls()) if name.lower() not in numbers))
    numbers = {name.lower(): number for number, name in enumerate(classes)}
    return labels.str.to_lowercase().replace_strict(numbers, default=-1, return_dtype=pl.Int64).to_numpy(), classes


def is_one_of_two(name: str, labels: pl.Series) -> bool:
    classes = set(labels.drop_nulls().str.to_lowercase())
    return len(classes) == 2 and bool(classes & _spellings(name))


def _spellings(name: str) -> set[str]:
    return {name.lower(), tidy_labels(pl.Series([name]))[0]}


def _order_classes(training: pl.Series, positive: str | None) -> tuple[str, ...]:
    """The training cases' classes. Of two, the positive one is last: 1, or else the rarer."""
    counts = training.rename("label").value_counts().sort("label")
    classes = tuple(counts["label"])
    if positive is None:
        if len(classes) == 2 and classes != YES_OR_NO:
            return tuple(counts.sort("count", descending=True, maintain_order=True)["label"])
        return classes
    spellings = _spellings(positive)
    ordered = tuple(sorted(classes, key=lambda name: name.lower() in spellings))
    if len(classes) != 2 or ordered[-1].lower() not in spellings:
        raise DataError(
            f"data.positive is '{positive}', and must name one of exactly two classes. "
            f"The training cases have {len(classes)}: {', '.join(classes[:5])}."
        )
    return ordered
