"""Following one training under a progress bar."""

from collections.abc import Iterator

from lupiet_mlflow import terminal
from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.training.job import Job
from lupiet_mlflow.training.result import Epoch, Result


def watch(executor: Executor, job: Job, description: str) -> Iterator[Epoch]:
    """Follows a job under a progress bar, which is full at the last epoch that it may run."""
    history: list[Epoch] = []

    def share_done(epoch: int, share: float) -> float:
        best = Result(job).best(history).number if history else 1
        return min(1, (epoch - 1 + share) / min(job.epochs, best + job.training.patience))

    with terminal.progress(description) as show:
        for epoch in executor.follow(job, on_progress=lambda *place: show(share_done(*place))):
            history.append(epoch)
            yield epoch
