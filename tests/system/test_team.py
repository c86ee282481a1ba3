"""A team's set-up: `mlflow server` on PostgreSQL, with proxied artifacts and a login, and Optuna beside it."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import optuna
import pytest
from mlflow import MlflowClient

from tests.cohorts import cohort, runs, write_study
from tests.processes import LUPIET, MLFLOW, free_port, listening, run

INITDB = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
pytestmark = pytest.mark.skipif(not INITDB, reason="PostgreSQL is not installed.")
LOGIN, DATABASE = "login-secret-4c1f9a", "database-secret-7e2b"
OUTAGE_SECONDS = float(os.environ.get("LUPIET_TEST_OUTAGE", "0"))
"""On top of the time that the server takes to start again."""


@contextmanager
def postgresql():
    """Yields the address of a new server with the databases mlflow, auth and optuna."""
    tools, port = Path(INITDB).resolve().parent, free_port()
    # PostgreSQL refuses to run as root.
    owner = {"user": "postgres"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        if owner:
            shutil.chown(folder, "postgres")
        options = owner | {"cwd": folder}
        run(INITDB, "-D", "data", "-U", "team", "--auth", "trust", "--no-sync", "-E", "UTF8", check=True, **options)
        with listening(
            port, tools / "postgres", "-D", "data", "-p", port, "-h", "127.0.0.1", "-k", folder, "-F", **options
        ):
            for name in ("mlflow", "auth", "optuna"):
                while run(tools / "createdb", "-h", "127.0.0.1", "-p", port, "-U", "team", name).returncode:
                    time.sleep(0.2)
            yield f"postgresql+psycopg2://team:{DATABASE}@127.0.0.1:{port}"


@pytest.mark.slow
def test_a_study_outlives_an_outage_and_is_promoted_with_no_password_anywhere(tmp_path, monkeypatch):
    port, config = (
        free_port(),
        write_study(tmp_path, cohort(400), methods=["linear", "lupiet"], seeds=2, search={"distillation_trials": 2}),
    )
    with postgresql() as database, ExitStack() as server:
        settings = {
            "default_permission": "READ",
            "database_uri": f"{database}/auth",
            "admin_username": "admin",
            "admin_password": LOGIN,
            "auth_cache_ttl_seconds": 60,
        }
        (tmp_path / "auth.ini").write_text("\n".join(["[mlflow]", *(f"{k} = {v}" for k, v in settings.items())]))
        environment = os.environ | {
            "MLFLOW_AUTH_CONFIG_PATH": str(tmp_path / "auth.ini"),
            "MLFLOW_FLASK_SERVER_SECRET_KEY": "a key for this test",
            "MLFLOW_BACKEND_STORE_URI": f"{database}/mlflow",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
        command = [
            *MLFLOW,
            "server",
            "--app-name",
            "basic-auth",
            "--artifacts-destination",
            "artifacts",
            "--port",
            port,
            "--workers",
            1,
        ]

        def start():
            return server.enter_context(listening(port, *command, env=environment, cwd=tmp_path))

        monkeypatch.setenv("MLFLOW_TRACKING_URI", start().replace("//", f"//admin:{LOGIN}@"))
        monkeypatch.setenv("LUPIET_OPTUNA_STORAGE", f"{database}/optuna")
        study = subprocess.Popen(
            [*LUPIET, "study", config, "--json"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        printed = ""
        while "teacher-3d seed 0" not in printed and study.poll() is None:
            printed += study.stderr.readline()
        server.close()
        time.sleep(OUTAGE_SECONDS)
        start()
        outcome, rest = study.communicate()
        assert study.returncode == 0, printed + rest
        promoted = run(*LUPIET, "promote", config)
        assert promoted.returncode == 0, promoted.stderr

        client = MlflowClient()
        assert json.loads(outcome)["trainings"] == 6
        assert {r.info.status for r in runs(client)} == {"FINISHED"}
        assert [
            len(client.get_metric_history(s.info.run_id, "train/loss")) for s in runs(client, "seed", method="teacher")
        ] == [4, 4]
        assert client.get_model_version_by_alias("icu", "champion").version == "1"
        assert [summary.n_trials for summary in optuna.get_all_study_summaries(f"{database}/optuna")] == [2]

        monkeypatch.setenv("MLFLOW_TRACKING_URI", os.environ["MLFLOW_TRACKING_URI"].replace("admin:", "nobody:"))
        refused = run(*LUPIET, "prepare", config)
        assert refused.stderr.startswith("Error: The MLflow store at http://nobody:***@")

        files = [path.read_bytes().decode("latin-1") for path in (tmp_path / "artifacts").rglob("*") if path.is_file()]
        for text in (
            printed,
            rest,
            promoted.stderr,
            refused.stderr,
            str([r.to_dictionary() for r in runs(client)]),
            *files,
        ):
            assert LOGIN not in text
            assert DATABASE not in text
