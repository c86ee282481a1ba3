"""The commands as users type them: through `mlflow run`, and through `lupiet`."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml

import lupiet_mlflow
from entrypoints import _argument
from lupiet_mlflow.cli import app
from tests.cohorts import ROOT, runs, write_study
from tests.processes import LUPIET, MLFLOW, run


def mlflow_run(*arguments):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return run(*MLFLOW, "run", ROOT, "--env-manager", "local", *arguments, env=os.environ | {"PATH": path})


def test_mlflow_run_makes_its_own_run_the_study(client, tmp_path):
    write_study(tmp_path)

    done = mlflow_run(
        "--experiment-name", "mine", "-P", "config=study.yaml", "-P", "set=seeds=2 window=2 docs privileged=all"
    )

    assert done.returncode == 0, done.stderr
    (study,) = runs(client, "study")
    assert (study.info.status, study.data.tags["mlflow.project.entryPoint"]) == ("FINISHED", "main")
    assert {run.info.experiment_id for run in runs(client)} == {client.get_experiment_by_name("mine").experiment_id}
    assert [seed.data.tags["lupiet.window"] for seed in runs(client, "seed")] == ["2 docs"] * 2
    assert "mlflow ui --backend-store-uri" in done.stderr
    if (ROOT / ".git").exists():
        assert study.data.tags["mlflow.source.git.commit"] == run("git", "rev-parse", "HEAD", cwd=ROOT).stdout.strip()
    assert not (ROOT / "mlruns" / study.info.experiment_id / study.info.run_id).exists()


def test_mlflow_run_with_no_config_takes_the_demo_and_a_bad_key_fails_its_run(client):
    failed = mlflow_run("-e", "prepare", "-P", "set=windwo=12h")

    assert failed.returncode != 0
    assert "unknown key 'windwo'. Did you mean 'window'?" in failed.stderr
    assert "Traceback" not in failed.stderr
    assert [(run.info.status, run.data.tags["lupiet.name"]) for run in runs(client)] == [
        ("FAILED", "synthetic-icu-demo")
    ]


@pytest.mark.slow
def test_two_studies_at_once_on_a_new_store_and_one_of_them_twice(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    config = write_study(tmp_path, seeds=2)
    started = [
        subprocess.Popen(
            [*LUPIET, "study", config, "--set", f"name={name}", "--json"], cwd=tmp_path, stdout=subprocess.PIPE
        )
        for name in ("one", "two", "one")
    ]

    outcomes = [json.loads(process.communicate()[0]) for process in started]

    assert [outcome["model_uri"] for outcome in outcomes] == ["models:/one/1", "models:/two/1", "models:/one/1"]
    assert sum(outcome["trainings"] for outcome in outcomes) == 2
    assert len({json.dumps(outcome["metrics"]) for outcome in outcomes}) == 1


def test_help_imports_no_heavy_library():
    done = run(sys.executable, "-X", "importtime", "-m", "lupiet_mlflow", "study", "--help")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--set" in done.stdout
    assert not imported & {"torch", "mlflow", "polars", "numpy"}


ENTRY_POINTS = yaml.safe_load((ROOT / "MLproject").read_text())["entry_points"]


@pytest.mark.parametrize(
    "name", [name for name in lupiet_mlflow.__all__ if not name.startswith(("init", "review", "cache"))]
)
def test_each_entry_point_parses_as_its_subcommand_and_calls_its_function(name, monkeypatch):
    import inspect

    signature, calls = inspect.signature(getattr(lupiet_mlflow, name)), []
    monkeypatch.setattr(
        lupiet_mlflow, name, lambda **given: calls.append(signature.bind(**given).arguments), raising=False
    )
    entry = ENTRY_POINTS[name]
    values = {key: "/7" if isinstance(spec, str) else spec["default"] for key, spec in entry["parameters"].items()}
    values |= {"dry_run": "True"}
    python, flag, module, *arguments = shlex.split(
        entry["command"].format(**{k: shlex.quote(v) for k, v in values.items()})
    )

    typer.main.get_command(app).main([name, *filter(None, map(_argument, arguments))], standalone_mode=False)

    assert (python, flag, module) == ("python", "-m", f"entrypoints.{name}")
    assert f'forward("{name}")' in (ROOT / f"entrypoints/{name}.py").read_text()
    assert set(entry["parameters"]) == set(signature.parameters)
    (given,) = calls
    required = [key for key, spec in entry["parameters"].items() if isinstance(spec, str)]
    assert [str(given[key]) for key in required] == ["/7"] * len(required)
    assert given.get("dry_run") is (True if name == "promote" else None)
