"""Labels as people write them, read into classes."""

import numpy as np
import polars as pl

from lupiet_mlflow.data.columns import yaml_text
from lupiet_mlflow.data.rows import Rows
from lupiet_mlflow.errors import DataError
from lupiet_mlflow.settings import OneOrMore, Settings

YES_OR_NO = ("0", "1")
_YES, _NO = ["1", "true", "t", "yes", "y"], ["0", "-1", "false", "f", "no", "n"]
_WHOLE_FLOAT = r"^(-?\d+)[.,]0+$"
_NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?%?$"
_MARKS = r"^([.?]+|#[a-z/0]+[!?]?|<na>)$"
"""What SAS, a spreadsheet or pandas writes where a value is missing. None of them names a class."""
_DOUBTFUL_NAMES = ["none", "nil", "na", "unknown", "unk", "missing", "blank", "pending", "-", "--"]
"""Among names these can be classes. Among answers of yes and no they more likely mean no answer."""


class LabelSettings(Settings):
    positive: str | None = None
    """Which of two named classes is the outcome. By default, the rarer in training."""
    missing_labels: OneOrMore[str] = ()
    """Values that stand for no label, as in `[None, "."]`."""
    classes: OneOrMore[str] = ()
    """All the classes. Needed only if some look like a mistake: fractions, or a name among numbers."""

    def read_labels(self, rows: Rows, role: str, column: str) -> pl.Series:
        """The tidy labels of a role. A value that may be a measurement, or a mark for "missing", needs a decision."""
        labels = rows.frame[role]
        labels = labels.set(_plain(labels).is_in(_plain(self.missing_labels).implode()).fill_null(False), None)
        plain = _plain(labels)
        if self.classes:
            problem = "is not in data.classes. Add it there, or to data.missing_labels."
            rows.refuse(~plain.is_in(_plain(self.classes).implode()), column, problem)
            return tidy_labels(labels)

        is_number = plain.str.contains(_NUMBER)
        rows.refuse(
            is_number & ~plain.str.contains(r"^[+-]?\d+$"),
            column,
            "is a fraction, and a label has to be a class. Turn the measurement into classes, such as 0 and 1. "
            "If such values are classes already, list them all in data.classes.",
        )
        is_answer = plain.is_in(_YES + _NO)
        doubtful = plain.str.contains(_MARKS)
        if plain.filter(is_number).n_unique() > 1:
            doubtful = ~is_number & ~is_answer
        elif plain.filter(is_answer).n_unique() > 1:
            doubtful |= plain.is_in(_DOUBTFUL_NAMES)
        if doubtful.any():
            first = labels.filter(doubtful)[:1]
            # Any other value might be a patient's id.
            harmless = _plain(first).str.contains(_MARKS).item() or _plain(first).item() in _DOUBTFUL_NAMES
            value = yaml_text(first.item()) if harmless else "that value"
            rows.refuse(
                doubtful,
                column,
                f"is unlike the other labels. If it means no label, add {{missing_labels: [{value}]}} to data. "
                f"If it is a class, list all the classes, as in {{classes: [0, 1, {value}]}}.",
            )
        return tidy_labels(labels)


def _plain(labels: pl.Series | tuple[str, ...]) -> pl.Series:
    return pl.Series(labels, dtype=pl.String).str.to_lowercase().str.replace(_WHOLE_FLOAT, "$1")


def tidy_labels(labels: pl.Series) -> pl.Series:
    """Spells yes and no as 1 and 0, and each class in its commonest letter case."""
    labels = labels.str.replace(_WHOLE_FLOAT, "$1")
    lower = labels.str.to_lowercase()
    if lower.drop_nulls().is_in(_YES + _NO).all() and not {"0", "-1"} <= set(lower):
        return lower.is_in(_YES).cast(pl.Int8).cast(pl.String)
    commonest = pl.col("label").mode().min().over(pl.col("label").str.to_lowercase())
    return labels.to_frame("label").select(commonest).to_series().alias(labels.name)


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
    for tidied, spellings in (("1", _YES), ("0", _NO)):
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
