"""Nested runs. A command that resumes takes over the runs of the one that was stopped. A finished one keeps its own."""

import json
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, LoggedModelInput, Metric, Param, RunTag, ViewType
from mlflow.entities import Run as StoredRun
from mlflow.entities.model_registry import ModelVersion

from lupiet_mlflow.errors import LupietError
from lupiet_mlflow.evaluation.metrics import merit
from lupiet_mlflow.tracking.store import despite_drops, every_page, experiment_ids
from lupiet_mlflow.training.result import Epoch

PARENT = "mlflow.parentRunId"
DESCRIPTION = "mlflow.note.content"
COLOUR = "mlflow.runColor"
COMMAND_RUN = "lupiet.command_run"
"""The id of the run at the top."""
FLUSH_SECONDS = 5
_ERROR = "lupiet.error"
_LONGEST_VALUE = 5000
_KEYED_BY_USER = ("include", "exclude", "dates", "model_space", "distillation_space")
"""Their keys, such as a column's name, need not be legal in MLflow."""


ShareScores = Callable[[str], None]
"""Has the page of the logged model with this id show some scores."""


@dataclass(frozen=True)
class Run:
    client: MlflowClient
    experiment_id: str
    id: str
    inherited: dict[str, str]
    """Tags that every run below this one has too."""
    earlier: Mapping[str, StoredRun]
    """What unfinished commands under the same name left, by their keys."""
    datasets: list[DatasetInput] = field(default_factory=list)
    reused: bool = False
    """An earlier command finished this run, so it has nothing more to log."""

    def log(
        self,
        *,
        params: Mapping[str, Any] | None = None,
        tags: Mapping[str, Any] | None = None,
        metrics: Mapping[str, float] | None = None,
    ) -> None:
        now = int(1000 * time.time())
        self.client.log_batch(
            self.id,
            [Metric(name, value, now, 0) for name, value in (metrics or {}).items()],
            [Param(name, value) for name, value in flatten(params or {}).items()],
            [RunTag(name, value) for name, value in flatten(tags or {}).items()],
        )

    def log_scores(self, scores: Mapping[str, float], step: int = 0) -> ShareScores:
        now = int(1000 * time.time())

        def log(model_id: str | None) -> None:
            self.client.log_batch(self.id, [Metric(n, v, now, step, model_id=model_id) for n, v in scores.items()])

        log(None)
        return log

    def log_epochs(self, epochs: Iterable[Epoch], metric: str) -> None:
        """Logs epochs as they come, in few requests. Logging one twice leaves one point.

        `epoch/…` has each epoch's own scores, and `validation/<metric>` those of the best so far. The caller adds its
        last point, with the kept model's other scores.

        The run's device becomes the one that they ran on, which for a cached training may not be this machine's.
        """
        history: list[Epoch] = []
        pending: list[Metric] = []
        flushed = time.time()
        for epoch in epochs:
            if history and epoch.validation:
                best = max((own.validation[metric] for own in history), key=partial(merit, metric))
                pending.append(Metric(f"validation/{metric}", best, int(1000 * history[-1].ended), history[-1].number))
            history.append(epoch)
            values = {f"epoch/{name}": value for name, value in epoch.validation.items()}
            values |= {"train/loss": epoch.loss, "train/epoch_seconds": epoch.seconds}
            pending += [Metric(n, v, int(1000 * epoch.ended), epoch.number) for n, v in values.items()]
            if time.time() - flushed > FLUSH_SECONDS:
                self.client.log_batch(self.id, pending)
                pending, flushed = [], time.time()
        devices = ", ".join(dict.fromkeys(epoch.device for epoch in history))
        self.client.log_batch(self.id, pending, tags=[RunTag("lupiet.device", devices)] if devices else [])

    def log_dataset(self, name: str, digest: str, schema: object, profile: object) -> None:
        """Names the data of this run and of every later run below it."""
        source = json.dumps({"tags": {"lupiet.data_digest": digest}})
        dataset = Dataset(name, digest, "code", source, json.dumps(schema), json.dumps(profile))
        self.datasets.append(DatasetInput(dataset))
        self.inherited["lupiet.data_digest"] = digest
        despite_drops(partial(self.client.log_inputs, self.id, self.datasets))
        self.log(tags=self.inherited)

    def log_source_model(self, uri: str, version: ModelVersion | None) -> None:
        """Records a model that this run builds on, or scores. Later runs and versions name it too."""
        earlier = self.inherited.get("lupiet.source_models", "").split(", ")
        if uri not in earlier:
            self.inherited["lupiet.source_models"] = ", ".join(filter(None, [*earlier, uri]))
            self.log(tags={"lupiet.source_models": self.inherited["lupiet.source_models"]})
            if version and (source := str(version.source)).startswith("models:/m-"):
                models = [LoggedModelInput(source.removeprefix("models:/"))]
                despite_drops(partial(self.client.log_inputs, self.id, models=models))

    @contextmanager
    def artifacts(self) -> Iterator[Path]:
        """A folder whose files are logged when the block ends."""
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)
            self.client.log_artifacts(self.id, folder)

    def count_tagged(self, name: str, value: str) -> int:
        """How many runs of the whole store have this tag, deleted ones too."""
        experiments, query = experiment_ids(self.client, ViewType.ALL), f"tags.`{name}` = '{value}'"
        return sum(1 for _ in every_page(self.client.search_runs, experiments, query, ViewType.ALL))

    def earlier_tag(self, key: str, name: str) -> str | None:
        return self.earlier[key].data.tags.get(name) if key in self.earlier else None

    @contextmanager
    def child(
        self,
        kind: str,
        name: str,
        key: str,
        tags: Mapping[str, Any],
        params: Mapping[str, Any],
        *,
        afresh: bool = False,
    ) -> Iterator[Run]:
        """The run with this key, below this one. With `afresh`, a finished one is left alone."""
        own = self.inherited | flatten(tags) | {"lupiet.kind": kind, "lupiet.key": key, PARENT: self.id}
        found = self.earlier.get(key)
        finished = found is not None and found.info.status == "FINISHED"
        if found is None or (finished and afresh):
            run = replace(self, id=create_run(self.client, self.experiment_id, name, own), reused=False)
        else:
            run = replace(self, id=found.info.run_id, reused=finished)
            if not finished:
                self.client.update_run(run.id, status="RUNNING")
                if _ERROR in found.data.tags:
                    self.client.delete_tag(run.id, _ERROR)
            run.log(tags={name: value for name, value in own.items() if not (finished and name == "lupiet.device")})
        if run.reused:
            yield run
            return
        with run.ending():
            run.log(params=params)
            if self.datasets and kind != "trial":
                despite_drops(partial(self.client.log_inputs, run.id, self.datasets))
            yield run

    @contextmanager
    def ending(self) -> Iterator[None]:
        """Ends the run as the block ends. Only our own messages are stored: others could hold text."""
        try:
            yield
        except BaseException as error:
            with suppress(Exception):  # The store itself may be what failed.
                message = str(error) if isinstance(error, LupietError) else type(error).__name__
                self.log(tags={_ERROR: message})
                self.client.set_terminated(self.id, "FAILED" if isinstance(error, Exception) else "KILLED")
            raise
        self.client.set_terminated(self.id)


def create_run(client: MlflowClient, experiment_id: str, name: str, tags: dict[str, str]) -> str:
    """Exactly one run, even if the server's answer to the first attempt is lost."""
    mark, attempts = uuid.uuid4().hex, count()

    def create() -> str:
        made = client.search_runs([experiment_id], f"tags.`lupiet.mark` = '{mark}'") if next(attempts) else []
        run = made[0] if made else client.create_run(experiment_id, tags=tags | {"lupiet.mark": mark}, run_name=name)
        return str(run.info.run_id)

    return despite_drops(create)


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Nested settings under dotted names, as text. Empty ones are left out."""
    flat: dict[str, str] = {}
    for name, value in values.items():
        if isinstance(value, Mapping) and name not in _KEYED_BY_USER:
            flat |= flatten(value, f"{prefix}{name}.")
        elif isinstance(value, list | tuple) and value:
            flat[prefix + name] = ", ".join(map(str, value))[:_LONGEST_VALUE]
        elif value not in (None, [], (), {}):
            flat[prefix + name] = str(value)[:_LONGEST_VALUE]
    return flat
