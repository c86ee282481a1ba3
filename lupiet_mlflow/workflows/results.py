"""A command's results, in the terminal and among its run's artifacts."""

from collections.abc import Sequence

from lupiet_mlflow import terminal
from lupiet_mlflow.reporting.profile import Profile
from lupiet_mlflow.reporting.record import StudyRecord
from lupiet_mlflow.reporting.results import results_frame, results_table
from lupiet_mlflow.reporting.tables import write_csv
from lupiet_mlflow.tracking.runs import Run
from lupiet_mlflow.tracking.views import how_to_open
from lupiet_mlflow.workflows.arms import TrainedArm
from lupiet_mlflow.workflows.material import Material


def study_record(
    name: str, material: Material, profile: Profile, arms: Sequence[TrainedArm]
) -> StudyRecord:
    manifest = material.data.manifest
    return StudyRecord(
        name=name,
        metric=material.task.metric,
        classes=material.classes,
        synthetic=manifest.synthetic,
        retrospective=manifest.retrospective,
        data_digest=manifest.digest,
        profile=profile,
        arms=tuple(trained.record for trained in arms),
        winners={},
    )


def log_results(run: Run, record: StudyRecord, arms: Sequence[TrainedArm]) -> None:
    table = results_table(record)
    with run.artifacts() as folder:
        (folder / "study.json").write_text(record.model_dump_json(indent=2), encoding="utf-8")
        (folder / "results.tex").write_text(table.latex(), encoding="utf-8")
        write_csv(results_frame(record), folder / "results.csv")
    table.show()
    terminal.say(f"\n{how_to_open(run.experiment_id)}")
