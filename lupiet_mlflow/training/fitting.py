"""Running one job: early stopping on validation, checkpoints, and the best weights at the end."""

import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file

from lupiet_mlflow import cache
from lupiet_mlflow.devices import describe_device
from lupiet_mlflow.errors import TrainingError
from lupiet_mlflow.models.linear import LinearNetwork
from lupiet_mlflow.training.job import Job
from lupiet_mlflow.training.loop import Loop
from lupiet_mlflow.training.result import Epoch, Result
from lupiet_mlflow.training.starting import examples_of, new_network

CHECKPOINT_SECONDS = 5
"""Epochs shorter than this are cheaper to repeat than to save."""
OnProgress = Callable[[int, float], None]
"""Takes an epoch's number, and the share of it that is done."""


def fit(job: Job, until: int | None, on_progress: OnProgress) -> Generator[Epoch]:
    """Trains to the end, or pauses after epoch `until`. The jobs that it needs must be finished."""
    try:
        with torch.random.fork_rng(devices=[]):
            yield from _Fitting(job).run(until, on_progress)
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "allocate" not in str(error):
            raise
        raise TrainingError(
            f"Training on window {job.window} ran out of memory. Lower training.batch_size, or set "
            "model.max_tokens. Finished trainings are kept."
        ) from None


class _Fitting:
    def __init__(self, job: Job) -> None:
        self.job, self.result = job, Result(job)
        self.result.folder.mkdir(mode=0o700, exist_ok=True)
        self.writes = not torch.distributed.is_initialized() or torch.distributed.get_rank() == 0
        if self.writes:
            cache.discard(self.result.weights)  # Any that are there belong to a damaged result.
        self.sequences, self.examples = examples_of(job)
        self.validation = job.sequences(job.task.rows["validation"])
        self.network = new_network(job, self.sequences)
        self.history: list[Epoch] = []
        self.best: dict[str, torch.Tensor] = {}

    def run(self, until: int | None, on_progress: OnProgress) -> Iterator[Epoch]:
        if isinstance(self.network, LinearNetwork):
            yield from self._penalties(self.network)
        else:
            yield from self._epochs(until, on_progress)

    def _epochs(self, until: int | None, on_progress: OnProgress) -> Iterator[Epoch]:
        loop = Loop(self.network, self.sequences, self.examples, self.job.training, self.job.seed)
        self._restore(loop)
        saved = time.time()
        while not self.result.stops(self.history) and len(self.history) != until:
            number, started = len(self.history) + 1, time.time()
            loss = loop.epoch(number, lambda share: on_progress(len(self.history) + 1, share))
            epoch = self._record(loss, loop.score(self.validation), started)
            if self.result.stops(self.history):
                self._finish()
            elif number == until or time.time() - saved > CHECKPOINT_SECONDS:
                self._save(loop)
                saved = time.time()
            self._publish()
            yield epoch

    def _penalties(self, network: LinearNetwork) -> Iterator[Epoch]:
        (targets,) = self.examples.targets
        path = network.path(
            self.sequences,
            self.job.task.people[self.examples.rows],
            np.eye(self.job.task.outputs)[targets] if targets.ndim == 1 else targets,
            self.job.task.min_people,
        )
        started = time.time()
        for loss in path:
            yield self._record(loss, network.score(self.validation), started)
            started = time.time()
        self._finish()

    def _record(self, loss: float, logits: np.ndarray, started: float) -> Epoch:
        number = len(self.history) + 1
        if not (np.isfinite(loss) and np.isfinite(logits).all()):
            raise TrainingError(
                f"Training on window {self.job.window} diverged in epoch {number}: the loss is NaN or "
                f"infinite. Lower training.learning_rate (now {self.job.training.learning_rate:g})."
            )
        device = describe_device(next(iter(self.network.state_dict().values())).device)
        epoch = Epoch(number, loss, self.job.task.validate(logits), time.time() - started, time.time(), device)
        self.history.append(epoch)
        if self.result.best(self.history) is epoch:
            state = self.network.state_dict()
            self.best = {name: value.to("cpu", copy=True).contiguous() for name, value in state.items()}
        return epoch

    def _publish(self) -> None:
        if self.writes and len(self.history) > len(self.result.history()):
            self.result.save_history(self.history)

    def _finish(self) -> None:
        if self.writes:
            self.result.save_history(self.history)
            with cache.storing(self.result.weights) as draft:
                save_file(self.best, draft)
            cache.discard(self.result.checkpoint)

    def _save(self, loop: Loop) -> None:
        if self.writes:
            state = {
                "network": self.network.state_dict(),
                "optimizer": loop.optimizer.state_dict(),
                "best": self.best,
                "history": [asdict(epoch) for epoch in self.history],
            }
            with cache.storing(self.result.checkpoint) as draft, draft.open("wb") as file:
                torch.save(state, file)

    def _restore(self, loop: Loop) -> None:
        if cache.is_intact(self.result.checkpoint):
            state: dict[str, Any] = torch.load(self.result.checkpoint, "cpu", weights_only=True)
            self.network.load_state_dict(state["network"])
            loop.optimizer.load_state_dict(state["optimizer"])
            self.best, self.history = state["best"], [Epoch(**epoch) for epoch in state["history"]]
            self._publish()
