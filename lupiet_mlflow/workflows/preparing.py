"""Preparing a source, and logging its dataset and profile."""

from collections.abc import Sequence

from lupiet_mlflow import terminal
from lupiet_mlflow.cohort.preparation import prepare_data
from lupiet_mlflow.cohort.windows import Window
from lupiet_mlflow.reporting.cohort_tables import cohort_tables
from lupiet_mlflow.reporting.profile import Profile
from lupiet_mlflow.sources.source import Source
from lupiet_mlflow.text.tokens import Tokens, tokenise
from lupiet_mlflow.tracking.runs import Run
from lupiet_mlflow.workflows.study.config import StudyConfig

_SCHEMA = {"mlflow_colspec": [{"type": "string", "name": name} for name in ("case_id", "group", "label", "text")]}


def prepare_and_log(settings: StudyConfig, run: Run) -> tuple[Tokens, list[Profile]]:
    return prepare_source(run, settings.name, settings.data, settings.window, settings.privileged, settings.model.limit)


def prepare_source(
    run: Run,
    name: str,
    source: Source,
    early: Sequence[Window],
    privileged: Sequence[Window] = (),
    limit: int | None = None,
) -> tuple[Tokens, list[Profile]]:
    """The data's words, and the profile of each early window's cohort. The run's counts are of the first."""
    with terminal.progress("Reading the data"):
        data = prepare_data(source, early)
    with terminal.progress("Splitting the text into words"):
        tokens = tokenise(data)
    profiles = [Profile.of(tokens, window, privileged, limit) for window in early]

    manifest = data.manifest
    marks = {"synthetic": manifest.synthetic, "retrospective": manifest.retrospective}
    run.inherited.update({f"lupiet.{mark}": "true" for mark, applies in marks.items() if applies})
    name += " (synthetic)" * manifest.synthetic
    run.log_dataset(name, manifest.digest, _SCHEMA, {"num_rows": len(data.cases), **profiles[0].cases})
    run.log(metrics=profiles[0].metrics())
    with run.artifacts() as folder:
        for window, profile in zip(early, profiles, strict=True):
            file = "profile.json" if window == early[0] else f"profile-{window.slug}.json"
            (folder / file).write_text(profile.model_dump_json(indent=2), encoding="utf-8")

    terminal.say(f"Data of {name}, digest {manifest.digest}", style="bold")
    for table in cohort_tables(*profiles):
        table.show()
    for remark in manifest.remarks:
        terminal.warn(remark)
    return tokens, profiles
