"""`train`: one arm with the configured settings, reusing or training its teacher."""

from lupiet_mlflow.evaluation.metrics import merit
from lupiet_mlflow.workflows.command import Outcome, command
from lupiet_mlflow.workflows.config_files import Config, Overrides
from lupiet_mlflow.workflows.preparing import prepare_and_log
from lupiet_mlflow.workflows.study.arms import ArmTrainer
from lupiet_mlflow.workflows.study.config import DEMO, StudyConfig
from lupiet_mlflow.workflows.study.one_arm import narrowed, one_arm
from lupiet_mlflow.workflows.study.protocol import executor_for, with_teachers
from lupiet_mlflow.workflows.study.recording import log_results
from lupiet_mlflow.workflows.study.schedule import Schedule


def train(
    config: Config | None = None, set: Overrides = (), method: str = "baseline", teacher_window: str | None = None
) -> Outcome:
    """Train one arm on every seed: a baseline, a teacher, or a student with its teacher.

    `teacher_window` is by default the longest privileged window. Nothing is searched. Of `lupiet_plus`,
    this is the first student, without its control, and its teachers read every window by default.
    """
    with command("train", StudyConfig, config or DEMO, set) as (settings, run):
        settings = narrowed(settings, method, teacher_window)
        tokens, profiles = prepare_and_log(settings, run)
        with executor_for(settings, tokens, several=settings.seeds > 1) as executor:
            arm, material = one_arm(settings, run, tokens, method, executor)
            jobs = [job for needed in with_teachers([arm]) for job in needed.jobs(settings.seeds)]
            trainer = ArmTrainer(settings.name, material, settings.seeds, executor, Schedule(jobs))
            executor.submit(jobs)
            trained = trainer.train(run, arm)

        arms = list(trainer.trained.values())
        run.log(metrics=trained.record.metrics, tags={"lupiet.arm_run": trained.run.id})
        log_results(run, material, profiles[:1], arms[::-1])
        metric = material.task.metric
        scores = [merit(metric, seed.predictions.metrics[f"validation/{metric}"]) for seed in trained.seeds]
        return Outcome(
            run_id=run.id,
            model_uri=trained.model_uris[scores.index(max(scores))],
            model_uris=list(trained.model_uris),
            metrics=trained.record.metrics,
            trainings=len(executor.trained),
        )
