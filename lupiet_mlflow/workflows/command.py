"""What every tracked command does first and last: open its run, check its config, end the run."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from lupiet_mlflow.errors import ConfigError, LupietError
from lupiet_mlflow.settings import Settings
from lupiet_mlflow.tracking.recorder import Recorder
from lupiet_mlflow.workflows.config_files import Config, Overrides, read_config
from lupiet_mlflow.workflows.names import check_name
from lupiet_mlflow.workflows.running import in_a_run


@contextmanager
def command[S: Settings](
    name: str, kind: type[S], config: Config, overrides: Overrides
) -> Iterator[tuple[S, Recorder]]:
    """The config is checked inside the run, so that a bad one leaves a FAILED run with its message."""
    with tracked(name, name_in(config, overrides)) as recorder:
        yield read_config(config, overrides).checked(kind), recorder


@contextmanager
def tracked(command: str, name: str) -> Iterator[Recorder]:
    with in_a_run(command, name) as run:
        yield Recorder(run)


def name_in(config: Config, overrides: Overrides = ()) -> str:
    """A config's name, or a stand-in if it is too broken to have one."""
    with suppress(LupietError, ValueError, KeyError):
        return check_name(str(read_config(config, overrides).values["name"]))
    return "lupiet"


def name_or_config(given: str) -> str:
    """A name or a run's id as it is, or the name in a config file."""
    try:
        return check_name(str(read_config(given).values.get("name")) if given.endswith((".yaml", ".yml")) else given)
    except ValueError as error:
        raise ConfigError(f"This is no name, run or config: {error}") from None
