"""`train`: one arm with the configured settings, reusing or training its teacher."""

from lupiet_mlflow.data.partitions import own_partition
from lupiet_mlflow.data.windows import parse_window
from lupiet_mlflow.errors import ConfigError, did_you_mean
from lupiet_mlflow.evaluation.metrics import merit
from lupiet_mlflow.methods import METHODS
from lupiet_mlflow.methods.arm import Arm
from lupiet_mlflow.text.tokens import Tokens
from lupiet_mlflow.tracking.runs import Run
from lupiet_mlflow.tracking.views import install_views
from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.workflows.arms import ArmTrainer
from lupiet_mlflow.workflows.command import Outcome, command, log_config
from lupiet_mlflow.workflows.config_files import Config, Overrides
from lupiet_mlflow.workflows.material import Material
from lupiet_mlflow.workflows.prepare import prepare_and_log
from lupiet_mlflow.workflows.protocol import Protocol, executor_for, with_teachers
from lupiet_mlflow.workflows.results import log_results
from lupiet_mlflow.workflows.schedule import Schedule
from lupiet_mlflow.workflows.study_config import DEMO, StudyConfig


def train(
    config: Config | None = None, set: Overrides = (), method: str = "baseline", teacher_window: str | None = None
) -> Outcome:
    """Train one arm on every seed: a baseline, a teacher, or a student with its teacher.

    `teacher_window` is by default the longest privileged window. Nothing is searched.
    """
    with command("train", StudyConfig, config or DEMO, set) as (settings, run):
        settings = narrowed(settings, method, teacher_window)
        tokens, profile = prepare_and_log(settings, run)
        with executor_for(settings, tokens, several=settings.seeds > 1) as executor:
            arm, material = one_arm(settings, run, tokens, method, executor)
            jobs = [job for needed in with_teachers([arm]) for job in needed.jobs(settings.seeds)]
            trainer = ArmTrainer(settings.name, material, settings.seeds, executor, Schedule(jobs))
            executor.submit(jobs)
            trained = trainer.train(run, arm)

        arms = list(trainer.trained.values())
        run.log(metrics=trained.record.metrics, tags={"lupiet.arm_run": trained.run.id})
        log_results(run, material, profile, arms[::-1])
        metric = material.task.metric
        scores = [merit(metric, seed.predictions.metrics[f"validation/{metric}"]) for seed in trained.seeds]
        return Outcome(
            run_id=run.id,
            model_uri=trained.model_uris[scores.index(max(scores))],
            model_uris=list(trained.model_uris),
            metrics=trained.record.metrics,
            trainings=len(executor.trained),
        )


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


def one_arm(settings: StudyConfig, run: Run, tokens: Tokens, method: str, executor: Executor) -> tuple[Arm, Material]:
    """A method's arm on the first early window, with the longest privileged one."""
    alone = method in ("linear", "baseline", "self_distillation")
    windows = settings.window[:1] if alone else settings.windows
    material = Material.build(run, settings, tokens, own_partition(tokens.data), windows, executor)
    log_config(run, material.settings)
    install_views(run, material.task.metric, "arms", "curves", "search")
    plan = Protocol(material, settings.seeds).plan()
    longest = settings.privileged[-1]
    arms = [plan.teacher(longest)] if method == "teacher" else METHODS[method](plan)
    return next((a for a in arms if a.teacher_windows == (longest,)), arms[0]), material
