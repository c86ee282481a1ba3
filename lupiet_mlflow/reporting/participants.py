"""Who the participants are, with the cells of few patients hidden."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import polars as pl

from lupiet_mlflow.cohort.disclosure import FEWEST_PEOPLE, must_be_hidden, plain_number, safe_quantiles
from lupiet_mlflow.cohort.prepared import PreparedData
from lupiet_mlflow.cohort.subgroups import NOT_GIVEN, OTHER, members_of, subgroups_of
from lupiet_mlflow.files.labels import YES_OR_NO
from lupiet_mlflow.reporting.tables import TextTable
from lupiet_mlflow.settings import Settings

MOST_VALUES = 12
HIDDEN = "hidden"
_QUARTILES = "median (quartiles)"


class Participants(Settings):
    """It is stored as it is shown, so a hidden count is nowhere in it."""

    parts: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]

    @classmethod
    def of(cls, data: PreparedData, parts: Mapping[str, np.ndarray]) -> Self:
        """Each part has a flag for each whole case."""
        labels, data = data.labels_of_cases(), data.whole
        layout, people = data.manifest.layout, data.cases["person"].to_numpy()
        parts = {name: members for name, members in parts.items() if members.any()}
        masks, subgroups = list(parts.values()), subgroups_of(data)
        rows = [
            ["cases", *(f"{members.sum():,}" for members in masks)],
            ["patients", *(f"{len(np.unique(people[members])):,}" for members in masks)],
        ]
        if labels.drop_nulls().n_unique() > 1:  # Coded and phenotyped charts have only a mark here.
            is_yes_or_no = set(labels.drop_nulls()) == set(YES_OR_NO)
            classes = labels.replace(YES_OR_NO, ("no", "yes")) if is_yes_or_no else "class " + labels
            rows += _by_value(layout.columns.get("label", "outcome"), classes, people, masks)
        for role, name in layout.features.items():
            if role in layout.numbers:
                rows += _quartiles(name, data.cases[role], people, masks)
            elif name not in subgroups:
                rows += _by_value(name, data.cases[role].fill_null(NOT_GIVEN), people, masks)
        for name, values in subgroups.items():
            rows += _by_value(name, values, people, masks)
        return cls(parts=list(parts), rows=rows)

    def table(self) -> TextTable:
        notes = []
        if any(HIDDEN in row for row in self.rows):
            notes.append(f"A cell of under {FEWEST_PEOPLE} patients is {HIDDEN}, as is one that would give it away.")
        if any(row[0].endswith(_QUARTILES) for row in self.rows):
            notes.append("For privacy, a median or quartile is the mean of the five patients nearest to it.")
        return TextTable("Participants", ["", *self.parts], self.rows, note=" ".join(notes))


def _by_value(name: str, values: pl.Series, people: np.ndarray, parts: Sequence[np.ndarray]) -> list[list[str]]:
    known = np.any(parts, axis=0) & values.is_not_null().to_numpy()
    shown = members_of(values.filter(known), people[known], MOST_VALUES)
    if (rest := ~np.any([np.zeros(known.sum(), bool), *shown.values()], axis=0)).any():
        shown[OTHER] = rest
    columns = []
    for part in parts:
        cells = [members & part[known] for members in shown.values()]
        hidden, total = must_be_hidden([len(np.unique(people[known][cell])) for cell in cells]), part[known].sum()
        counts = (f"{cell.sum():,} ({cell.sum() / total:.0%})" if total else "" for cell in cells)
        columns.append([HIDDEN if hide else count for hide, count in zip(hidden, counts, strict=True)])
    return [[name, *[""] * len(parts)], *([f"  {value}", *row] for value, *row in zip(shown, *columns, strict=True))]


def _quartiles(name: str, values: pl.Series, people: np.ndarray, parts: Sequence[np.ndarray]) -> list[list[str]]:
    def quartiles(part: np.ndarray) -> str:
        found = [plain_number(own) for own in safe_quantiles(values.filter(part), people[part], [0.5, 0.25, 0.75])]
        return "{} ({} to {})".format(*found) if len(found) == 3 else HIDDEN

    def missing(part: np.ndarray) -> str:
        lacking = part & values.is_null().to_numpy()
        few = any(must_be_hidden([len(np.unique(people[side])) for side in (lacking, part & ~lacking)]))
        return HIDDEN if few else f"{lacking.sum():,} ({lacking.sum() / part.sum():.0%})"

    rows = [[f"{name}\n{_QUARTILES}", *map(quartiles, parts)]]
    return [*rows, [f"  {NOT_GIVEN}", *map(missing, parts)]] if values.has_nulls() else rows
