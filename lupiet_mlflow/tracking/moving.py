"""A SQLite store whose folder has been moved or copied. MLflow keeps its artifacts' paths absolute."""

import sqlite3
from contextlib import closing
from pathlib import Path

from lupiet_mlflow import terminal

_ARTIFACTS = "mlruns"
_PATHS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}
"""MLflow has no call that changes these, so they are changed in its tables."""


def follow_artifacts(database: Path) -> None:
    """Points the store at the artifacts beside it, if they are its own and it looks for them elsewhere."""
    beside = database.parent.resolve() / _ARTIFACTS
    if not beside.is_dir():
        return
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        for old in _former_roots(connection, beside):
            new = beside.as_uri() if old.startswith("file:") else str(beside)
            for table, column in _PATHS.items():
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old) + 1) = :old || '/'",
                    {"old": old, "new": new},
                )
            terminal.say(f"The store has moved, so it now takes its artifacts from {beside}, and not from {old}.")


def _former_roots(connection: sqlite3.Connection, beside: Path) -> list[str]:
    """A run's id is random, so a folder of that name shows whose artifacts these are."""
    marker = f"/{_ARTIFACTS}/"
    roots = connection.execute(
        "SELECT DISTINCT artifact_location FROM experiments WHERE instr(artifact_location, ?) > 0", [marker]
    )
    found = []
    for old in {location.rpartition("/")[0] for (location,) in roots}:
        if old == beside.as_uri() or Path(old.removeprefix("file://")).resolve() == beside:
            continue
        query = "SELECT experiment_id, run_uuid FROM runs WHERE substr(artifact_uri, 1, length(:old)) = :old"
        runs = connection.execute(query, {"old": f"{old}/"}).fetchall()
        if old.startswith(("/", "file:")) and any(
            (beside / str(experiment) / run).is_dir() for experiment, run in runs
        ):
            found.append(old)
    return found
