"""The `lupiet_plus` section of a config."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field

from lupiet_mlflow.cohort.windows import Window
from lupiet_mlflow.settings import OneOrMore
from lupiet_mlflow.training.cross_fitting import CrossFitted

Kind = Literal["linear", "hybrid", "model"]
Kinds = Annotated[OneOrMore[Kind], Field(min_length=1)]


class PlusSettings(CrossFitted):
    teachers: Kinds = ("linear",)
    """`linear`, `hybrid`, or the config's `model`. Several are blended."""
    students: Kinds = ("hybrid", "linear")
    """Likewise. Each student is an arm, with a control of its own."""
    folds: int = Field(5, ge=2, le=20)
    """Each teacher is trained this many times, each time without a share of the patients."""
    stages: OneOrMore[Annotated[int, Field(ge=2, le=1000)]] = (2, 4)
    """Further teachers read these multiples of the early window, if a privileged one is longer."""
    read_ahead: bool = True
    """Students also train on each case as the shortest teacher reads it, if that is at most twice the window."""

    @property
    def objective(self) -> CrossFitted:
        return CrossFitted(**self.model_dump(include=set(CrossFitted.model_fields)))

    def suited_to(self, cases_per_class: float) -> Self:
        """A teacher that has met a class only a few times knows less of it than the label does."""
        return self.with_defaults(alpha=round(self.alpha * cases_per_class / (cases_per_class + 5), 2))

    def windows(self, early: Window, privileged: Sequence[Window]) -> tuple[Window, ...]:
        """What the teachers read, shortest first."""
        stages = [window for stage in self.stages if (window := early.times(stage)).size < privileged[-1].size]
        by_size = {window.size: window for window in (*stages, *privileged)}
        return tuple(by_size[size] for size in sorted(by_size))

    def reads_ahead(self, early: Window, privileged: Sequence[Window]) -> bool:
        """Text from much later is unlike what a student will read, and may state the outcome."""
        return self.read_ahead and self.windows(early, privileged)[0].size <= early.times(2).size
