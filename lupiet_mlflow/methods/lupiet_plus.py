"""`lupiet_plus`: students of cross-fitted, calibrated teachers, each with a matched control."""

from dataclasses import replace

from lupiet_mlflow.data.windows import Window
from lupiet_mlflow.methods.arm import Arm, Plan
from lupiet_mlflow.methods.linear import LINEAR
from lupiet_mlflow.training.job import Job


def arms(plan: Plan) -> list[Arm]:
    later = plan.plus.windows(plan.window, plan.privileged)
    found = []
    for student in dict.fromkeys(plan.plus.students):
        control = _arm(plan, student, (plan.window,), "lupiet_plus_control")
        found += [replace(_arm(plan, student, later, "lupiet_plus"), control=control.name), control]
    return found


def _arm(plan: Plan, student: str, windows: tuple[Window, ...], method: str) -> Arm:
    taught = f"cross-fitted teachers that read {', '.join(map(str, windows))}"
    privileged = () if windows == (plan.window,) else windows
    about = f"Reads {plan.window}, taught by {taught}" + ("." if privileged else ": a control with no later text.")
    job = plan.job(plan.window, lesson=plan.plus.lesson, teachers=_teachers(plan, windows), **_model(student))
    name = method + "-linear" * (student == "linear") + plan.suffix
    return Arm(method, name, about, plan.window, job, privileged)


def _teachers(plan: Plan, windows: tuple[Window, ...]) -> tuple[Job, ...]:
    folds = min(plan.plus.folds, len(set(plan.task.people[plan.task.rows["train"]])))
    return tuple(
        plan.job(window, fold=(fold, folds), **_model(teacher))
        for teacher in dict.fromkeys(plan.plus.teachers)
        for window in windows
        for fold in range(folds)
    )


def _model(choice: str) -> dict[str, object]:
    return LINEAR if choice == "linear" else {}
