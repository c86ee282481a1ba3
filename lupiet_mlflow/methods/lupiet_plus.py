"""`lupiet_plus`: students of cross-fitted, calibrated teachers, each with a matched control."""

from dataclasses import replace
from typing import Any

from lupiet_mlflow.cohort.windows import Window
from lupiet_mlflow.methods.arm import Arm, Plan
from lupiet_mlflow.methods.linear import LINEAR
from lupiet_mlflow.methods.plus_settings import Kind
from lupiet_mlflow.models.hybrid import Hybrid
from lupiet_mlflow.training.job import Job
from lupiet_mlflow.training.settings import TrainingSettings


def arms(plan: Plan) -> list[Arm]:
    later = plan.plus.windows(plan.window, plan.privileged)
    found = []
    for student in dict.fromkeys(plan.plus.students):
        control = _arm(plan, student, (), "lupiet_plus_control")
        found += [replace(_arm(plan, student, later, "lupiet_plus"), control=control.name), control]
    return found


def _arm(plan: Plan, student: Kind, later: tuple[Window, ...], method: str) -> Arm:
    """With no `later` windows, the early one stands in for them."""
    windows = later or (plan.window,)
    taught = f"cross-fitted teachers that read {', '.join(map(str, windows))}"
    about = f"Reads {plan.window}, taught by {taught}" + ("." if later else ": a control with no later text.")
    job = plan.job(
        plan.window,
        objective=plan.plus.objective,
        teachers=_teachers(plan, windows),
        also_windows=((str(windows[0]),) if plan.plus.reads_ahead(plan.window, plan.privileged) else ()),
        **_model(plan, student),
    )
    family = method if student == "hybrid" else f"{method}-{student}"
    return Arm(method, family, about, plan.window, job, later, suffix=plan.suffix)


def _teachers(plan: Plan, windows: tuple[Window, ...]) -> tuple[Job, ...]:
    folds = min(plan.plus.folds, len(set(plan.task.people[plan.task.rows["train"]])))
    return tuple(
        plan.job(window, left_out=(fold, folds), **_model(plan, teacher))
        for teacher in dict.fromkeys(plan.plus.teachers)
        for window in windows
        for fold in range(folds)
    )


def _model(plan: Plan, kind: Kind) -> dict[str, Any]:
    """The fields that make a job of this kind."""
    if kind == "hybrid" and not isinstance(plan.model, Hybrid):
        # The config's `training` is for its own model. Only what fits a run to the machine carries over.
        shared = {"epochs", "batch_size", "precision"} - plan.model.training_defaults.keys()
        training = TrainingSettings(**plan.training.model_dump(include=shared), **Hybrid.training_defaults)
        return {"model": Hybrid(), "training": training}
    return LINEAR if kind == "linear" else {}
