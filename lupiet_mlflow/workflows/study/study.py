"""`study`: prepare, search, train every arm on every seed, compare, register and report."""

from collections.abc import Sequence
from dataclasses import replace

from lupiet_mlflow import cache, terminal
from lupiet_mlflow.cohort.partitions import Partition, fold_partitions, own_partition
from lupiet_mlflow.cohort.windows import Window
from lupiet_mlflow.reporting.record import best_on_validation
from lupiet_mlflow.text.tokens import Tokens
from lupiet_mlflow.tracking.registry import RegisteredModel
from lupiet_mlflow.tracking.runs import Run
from lupiet_mlflow.tracking.views import install_views
from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.workflows.command import Outcome, command, log_config
from lupiet_mlflow.workflows.config_files import Config, Overrides
from lupiet_mlflow.workflows.preparing import prepare_and_log
from lupiet_mlflow.workflows.study.arms import TrainedArm, mean_and_spread
from lupiet_mlflow.workflows.study.config import DEMO, StudyConfig
from lupiet_mlflow.workflows.study.inputs import StudyInputs
from lupiet_mlflow.workflows.study.protocol import Protocol, executor_for
from lupiet_mlflow.workflows.study.recording import log_results
from lupiet_mlflow.workflows.study.saving import publish
from lupiet_mlflow.workflows.study.schedule import Schedule


def study(config: Config | None = None, set: Overrides = ()) -> Outcome:
    """Prepare, search, train every arm on every seed, compare, register and report.

    With no config, this runs on the synthetic demo cohort.
    """
    with command("study", StudyConfig, config or DEMO, set) as (settings, run):
        tokens, profiles = prepare_and_log(settings, run)

        with executor_for(settings, tokens) as executor:
            main, *folds = _protocols(run, settings, tokens, executor)
            material = main.materials[settings.window[0]]
            log_config(run, material.settings)
            install_views(run, material.task.metric, "arms", "curves", "search")
            run.log(metrics=material.metrics)

            schedule = Schedule(
                (job for protocol in (main, *folds) for job in protocol.seed_jobs()),
                (job for protocol in (main, *folds) for job in protocol.trial_jobs()),
            )
            supporting = f", and {schedule.supporting} that support them" * bool(schedule.supporting)
            terminal.say(f"\nThis study has {schedule.total} trainings{supporting}. Any in the cache are reused.")
            arms = main.run(run, executor, schedule)
            if folds:
                in_folds = [_run_fold(run, fold, executor, schedule) for fold in folds]
                arms = _with_cross_validation(arms, in_folds)

        winners = {window: _winner(arms, str(window)) for window in settings.window}
        uris = {}
        for window, winner in winners.items():
            name = settings.name if window == settings.window[0] else f"{settings.name}-{window.slug}"
            uris[str(window)] = _register_challenger(name, winner)

        first = winners[settings.window[0]]
        run.log(metrics=first.record.metrics, tags={"lupiet.winner": first.arm.name})
        names = {str(window): winner.arm.name for window, winner in winners.items()}
        verdict = log_results(run, material, profiles, arms, winners=names, searches=main.searched, folds=len(folds))
        return Outcome(
            run_id=run.id,
            model_uri=uris[str(settings.window[0])],
            model_uris=uris,
            winner=first.arm.name,
            verdict=verdict,
            metrics=first.record.metrics,
            trainings=len(executor.trained),
        )


def _protocols(run: Run, settings: StudyConfig, tokens: Tokens, executor: Executor) -> list[Protocol]:
    """The protocol on the data's own split, and then on each fold of any cross-validation."""

    def material(settings: StudyConfig, window: Window, partition: Partition) -> StudyInputs:
        return StudyInputs.build(run, settings, tokens, window, partition, settings.windows, executor)

    own = own_partition(tokens.data)
    first = material(settings, settings.window[0], own)
    if len(first.classes) == 2:  # In another cohort or fold, the other class may be the rarer.
        settings = settings.updated(data=settings.data.updated(positive=first.classes[1]))
    materials = {first.window: first}
    for window in settings.window[1:]:
        new = material(settings, window, own)
        materials[window] = next((earlier for earlier in materials.values() if earlier.task.key == new.task.key), new)
    main = Protocol(materials, settings.seeds)
    main.check()
    if not (folds := settings.cross_validation):
        return [main]

    def on_fold(fold: Partition) -> Protocol:
        cohorts = {
            window: material(settings, window, fold) for window in materials if materials[window].window == window
        }
        return Protocol({window: cohorts[materials[window].window] for window in materials}, folds.seeds)

    return [main, *map(on_fold, fold_partitions(tokens.data, folds, settings.window))]


def _winner(arms: Sequence[TrainedArm], window: str) -> TrainedArm:
    """Early arms compete on the whole training set."""
    rivals = {t.arm.name: t for t in arms if t.arm.early and t.record.window == window and t.record.fraction == 1}
    return rivals[best_on_validation((t.record for t in rivals.values()), arms[0].arm.job.task.metric).name]


def _register_challenger(name: str, winner: TrainedArm) -> str:
    registered = RegisteredModel(winner.run.client, name)
    teachers = winner.record.teacher_runs
    version = publish(registered, winner.run, winner.arm, winner.seeds, winner.material, teachers, to_deploy=True)
    return registered.challenge(version)


def _run_fold(run: Run, protocol: Protocol, executor: Executor, schedule: Schedule) -> list[TrainedArm]:
    """A fold repeats the whole protocol, searches included, so that its test cases decide nothing."""
    material = protocol.materials[protocol.settings.window[0]]
    fold = str(material.partition.fold)
    with run.child("fold", fold, cache.key(material.task.key, fold), {"lupiet.fold": fold}, {}) as child:
        return protocol.run(child, executor, schedule)


def _with_cross_validation(arms: list[TrainedArm], folds: list[list[TrainedArm]]) -> list[TrainedArm]:
    """Adds to each arm the mean and spread of its test scores over the folds."""
    extended = []
    for trained, *in_folds in zip(arms, *folds, strict=True):
        names = [name for name in trained.ensemble.metrics if name.startswith("test/")]
        scores = mean_and_spread([{name: fold.record.metrics[name] for name in names} for fold in in_folds])
        metrics = {name.replace("test/", "cross_validation/"): value for name, value in scores.items()}
        trained.run.log(metrics=metrics)
        extended.append(replace(trained, record=trained.record.updated(metrics=trained.record.metrics | metrics)))
    return extended
