"""The `lupiet` command. Each subcommand only hands its arguments to the function of the same name."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

import lupiet_mlflow
from lupiet_mlflow import terminal
from lupiet_mlflow.errors import LupietError

app = typer.Typer(
    help="Early prediction that learns from later text, and billing-code encoders, tracked in MLflow.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They print local variables, which hold notes.
)

Config = Annotated[
    Path | None, typer.Argument(help="A YAML config. Without one, the synthetic demo.")
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Changes a key of the config."),
]
Json = Annotated[bool, typer.Option("--json", help="Prints the outcome as one JSON object.")]
TeacherWindow = Annotated[
    str | None, typer.Option(help="By default, the longest privileged window.")
]


@app.command()
def study(config: Config = None, set: Set = None, as_json: Json = False) -> None:
    """Prepare, search, train every arm on every seed, compare, register and report."""
    run("study", as_json, config=config, set=set)


@app.command()
def prepare(config: Config = None, set: Set = None, as_json: Json = False) -> None:
    """Read, check, split and window the data, and log the dataset and its profile."""
    run("prepare", as_json, config=config, set=set)


@app.command()
def train(
    config: Config = None,
    method: Annotated[str, typer.Option(help="A study's method, or teacher.")] = "baseline",
    teacher_window: TeacherWindow = None,
    set: Set = None,
    as_json: Json = False,
) -> None:
    """Train one arm on every seed: a baseline, a teacher, or a student with its teacher."""
    run("train", as_json, config=config, set=set, method=method, teacher_window=teacher_window)


@app.command()
def search(
    config: Config = None,
    target: Annotated[
        str, typer.Option(help="distillation (tau and alpha) or model.")
    ] = "distillation",
    method: Annotated[
        str, typer.Option(help="The method whose tau and alpha are searched.")
    ] = "lupiet",
    teacher_window: TeacherWindow = None,
    set: Set = None,
    as_json: Json = False,
) -> None:
    """Run one Optuna search: of tau and alpha, or of the architecture."""
    run(
        "search",
        as_json,
        config=config,
        set=set,
        target=target,
        method=method,
        teacher_window=teacher_window,
    )


def run(command: str, as_json: bool, **arguments: Any) -> None:
    """Runs a command. An empty argument takes the function's default, and an error is one message."""
    given = {name: value for name, value in arguments.items() if value not in (None, "")}
    try:
        with redirect_stdout(sys.stderr):
            outcome = getattr(lupiet_mlflow, command)(**given)
    except LupietError as error:
        terminal.say(f"Error: {error}", style="red")
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        terminal.say("Stopped. Finished trainings are kept, so the same command resumes.")
        raise SystemExit(130) from None
    if as_json:
        print(json.dumps(outcome))
