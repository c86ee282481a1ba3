"""`search`: one Optuna search, of the architecture or of tau and alpha."""

from lupiet_mlflow import terminal
from lupiet_mlflow.errors import ConfigError
from lupiet_mlflow.tracking.views import how_to_open
from lupiet_mlflow.tuning.search import Search
from lupiet_mlflow.tuning.space import Target
from lupiet_mlflow.workflows import searches
from lupiet_mlflow.workflows.command import Outcome, command
from lupiet_mlflow.workflows.config_files import Config, Overrides
from lupiet_mlflow.workflows.preparing import prepare_and_log
from lupiet_mlflow.workflows.study.arms import ArmTrainer
from lupiet_mlflow.workflows.study.config import DEMO, StudyConfig
from lupiet_mlflow.workflows.study.one_arm import narrowed, one_arm
from lupiet_mlflow.workflows.study.protocol import executor_for
from lupiet_mlflow.workflows.study.saving import arm_tags
from lupiet_mlflow.workflows.study.schedule import Schedule


def search(
    config: Config | None = None,
    set: Overrides = (),
    target: str = "distillation",
    method: str = "lupiet",
    teacher_window: str | None = None,
) -> Outcome:
    """Run one search: `distillation` (tau and alpha of `method`) or `model` (the baseline's).

    A later study with the same config reuses every trial, unless it first tunes the architecture.
    """
    with command("search", StudyConfig, config or DEMO, set) as (settings, run):
        if target not in ("model", "distillation"):
            raise ConfigError(f"target: '{target}' must be distillation or model.")
        kind: Target = "model" if target == "model" else "distillation"
        if not settings.search.trials(kind):
            raise ConfigError(f"search.{kind}_trials is 0. Raise it, as in search.{kind}_trials=12.")
        method = "baseline" if kind == "model" else method
        settings = narrowed(settings, method, teacher_window)
        tokens, _ = prepare_and_log(settings, run)
        with executor_for(settings, tokens) as executor:
            arm, material = one_arm(settings, run, tokens, method, executor)
            if not (arm.job.model if kind == "model" else arm.job.objective).search_space:
                raise ConfigError(f"{method} has no {kind} settings to search. Choose another method.")
            found = Search(arm.job, kind, settings.search)
            name = "architecture" if kind == "model" else arm.name
            schedule = Schedule(teacher.job for teacher in arm.teachers)
            for teacher in arm.teachers:
                ArmTrainer(settings.name, material, 1, executor, schedule).train(run, teacher)
            record = searches.log_trials(run, found, name, arm_tags(arm), executor)
        run.log(tags=arm_tags(arm))
        searches.log_summary(run, found, record)
        retuned = kind == "distillation" and settings.search.model_trials
        reuse = "A study of this config reuses the trials" + " if search.model_trials is 0" * bool(retuned)
        terminal.say(f"{searches.describe(record)}\n{reuse}.")
        terminal.say(how_to_open(run, "search"))
        return Outcome(
            run_id=run.id,
            best=found.best.point,
            metrics={f"validation/{found.metric}": found.best.value},
            trainings=len(executor.trained),
        )
