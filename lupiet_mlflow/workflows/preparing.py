"""Preparing a source, and showing its profile."""

from collections.abc import Sequence

from lupiet_mlflow import terminal
from lupiet_mlflow.cohort.preparation import prepare_data
from lupiet_mlflow.cohort.windows import WholeTimeline, Window
from lupiet_mlflow.reporting.cohort_tables import cohort_tables
from lupiet_mlflow.reporting.profile import Profile
from lupiet_mlflow.sources.source import Source
from lupiet_mlflow.text.tokens import Tokens, tokenise
from lupiet_mlflow.tracking.recorder import Recorder

_WHOLE_CHARTS = (WholeTimeline(),)


def prepare_source(
    recorder: Recorder,
    name: str,
    source: Source,
    early: Sequence[Window] = _WHOLE_CHARTS,
    privileged: Sequence[Window] = (),
    limit: int | None = None,
) -> tuple[Tokens, list[Profile]]:
    """The data's words, and the profile of each early window's cohort."""
    with terminal.progress("Reading the data"):
        data = prepare_data(source, early)
    with terminal.progress("Splitting the text into words"):
        tokens = tokenise(data)
    profiles = {window: Profile.of(tokens, window, privileged, limit) for window in early}
    name = f"{name} (synthetic)" if data.manifest.synthetic else name
    recorder.data(name, data, profiles)

    terminal.say(f"Data of {name}, digest {data.manifest.digest}", style="bold")
    for table in cohort_tables(*profiles.values()):
        table.show()
    for remark in data.manifest.remarks:
        terminal.warn(remark)
    return tokens, list(profiles.values())
