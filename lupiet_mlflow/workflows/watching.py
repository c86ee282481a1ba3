"""Following a training or a search on the terminal."""

from collections.abc import Iterator

from lupiet_mlflow import terminal
from lupiet_mlflow.reporting.results import NAMES
from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.training.job import Job
from lupiet_mlflow.training.result import Epoch, Result
from lupiet_mlflow.tuning.search import Search, Trial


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


def watch_search(executor: Executor, search: Search, name: str) -> Iterator[Trial]:
    with terminal.progress(f"Searching {name}") as on_progress:
        yield from search.run(executor, on_progress)


def describe_search(search: Search, name: str) -> str:
    values = (
        f"{key} {value:.3g}" if isinstance(value, float) else f"{key} {value}"
        for key, value in search.best.point.items()
    )
    summary = f"search {name}: {', '.join(values)}; validation {NAMES[search.metric]} {search.best.value:.3f}"
    failed = sum(trial.state == "failed" for trial in search.trials)
    return f"{summary}; {failed} of the trials failed" if failed else summary
