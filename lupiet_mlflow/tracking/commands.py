"""The run at the top of a command: its own, or the one that `mlflow run` has opened."""

import getpass
import os
import platform
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache as memoised
from importlib import metadata

from filelock import Timeout
from mlflow import MlflowClient
from mlflow.entities import Run as StoredRun
from mlflow.utils.git_utils import get_git_commit

from lupiet_mlflow import __version__, cache, terminal
from lupiet_mlflow.code_keys import package_digest
from lupiet_mlflow.devices import best_device, describe_device
from lupiet_mlflow.tracking.runs import COMMAND_RUN, PARENT, Run, create_run
from lupiet_mlflow.tracking.store import every_page, experiment_named, open_store, store_errors, store_uri

_USING = ("predict", "evaluate", "monitor", "promote")
"""These only use finished models, so they never wait for a training."""


@contextmanager
def command_run(command: str, name: str) -> Iterator[Run]:
    """`name` is the config's. It names the experiment too, unless MLflow's settings chose one."""
    with store_errors():
        client = open_store()
        tags = {"lupiet.name": name, "lupiet.command": command} | _origin()
        run_name = name if command == "study" else f"{name} {command}"
        # Taken out of the environment, so that no child process claims the run as well.
        if run_id := os.environ.pop("MLFLOW_RUN_ID", None):
            experiment_id = client.get_run(run_id).info.experiment_id
        else:
            experiment_id = os.environ.get("MLFLOW_EXPERIMENT_ID") or experiment_named(
                client, os.environ.get("MLFLOW_EXPERIMENT_NAME") or name
            )
        with _turn(command, name):
            earlier = {} if command in _USING else _earlier_runs(client, experiment_id, tags)
            tags["lupiet.kind"] = command
            if run_id:
                client.update_run(run_id, name=run_name)
            else:
                run_id = create_run(client, experiment_id, run_name, tags)
            tags[COMMAND_RUN] = run_id
            run = Run(client, experiment_id, run_id, tags, earlier)
            with run.ending(), store_errors():
                run.log(tags=tags)
                del tags["lupiet.kind"]
                client.log_text(run_id, _environment(), "environment.txt")
                yield run


def _turn(command: str, name: str) -> AbstractContextManager[None]:
    """Commands that train under one name share runs and registered models, and promotions share a champion."""
    if command == "promote":
        return _alone(name, command)
    return nullcontext() if command in _USING else _alone(name)


@contextmanager
def _alone(name: str, *among: str) -> Iterator[None]:
    lock = cache.lock(cache.folder("commands") / cache.key(store_uri(), name, *among))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        terminal.say(f"Waiting for another command on '{name}' to end.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _earlier_runs(client: MlflowClient, experiment_id: str, tags: dict[str, str]) -> dict[str, StoredRun]:
    """The newest run of each key that an unfinished command left. Any that a killed one left open is closed."""
    query = f"tags.`lupiet.name` = '{tags['lupiet.name']}'"
    runs = {run.info.run_id: run for run in every_page(client.search_runs, [experiment_id], query)}
    earlier = {}
    for run in reversed(runs.values()):
        if run.info.status == "RUNNING":
            # We hold this cache's lock, so its open runs are dead. Another's may well be alive.
            if not _is_ours(run, tags) or run.data.tags.get("lupiet.command") in _USING:
                continue
            client.set_terminated(run.info.run_id, "KILLED")
        command = run
        while "lupiet.key" in command.data.tags and command.data.tags.get(PARENT) in runs:
            command = runs[command.data.tags[PARENT]]
        in_use = command.info.status == "FINISHED" or (command.info.status == "RUNNING" and not _is_ours(command, tags))
        if (key := run.data.tags.get("lupiet.key")) and not in_use:
            earlier[key] = run
    return earlier


def _is_ours(run: StoredRun, tags: dict[str, str]) -> bool:
    return run.data.tags.get("lupiet.cache") == tags["lupiet.cache"]


def _origin() -> dict[str, str]:
    identity = cache.entry("commands", "identity", lambda f: (f / "id").write_text(uuid.uuid4().hex))
    checkout = cache.PACKAGE.parent
    commit = get_git_commit(str(checkout)) if (checkout / ".git").exists() else None
    return {
        "mlflow.user": getpass.getuser(),
        "mlflow.source.name": "lupiet",
        "lupiet.version": __version__,
        "lupiet.device": describe_device(best_device()),
        "lupiet.code_digest": package_digest(),
        "lupiet.cache": (identity / "id").read_text()[:12],
    } | ({"mlflow.source.git.commit": commit} if commit else {})


@memoised
def _environment() -> str:
    installed = (own.metadata for own in metadata.distributions())
    packages = sorted({f"{own['Name']}=={own['Version']}" for own in installed}, key=str.lower)
    return "\n".join([f"# Python {platform.python_version()} on {platform.platform()}", *packages, ""])
