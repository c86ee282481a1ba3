"""The MLflow store that the user's own MLflow settings name."""

import logging
import os
import re
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import mlflow
from mlflow import MlflowClient
from mlflow.entities import ViewType
from mlflow.exceptions import MlflowException
from sqlalchemy import make_url
from sqlalchemy.exc import SQLAlchemyError

from lupiet_mlflow import cache
from lupiet_mlflow.errors import TrackingError
from lupiet_mlflow.tracking.moving import follow_artifacts

_WAITS = (0.5, 2, 8)
_SQLITE = "sqlite:///"


def store_uri() -> str:
    """The store's address, with a relative SQLite path made absolute."""
    uri = mlflow.get_tracking_uri()
    return _SQLITE + str(Path(uri.removeprefix(_SQLITE)).absolute()) if uri.startswith(_SQLITE) else uri


def without_password(text: str) -> str:
    return re.sub(r"(?<=://)([^\s/:@]*):\S*@", r"\1:***@", text)


def has_store() -> bool:
    """`open_store` would make a SQLite file that is not there."""
    return not store_uri().startswith(_SQLITE) or Path(make_url(store_uri()).database or "").exists()


def open_store() -> MlflowClient:
    if mlflow.get_registry_uri().startswith(("databricks-uc", "uc:")):
        raise TrackingError(
            "The model registry is a Unity Catalog, which takes only names of the form catalog.schema.model, and so "
            "not ours. Set MLFLOW_REGISTRY_URI to another registry, such as `databricks` for the workspace's own."
        )
    for noisy in ("mlflow", "alembic", "urllib3"):
        logging.getLogger(noisy).setLevel(logging.ERROR)
    # Two processes that create one store at once race in its migrations.
    with cache.lock(cache.folder("commands") / cache.key(store_uri())):
        if store_uri().startswith(_SQLITE):
            path = Path(make_url(store_uri()).database or "")
            if not path.exists():
                _create_whole(path)
        client = MlflowClient()
        client.search_registered_models(max_results=1)
        if store_uri().startswith(_SQLITE):
            follow_artifacts(path)
    return client


def _create_whole(path: Path) -> None:
    """A store whose first migrations were interrupted never opens again, so they run elsewhere."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        draft = Path(folder) / "mlflow.db"
        MlflowClient(f"{_SQLITE}{draft}", f"{_SQLITE}{draft}").search_registered_models(max_results=1)
        path.parent.mkdir(parents=True, exist_ok=True)
        whole = path.with_name(f".{path.name}.{os.getpid()}.partial")
        with closing(sqlite3.connect(draft)) as source, closing(sqlite3.connect(whole)) as target:
            source.backup(target)
        # Another user, whose lock is not ours, may have made the store meanwhile.
        if not path.exists():
            whole.replace(path)
        whole.unlink(missing_ok=True)


@contextmanager
def store_errors() -> Iterator[None]:
    try:
        yield
    except (MlflowException, SQLAlchemyError, sqlite3.Error) as error:
        cause = str(error).splitlines()[0][:300]
        raise TrackingError(
            without_password(f"The MLflow store at {store_uri()} failed: {cause.rstrip('.')}. ")
            + "Check MLFLOW_TRACKING_URI, your login and the free space. Finished trainings are "
            "kept, so the same command resumes."
        ) from None


def despite_drops[T](write: Callable[[], T]) -> T:
    """Repeats a write that is safe to repeat if the connection drops in the middle of it.

    MLflow waits for a server that is down, but does not resend a write that may have arrived, nor one
    that the server's own database was too busy for.
    """
    for wait in _WAITS:
        try:
            return write()
        except MlflowException as error:
            dropped = re.search("Connection (aborted|broken)|Read timed out|error code 50[234]", str(error))
            if not dropped and error.error_code != "TEMPORARILY_UNAVAILABLE":
                raise
        time.sleep(wait)
    return write()


def every_page(search: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    token = None
    while True:
        page = search(*arguments, page_token=token)
        yield from page
        if not (token := page.token):
            return


def experiment_named(client: MlflowClient, name: str) -> str:
    """The experiment's id. It is created if there is none."""
    if (experiment := client.get_experiment_by_name(name)) is None:
        try:
            return str(client.create_experiment(name))
        except MlflowException:
            if (experiment := client.get_experiment_by_name(name)) is None:
                raise
    if experiment.lifecycle_stage == "deleted":
        raise TrackingError(
            f"The experiment '{name}' is deleted. Choose another name, or restore it with "
            f"`mlflow experiments restore -x {experiment.experiment_id}`."
        )
    return str(experiment.experiment_id)


def experiment_ids(client: MlflowClient, view: int = ViewType.ACTIVE_ONLY) -> list[str]:
    return [experiment.experiment_id for experiment in every_page(client.search_experiments, view)]
