"""`prepare`: read, check, split and window the data, and log the dataset and its profile."""

from lupiet_mlflow import terminal
from lupiet_mlflow.cohort.partitions import own_partition
from lupiet_mlflow.workflows.command import Outcome, command
from lupiet_mlflow.workflows.config_files import Config, Overrides
from lupiet_mlflow.workflows.preparing import prepare_and_log
from lupiet_mlflow.workflows.readings import vocabulary_of
from lupiet_mlflow.workflows.study.config import DEMO, StudyConfig


def prepare(config: Config | None = None, set: Overrides = ()) -> Outcome:
    """Read, check, split and window the data, and log the dataset and its profile."""
    with command("prepare", StudyConfig, config or DEMO, set) as (settings, run):
        tokens, profiles = prepare_and_log(settings, run)
        partition = own_partition(tokens.data).within(tokens.data.cohort(settings.window[0]))
        words = len(vocabulary_of(tokens, partition, settings.vocabulary).words)
        run.log(params=settings.model_dump(mode="json", include={"name", "data", "window", "privileged"}))
        run.log(metrics={"vocabulary/size": words})
        dataset = tokens.data.folder / "dataset"
        terminal.say(f"The vocabulary has {words:,} words. The DatasetDict is in {dataset}")
        digest = tokens.data.manifest.digest
        return Outcome(run_id=run.id, data_digest=digest, cases=profiles[0].cases, dataset=str(dataset))
