"""MLproject's entry points. Each hands its parameters to the `lupiet` subcommand of the same name."""

import sys
from pathlib import Path

from lupiet_mlflow.cli import app


def forward(command: str) -> None:
    """MLflow passes a `path` parameter that was left empty as a new, empty folder."""
    arguments = [given for given in sys.argv[1:] if not _is_empty_folder(Path(given))]
    app([command, *arguments], prog_name="lupiet")


def _is_empty_folder(path: Path) -> bool:
    return path.is_absolute() and path.is_dir() and not any(path.iterdir())
