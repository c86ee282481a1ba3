"""The end of a study or a single training: its report, its table, and the way to the UI."""

from collections.abc import Sequence
from typing import Any

from lupiet_mlflow import terminal
from lupiet_mlflow.reporting.profile import Profile
from lupiet_mlflow.reporting.record import StudyRecord
from lupiet_mlflow.reporting.results import results_table
from lupiet_mlflow.tracking.runs import Run
from lupiet_mlflow.tracking.views import how_to_open
from lupiet_mlflow.workflows.reports import log_report
from lupiet_mlflow.workflows.study.arms import TrainedArm
from lupiet_mlflow.workflows.study.inputs import StudyInputs


def log_results(
    run: Run, material: StudyInputs, profiles: Sequence[Profile], arms: Sequence[TrainedArm], **findings: Any
) -> str:
    """Returns the verdict. `findings` are further fields of the record."""
    manifest = material.data.manifest
    record = StudyRecord(
        name=material.settings.name,
        metric=material.task.metric,
        classes=material.classes,
        synthetic=manifest.synthetic,
        retrospective=manifest.retrospective,
        data_digest=manifest.digest,
        profile=profiles[0],
        further_profiles=tuple(profiles[1:]),
        arms=tuple(trained.record for trained in arms),
        **findings,
    )
    page = log_report(run, record, {t.arm.name: [seed.predictions for seed in t.seeds] for t in arms})
    results_table(record).show()
    terminal.say(f"\n{page.verdict}", style="bold")
    terminal.say(
        "\n".join([*page.findings, *page.cautions[record.synthetic :], "", how_to_open(run, "report", "arms")])
    )
    return page.verdict
