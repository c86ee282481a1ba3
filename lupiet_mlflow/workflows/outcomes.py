"""What commands return. Each is a dict of what `--json` prints, whose keys are attributes too.

Frames are attributes alone. They may hold ids, so they are never printed with the rest.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import polars as pl

if TYPE_CHECKING:  # Reports import matplotlib, which `predict` has no need to wait for.
    from lupiet_mlflow.reporting.files import AnyRecord
    from lupiet_mlflow.reporting.page import Page
    from lupiet_mlflow.reporting.tables import TextTable


class Outcome(dict[str, Any]):
    _page: Page | None = None
    _tables: Sequence[TextTable] = ()

    def with_frames(self, **frames: pl.DataFrame | dict[str, pl.DataFrame]) -> Self:
        vars(self).update(frames)
        return self

    def showing(self, tables: Sequence[TextTable], page: Page | None = None) -> Self:
        """In a notebook: these tables, under the page's summary and verdict."""
        self._tables, self._page = tables, page and replace(page, sections=())
        return self

    def reporting(self, record: AnyRecord, page: Page) -> Self:
        """With a record's `results`, which it shows."""
        from lupiet_mlflow.reporting.files import results_of

        results, tables = results_of(record)
        return self.with_frames(results=results).showing(tables, page)

    def _repr_html_(self) -> str:
        from lupiet_mlflow.reporting.page import template

        facts = {name: value for name, value in self.items() if isinstance(value, str | int) and name != "verdict"}
        frames = {name: own for name, own in vars(self).items() if isinstance(own, pl.DataFrame)}
        return template("outcome.html").render(page=self._page, tables=self._tables, facts=facts, frames=frames)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    if not TYPE_CHECKING:  # So that a type checker notices a misspelt name.

        def __getattr__(self, key: str) -> Any:
            if key not in self:
                raise AttributeError(f"{type(self).__name__} has no '{key}'")
            return self[key]


class RunOutcome(Outcome):
    run_id: str


class ModelOutcome(RunOutcome):
    """Of a command that trained or scored a model."""

    model_uri: str
    metrics: dict[str, float]
    results: pl.DataFrame
    """As in the run's results.csv."""
    predictions: pl.DataFrame
    """The model's held-out answers, with `case_id`, `split` and `label`."""


class StudyOutcome(ModelOutcome):
    model_uris: dict[str, str]
    predictions_by_window: dict[str, pl.DataFrame]
    winner: str
    verdict: str
    trainings: int


class TrainOutcome(ModelOutcome):
    """`model_uri` and `predictions` are of the seed that did best on validation."""

    model_uris: list[str]
    trainings: int


class PretrainOutcome(ModelOutcome):
    codes: int
    trainings: int


class PhenotypeOutcome(ModelOutcome):
    winner: str


class SearchOutcome(RunOutcome):
    best: dict[str, Any]
    metrics: dict[str, float]
    trainings: int
    results: pl.DataFrame
    """A row for each trial."""


class PrepareOutcome(RunOutcome):
    data_digest: str
    cases: dict[str, int]
    dataset: str
    results: pl.DataFrame
    """Each case's `case_id`, `split`, `label` and number of `documents`."""


class PredictOutcome(RunOutcome):
    model_uri: str
    output: str | None
    cases: int
    unanswered: int
    predictions: pl.DataFrame
    """Not there if they were written to a file, and are too large to keep in memory as well."""


class MonitorOutcome(RunOutcome):
    model_uri: str
    drifted: bool
    checks: list[dict[str, Any]]
    metrics: dict[str, float]
    results: pl.DataFrame
    """The checks."""


class PromoteOutcome(RunOutcome):
    model_uri: str
    promoted: bool


class ReportOutcome(RunOutcome):
    verdict: str
    output: str | None
    results: pl.DataFrame


class UiOutcome(RunOutcome):
    links: dict[str, str]


class InitOutcome(Outcome):
    config: str
    columns: dict[str, str]


class CacheOutcome(Outcome):
    """Of what is in the cache, or of what was removed."""

    folder: str
    bytes: int
    entries: list[dict[str, Any]]
    results: pl.DataFrame
    """The entries."""


class ForgetOutcome(CacheOutcome):
    vectors: int
    unmatched: int
    """How many of the ids no prepared data had."""
    models: list[str] | None
    """The URIs of the versions that were trained on them. None if there is no store."""


class ReviewOutcome(Outcome):
    output: str
    model_uri: str
    cases: int
    errors: int
    disputed: int
    results: pl.DataFrame
    """A row for each case that was looked at, with the model's and the teachers' answers."""
