"""Narrowing a study to one arm, as `train` and `search` do."""

from dataclasses import replace

from lupiet_mlflow.cohort.partitions import own_partition
from lupiet_mlflow.cohort.windows import parse_window
from lupiet_mlflow.errors import ConfigError, did_you_mean
from lupiet_mlflow.methods import METHODS
from lupiet_mlflow.methods.arm import Arm
from lupiet_mlflow.workflows.study.config import StudyConfig
from lupiet_mlflow.workflows.study.design import Design, check_teachers_see_more
from lupiet_mlflow.workflows.study.inputs import InputsReader


def narrowed(settings: StudyConfig, method: str, teacher_window: str | None) -> StudyConfig:
    """The config with only this method and this teacher, checked again."""
    if method not in (known := [*METHODS, "teacher"]):
        hint = did_you_mean(method, known) or f" Choose among {', '.join(known)}."
        raise ConfigError(f"method: '{method}' is not a method.{hint}")
    try:
        changes = {"privileged": parse_window(teacher_window)} if teacher_window else {}
        return settings.updated(methods="baseline" if method == "teacher" else method, **changes)
    except ValueError as error:
        cause = error.errors()[0]["ctx"]["error"] if hasattr(error, "errors") else error
        raise ConfigError(f"{'teacher_window' if teacher_window else 'method'}: {cause}") from None


def one_arm(settings: StudyConfig, reader: InputsReader, method: str, seeds: int) -> tuple[Arm, Design]:
    """A method's arm on the first early window, with the longest privileged one."""
    alone = method in ("linear", "baseline", "self_distillation")
    windows = settings.window[:1] if alone else settings.windows
    inputs = reader.read(settings, settings.window[0], own_partition(reader.tokens.data), windows)
    design = Design({inputs.window: inputs}, seeds)
    (plan,) = design.plans()
    longest = settings.privileged[-1]
    arms = [plan.teacher(longest)] if method == "teacher" else METHODS[method](plan)
    arm = next((a for a in arms if a.teacher_windows == (longest,)), arms[0])
    check_teachers_see_more([arm], inputs.window, inputs)
    return replace(arm, control=None), design
