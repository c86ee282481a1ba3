"""An arm is one method at one setting. A method turns a plan into its arms."""

from dataclasses import dataclass, replace
from typing import Any, Self

from lupiet_mlflow.cohort.windows import Window
from lupiet_mlflow.methods.plus_settings import PlusSettings
from lupiet_mlflow.models.network import Architecture
from lupiet_mlflow.training.job import Job
from lupiet_mlflow.training.objectives import Distillation
from lupiet_mlflow.training.settings import TrainingSettings
from lupiet_mlflow.training.task import Task


@dataclass(frozen=True)
class Arm:
    method: str
    family: str
    """Its name, whatever its early window and its share of the training cases."""
    about: str
    """One sentence for the run table and the model card."""
    window: Window
    job: Job
    """The first seed's."""
    teacher_windows: tuple[Window, ...] = ()
    teachers: tuple[Arm, ...] = ()
    """The arms that it learns from, which a study reports too."""
    control: str | None = None
    """The name of the arm that is the same in all but later text."""
    suffix: str = ""

    @property
    def name(self) -> str:
        share = "" if self.job.fraction == 1 else f"-{100 * self.job.fraction:g}pct".replace(".", "_")
        return f"{self.family}{self.suffix}{share}"

    @property
    def early(self) -> bool:
        return self.method != "teacher"

    @property
    def tags(self) -> dict[str, Any]:
        """What its runs and models can be found by."""
        return {
            "lupiet.arm": self.name,
            "lupiet.method": self.method,
            "lupiet.window": self.window,
            "lupiet.teacher_window": self.teacher_windows,
            "lupiet.train_fraction": self.job.fraction,
        }

    def jobs(self, seeds: int) -> list[Job]:
        return [self.job.with_seed(seed) for seed in range(1 if self.job.is_deterministic else seeds)]

    def on_share(self, fraction: float) -> Self:
        """The same arm on a share of the training cases, with its teachers held to that share."""
        if fraction == 1:
            return self
        job = self.job.with_fraction(fraction)
        share, whole = (job.task.count(own.rows) for own in (job, self.job))
        return replace(
            self,
            about=f"{self.about} It has {share:,} of the {whole:,} training cases.",
            job=job,
            control=None,
            teachers=tuple(teacher.on_share(fraction) for teacher in self.teachers),
        )


@dataclass(frozen=True, kw_only=True)
class Plan:
    task: Task
    model: Architecture
    training: TrainingSettings
    distillation: Distillation
    plus: PlusSettings
    window: Window
    privileged: tuple[Window, ...]
    """Shortest first."""
    suffix: str = ""
    """Tells apart the names of arms on different early windows."""
    teacher_suffix: str = ""
    """Likewise for teachers, which early windows share if they have the same cases."""

    @property
    def features(self) -> tuple[str, ...]:
        """Their reader's name, if the data has any."""
        return ("features",) if "features" in self.task.inputs else ()

    @property
    def timing(self) -> tuple[str, ...]:
        """The reader of the moment, if there are several. Every model reads it."""
        return ("moment",) if "moment" in self.task.inputs else ()

    @property
    def validation(self) -> dict[str, Any]:
        """The fields that cross-fit a job on training and validation together, if validation alone has few events."""
        return {"task": self.task.pooled, "folds": self.plus.folds} if self.task.has_few_labels else {"task": self.task}

    def job(self, window: Window, **settings: Any) -> Job:
        usual: dict[str, Any] = {
            "task": self.task,
            "model": self.model,
            "training": self.training,
            "beside": self.features,
        }
        job = Job(window=str(window), **usual | settings)
        return replace(job, beside=(*job.beside, *self.timing))

    def teacher(self, window: Window) -> Arm:
        """The same model on a privileged window. Every arm that needs it shares it."""
        about = f"A teacher that reads {window}. It cannot be deployed early."
        return Arm("teacher", f"teacher-{window.slug}", about, window, self.job(window), suffix=self.teacher_suffix)

    def baseline(self) -> Arm:
        return self.arm("baseline", f"Trained on {self.window} alone.")

    def arm(
        self, method: str, about: str, windows: tuple[Window, ...] = (), taught_by: tuple[Arm, ...] = (), **job: Any
    ) -> Arm:
        """An early arm that uses these privileged windows. `job` sets fields of its job."""
        family = "-".join([method, *(window.slug for window in windows)])
        return Arm(
            method, family, about, self.window, self.job(self.window, **job), windows, taught_by, suffix=self.suffix
        )
