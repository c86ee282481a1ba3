"""Kills a study at random moments until it finishes, and compares it with one left alone."""

import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter

import mlflow
from mlflow import MlflowClient

from benchmarks.harness import scratch, show
from lupiet_mlflow.tracking.store import experiment_ids, open_store

SETTINGS = "data.cases=300 seeds=2 training.epochs=8 methods=[linear,lupiet,transfer] search.grace_epochs=2"
# A checkpoint after every epoch makes short trainings resume as long ones do.
COMMAND = (
    "from lupiet_mlflow.training import fitting; fitting.CHECKPOINT_SECONDS = 0; "
    "from lupiet_mlflow.cli import app; app()"
)


def start(workers):
    """A study that has imported its libraries and is about to work."""
    # A shell's background job inherits an ignored SIGINT.
    announce = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "import lupiet_mlflow.workflows.study.study; print(flush=True); "
    )
    arguments = [sys.executable, "-c", announce + COMMAND, "study", "--set", f"{SETTINGS} workers={workers}"]
    process = subprocess.Popen(
        arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    process.stdout.readline()
    return process


def stored():
    """All that a finished study must agree on. Every registered model must load, too."""
    client = MlflowClient()
    runs = client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
    versions = client.search_model_versions()
    for version in versions:
        mlflow.pyfunc.load_model(f"models:/{version.name}/{version.version}")
    children = [run for run in runs if run.data.tags["lupiet.kind"] != "study"]
    return {
        "running": [run.info.run_name for run in runs if run.info.status == "RUNNING"],
        "runs": Counter((run.info.run_name, run.info.status) for run in children),
        "results": {r.info.run_name: {k: v for k, v in r.data.metrics.items() if "seconds" not in k} for r in children},
        "weights": {run.info.run_name: run.data.tags.get("lupiet.weights") for run in children},
        "versions": Counter(version.name for version in versions),
    }


def has_finished():
    client = open_store()
    query = "tags.`lupiet.kind` = 'study' and attributes.status = 'FINISHED'"
    return bool(client.search_runs(experiment_ids(client), query))


def finish(process):
    errors = process.communicate()[1]
    assert process.returncode == 0, errors
    return stored()


def uninterrupted():
    """The stored results, and the seconds that they took."""
    with scratch():
        process, started = start(workers=1), time.monotonic()
        process.wait()
        taken = time.monotonic() - started
        return finish(process), taken


def interrupted(rng, most_kills, seconds, workers=1):
    """The stored results after up to this many kills, and how many there were."""
    with scratch():
        for kills in range(most_kills):
            process = start(workers)
            try:
                process.wait(rng.uniform(0, seconds))
            except subprocess.TimeoutExpired:
                sent = rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
                # Ctrl-C reaches the whole group. A kill of the command alone must not orphan its workers.
                (os.killpg if sent == signal.SIGINT else os.kill)(process.pid, sent)
                process.communicate(timeout=60)
                if has_finished():  # The kill came as it was exiting.
                    return stored(), kills + 1
            else:
                return finish(process), kills
        return finish(start(workers)), most_kills


def main(kills=50):
    (expected, seconds), rng, rows = uninterrupted(), random.Random(0), []
    while (left := kills - sum(row[2] for row in rows)) > 0:
        workers = 1 + (len(rows) % 3 == 2)
        found, count = interrupted(rng, min(left, 10), 0.45 * seconds * workers, workers)
        differences = [name for name in expected if found[name] != expected[name]]
        rows.append([len(rows) + 1, workers, count, ", ".join(differences) or "none"])
    show("Killed at random moments, and resumed", ["study", "workers", "kills", "differences"], rows)
