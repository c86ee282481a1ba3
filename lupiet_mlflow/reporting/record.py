"""What a study did, as stored in `record.json`. With the seeds' predictions, it rebuilds the report."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import model_validator

from lupiet_mlflow.evaluation.alerts import BEST_MACRO_F1, Alert
from lupiet_mlflow.evaluation.appraisal import Appraisal
from lupiet_mlflow.evaluation.intervals import Interval
from lupiet_mlflow.evaluation.metrics import Metric, merit
from lupiet_mlflow.reporting.profile import Profile
from lupiet_mlflow.settings import Settings

if TYPE_CHECKING:
    from lupiet_mlflow.tuning.search import Search

FORMAT = 4


class ArmRecord(Settings):
    name: str
    family: str
    """Its name, whatever its early window and its share of the training cases."""
    method: str
    window: str
    teacher_windows: tuple[str, ...]
    fraction: float
    run_id: str
    seed_runs: tuple[str, ...]
    teacher_runs: tuple[str, ...]
    control: str | None = None
    """The arm that is the same in all but later text."""
    has_seeds: bool = True
    """Whether the seed makes a difference to it."""
    folds: int = 0
    """If it was cross-fitted. Its `validation/` metrics are then of all training and validation cases."""
    cohort: str | None = None
    """The early window whose cohort it was trained and scored on. Windows with the same cases name the first."""
    about: str = ""
    network: str = ""
    """The type of its architecture."""
    test_score: Interval | None = None
    """Of a score in use, which has no predictions to compute it from."""
    metrics: dict[str, float]
    """The mean of the seeds' scores, with `_std` and `_ensemble`."""

    @model_validator(mode="before")
    @classmethod
    def _from_earlier_formats(cls, saved: dict[str, Any]) -> dict[str, Any]:
        name = saved["name"]
        return {"family": re.sub(r"(-at-\w+)?(-\w+pct)?$", "", name), "has_seeds": "linear" not in name} | saved


def ranked_on_validation(arms: Iterable[ArmRecord], metric: str) -> list[ArmRecord]:
    """By their ensembles. Cross-fitted arms are scored on other cases than the rest, and come first."""
    return sorted(arms, key=lambda arm: (not arm.folds, -merit(metric, arm.metrics[f"validation/{metric}_ensemble"])))


class ModelRecord(Settings):
    """A classifier, and how it did on the cases that it was scored on."""

    uri: str
    """Without a version if it stands for an arm's seeds, or was recorded before format 4."""
    arm: str
    outcome: str
    """What it predicts, in words."""
    reads: str
    reads_text: bool = True
    has_patients: bool = True
    """Whether the data said whose case is whose."""
    features: tuple[str, ...] = ()
    appraisal: Appraisal


class ColumnRecord(Settings):
    name: str
    kind: Literal["number", "category"]
    missing: float
    """A share of the training and validation cases."""
    auroc: float
    """Its own, out of fold on those cases."""


class TrialRecord(Settings):
    number: int
    state: str
    point: dict[str, Any]
    value: float | None
    epochs: int


class SearchRecord(Settings):
    format: int = FORMAT
    name: str
    metric: Metric
    trials: tuple[TrialRecord, ...]
    best: int
    importances: dict[str, float]

    @classmethod
    def of(cls, name: str, search: Search) -> Self:
        trials = tuple(
            TrialRecord(
                number=t.number, state=t.state, point=t.point, epochs=len(t.history), value=None if t.error else t.value
            )
            for t in search.trials
        )
        return cls(
            name=name, metric=search.metric, trials=trials, best=search.best.number, importances=search.importances()
        )


class Record(Settings):
    format: int = FORMAT
    name: str
    metric: Metric
    data_digest: str
    profile: Profile


class StudyRecord(Record):
    kind: Literal["study"] = "study"
    classes: tuple[str, ...]
    """The models' classes, and then any that training lacks."""
    synthetic: bool
    retrospective: bool
    arms: tuple[ArmRecord, ...]
    winners: dict[str, str] = {}
    """Each early window's registered arm."""
    models: dict[str, ModelRecord] = {}
    """By their windows: those that were registered, or the one arm that was trained."""
    alert: Alert = BEST_MACRO_F1
    """What set each arm's threshold. Before format 4 there was no choice."""
    features: tuple[ColumnRecord, ...] = ()
    searches: tuple[SearchRecord, ...] = ()
    folds: int = 0
    """How many folds of cross-validation the arms' `cross_validation/` metrics come from."""
    further_profiles: tuple[Profile, ...] = ()
    """Of the cohorts of the early windows after the first."""

    def profile_at(self, window: str) -> Profile:
        return next((p for p in self.further_profiles if p.windows[0].window == window), self.profile)

    def in_order(self) -> list[ArmRecord]:
        """Those on all the training cases: the registered, the other early ones by validation, scores, and teachers."""
        ranked = ranked_on_validation((arm for arm in self.arms if arm.fraction == 1), self.metric)
        return sorted(
            ranked, key=lambda a: (a.method == "teacher", a.method == "score", a.name not in self.winners.values())
        )

    def arm(self, name: str) -> ArmRecord:
        return next(arm for arm in self.arms if arm.name == name)
