"""The `lupiet` command. Each subcommand only hands its arguments to the function of the same name."""

import atexit
import gc
import json
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

import lupiet_mlflow
from lupiet_mlflow import terminal
from lupiet_mlflow.cores import allowed_cores, process_environment
from lupiet_mlflow.errors import DriftError, LupietError

app = typer.Typer(
    help="Early prediction that learns from later text, and billing-code encoders, tracked in MLflow.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They print local variables, which hold notes.
)

DRIFTED = 3
"""An exit status. 1 is an error, and 2 a wrong command line."""

Config = Annotated[Path | None, typer.Argument(help="A YAML config. Without one, the synthetic demo.")]
Set = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Changes a key of the config.")]
Encoding = Annotated[str | None, typer.Option(help="Of text files, as in cp1252 or '{documents: utf-16}'.")]
Sheet = Annotated[str | None, typer.Option(help="Of a workbook, as in Notes or '{documents: Notes}'.")]
Json = Annotated[bool, typer.Option("--json", help="Prints the outcome as one JSON object.")]
NeededConfig = Annotated[Path, typer.Argument(help="A YAML config.")]
Model = Annotated[str, typer.Argument(help="Such as models:/name@champion, or models:/name/3.")]
Documents = Annotated[Path, typer.Argument(help="A table with one row for each document: a file, folder or glob.")]
Cases = Annotated[
    Path | None, typer.Option(help="A table of the cases' starts and features, if the documents lack them.")
]
Which = Annotated[
    str | None, typer.Argument(metavar="[RUN]", help="A run's id, a name or a config. By default, the newest.")
]
TeacherWindow = Annotated[str | None, typer.Option(help="By default, the longest privileged window.")]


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
    target: Annotated[str, typer.Option(help="distillation (tau and alpha) or model.")] = "distillation",
    method: Annotated[str, typer.Option(help="The method whose tau and alpha are searched.")] = "lupiet",
    teacher_window: TeacherWindow = None,
    set: Set = None,
    as_json: Json = False,
) -> None:
    """Run one Optuna search: of tau and alpha, or of the architecture."""
    run("search", as_json, config=config, set=set, target=target, method=method, teacher_window=teacher_window)


@app.command()
def pretrain(config: NeededConfig, set: Set = None, as_json: Json = False) -> None:
    """Train a text encoder on billing codes, and register it."""
    run("pretrain", as_json, config=config, set=set)


@app.command()
def phenotype(config: NeededConfig, set: Set = None, as_json: Json = False) -> None:
    """Compare classifiers on encoders' features with a bag of words, and register the best."""
    run("phenotype", as_json, config=config, set=set)


@app.command()
def evaluate(
    model: Model,
    config: Annotated[Path, typer.Argument(help="A YAML config with a data section.")],
    split: Annotated[
        str | None,
        typer.Option(help="all, train, validation or test. By default test on the model's own data, else all."),
    ] = None,
    set: Set = None,
    as_json: Json = False,
) -> None:
    """Score a registered model on a labelled dataset, and log its report."""
    run("evaluate", as_json, model=model, config=config, set=set, split=split)


@app.command()
def predict(
    model: Model,
    documents: Documents,
    output: Annotated[Path, typer.Option(help="A .csv, .parquet or .jsonl file.")] = Path("predictions.csv"),
    cases: Cases = None,
    as_of: Annotated[str | None, typer.Option(help="Reads nothing later, and marks the windows still open.")] = None,
    explain: Annotated[bool, typer.Option(help="Adds the phrases that drove each prediction.")] = False,
    layer: Annotated[str | None, typer.Option(help="An encoder's layer: pool, hidden or codes.")] = None,
    trajectory: Annotated[bool, typer.Option(help="A row for each case and moment, from a model of many.")] = False,
    encoding: Encoding = None,
    sheet: Sheet = None,
    as_json: Json = False,
) -> None:
    """Write a model's predictions, or an encoder's features, to a file."""
    options = {"output": output, "cases": cases, "as_of": as_of, "explain": explain, "layer": layer}
    options["trajectory"] = trajectory
    run("predict", as_json, model=model, documents=documents, encoding=encoding, sheet=sheet, **options)


@app.command()
def monitor(
    model: Model,
    documents: Documents,
    cases: Cases = None,
    as_of: Annotated[str | None, typer.Option(help="Reads nothing later, and leaves out the open windows.")] = None,
    fail_on_drift: Annotated[bool, typer.Option(help=f"Exits with {DRIFTED} if the batch has drifted.")] = False,
    encoding: Encoding = None,
    sheet: Sheet = None,
    as_json: Json = False,
) -> None:
    """Compare a batch of new cases, which need no labels, with those that a model was trained on."""
    options = {"cases": cases, "as_of": as_of, "fail_on_drift": fail_on_drift, "encoding": encoding, "sheet": sheet}
    run("monitor", as_json, model=model, documents=documents, **options)


@app.command()
def promote(
    config: Config = None,
    version: Annotated[str | None, typer.Option(help="By default, the challenger.")] = None,
    reason: Annotated[str | None, typer.Option(help="Why. It is recorded with who and when.")] = None,
    dry_run: Annotated[bool, typer.Option(help="Runs the gate, and moves no alias.")] = False,
    rollback: Annotated[bool, typer.Option(help="Restores the previous champion.")] = False,
    set: Set = None,
    as_json: Json = False,
) -> None:
    """Make a version the champion if it passes the gate, or roll back."""
    options = {"version": version, "reason": reason, "dry_run": dry_run, "rollback": rollback}
    run("promote", as_json, config=config, set=set, **options)


@app.command()
def report(
    which: Which = None,
    output: Annotated[Path | None, typer.Option(help="Also writes the page to this file.")] = None,
    as_json: Json = False,
) -> None:
    """Rebuild the report of a study, a pretraining, a phenotype comparison or an evaluation."""
    run("report", as_json, run=which, output=output)


@app.command()
def ui(
    which: Which = None,
    port: Annotated[int, typer.Option(help="On 127.0.0.1. 0 takes any free one.")] = 5000,
    as_json: Json = False,
) -> None:
    """Open the MLflow UI on its saved views."""
    run("ui", as_json, run=which, port=port)


@app.command()
def init(
    files: Annotated[list[Path], typer.Argument(help="A table of documents, and perhaps one of cases.")],
    output: Annotated[Path, typer.Option(help="The config to write.")] = Path("study.yaml"),
    encoding: Encoding = None,
    sheet: Sheet = None,
    as_json: Json = False,
) -> None:
    """Look at your tables, and write a commented config to start from."""
    run("init", as_json, files=files, output=output, encoding=encoding, sheet=sheet)


@app.command()
def review(
    config: Config = None,
    output: Annotated[Path, typer.Option(help="The page to write. It holds patients' text.")] = Path("cases.html"),
    top: Annotated[int, typer.Option(help="How many cases of each kind to show in full.")] = 20,
    test: Annotated[
        bool, typer.Option("--test", help="Also looks at test cases, which then are no fair test.")
    ] = False,
    set: Set = None,
    as_json: Json = False,
) -> None:
    """Write a local page of the registered model's worst errors, and of the labels that teachers dispute."""
    run("review", as_json, config=config, set=set, output=output, top=top, test=test)


cache_app = typer.Typer(help="See what is on disk, prune it, or remove a patient from it.", no_args_is_help=True)
app.add_typer(cache_app, name="cache")


@cache_app.command("list")
def cache_list(as_json: Json = False) -> None:
    """Show what the cache holds, for which study, and how large it is."""
    run("cache_list", as_json)


@cache_app.command("clean")
def cache_clean(
    older_than: Annotated[str | None, typer.Option(help="Unused for this long. With no other limit, 30d.")] = None,
    max_size: Annotated[str | None, typer.Option(help="Such as 20GB. The longest unused goes first.")] = None,
    study: Annotated[str | None, typer.Option(help="A name or a config. What others use too stays.")] = None,
    dry_run: Annotated[bool, typer.Option(help="Shows what would be removed.")] = False,
    as_json: Json = False,
) -> None:
    """Remove what meets every limit that is given, unless a running command is using it."""
    run("cache_clean", as_json, older_than=older_than, max_size=max_size, study=study, dry_run=dry_run)


@cache_app.command("forget")
def cache_forget(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="Of cases or patients.")], as_json: Json = False
) -> None:
    """Remove all that the cache holds of these cases or patients, and name the models that were trained on them."""
    run("cache_forget", as_json, ids=ids)


def _skip_last_collection() -> None:
    # Triton, which a CUDA build of PyTorch loads to train a network, would print pages about objects that are left.
    if "triton" not in sys.modules:
        gc.freeze()


def run(command: str, as_json: bool, /, **arguments: Any) -> None:
    """Runs a command. An empty argument takes the function's default, and an error is one message."""
    # The libraries' millions of objects are no garbage. Searching them costs a short command a third of its time.
    gc.set_threshold(50_000)
    atexit.register(_skip_last_collection)
    for name, value in process_environment(allowed_cores()).items():
        os.environ.setdefault(name, value)
    given = {name: value for name, value in arguments.items() if value not in (None, "")}
    try:
        with redirect_stdout(sys.stderr):
            outcome = getattr(lupiet_mlflow, command)(**given)
    except DriftError as error:
        if as_json:
            print(json.dumps(error.outcome))
        raise SystemExit(DRIFTED) from None
    except LupietError as error:
        terminal.say(f"Error: {error}", style="red")
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        terminal.say("Stopped. Finished trainings are kept, so the same command resumes.")
        raise SystemExit(130) from None
    if as_json:
        print(json.dumps(outcome))
