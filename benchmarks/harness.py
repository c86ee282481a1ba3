"""Timing, memory, scratch stores and the corpora."""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import yaml

from lupiet_mlflow import terminal
from lupiet_mlflow.reporting.tables import TextTable

ROOT = Path(__file__).parents[1]


def hardware():
    import torch

    from lupiet_mlflow.training.loop import has_bfloat16

    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    cpu = torch.cpu.get_capabilities().get("cpu_name") or platform.processor()
    return f"{cpu}, {torch.get_num_threads()} threads, {device}, bfloat16: {has_bfloat16()}, torch {torch.__version__}"


def show(title, header, rows, note=""):
    TextTable(title, header, [[str(cell) for cell in row] for row in rows], note=note).show()


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def measured(*command):
    """A command's seconds, the peak GiB of its processes together, and any JSON that it prints."""
    with tempfile.TemporaryFile("w+") as printed, tempfile.TemporaryFile("w+") as log:
        started, peak = time.perf_counter(), 0
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        process = psutil.Popen(list(map(str, command)), stdout=printed, stderr=log, env=environment)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children(recursive=True))))
            time.sleep(0.1)
        taken = time.perf_counter() - started
        printed.seek(0), log.seek(0)
        # A promotion that is refused has done all of its work.
        if process.returncode and "Error: Refused" not in (said := log.read()):
            raise subprocess.SubprocessError(said[-3000:])
        last = printed.read().strip().rpartition("\n")[2]
    return taken, peak / 2**30, json.loads(last) if last.startswith("{") else None


def lupiet(*arguments):
    return measured(sys.executable, "-m", "lupiet_mlflow", *arguments, "--json")


def apart(function, *arguments):
    """Runs a benchmark's function in a process of its own, so that its memory is its own."""
    call = f"import json, {function.__module__} as m; print(json.dumps(m.{function.__name__}(*{arguments!r})))"
    return measured(sys.executable, "-c", call)


@contextmanager
def scratch():
    """An empty folder to work in, with an empty store and cache."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        places = {"MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlflow.db", "LUPIET_CACHE": f"{folder}/cache"}
        with mock.patch.dict(os.environ, places):
            yield Path(folder)


def has_corpora():
    if "LUPIET_CORPORA" not in os.environ:
        terminal.warn("A benchmark on real text is skipped: LUPIET_CORPORA is not set.")
    return "LUPIET_CORPORA" in os.environ


def corpus(name, **columns):
    """The `data` section for star, sgd or mts_dialog."""
    folder = Path(os.environ["LUPIET_CORPORA"]).absolute() / name
    files = {table: str(folder / f"{table}.parquet") for table in ("documents", "cases")}
    return files | {"columns": columns | ({} if name == "star" else {"order": "turn", "group": "case_id"})}


def write_config(**config):
    (path := Path(f"{config['name']}.yaml")).write_text(yaml.safe_dump(config))
    return path.absolute()


def plan_of(**config):
    """A config's plan, for training its jobs with no tracking."""
    from lupiet_mlflow.cohort.partitions import own_partition
    from lupiet_mlflow.cohort.preparation import prepare_data
    from lupiet_mlflow.text.tokens import tokenise
    from lupiet_mlflow.training.executor import Executor
    from lupiet_mlflow.workflows.study.config import StudyConfig
    from lupiet_mlflow.workflows.study.design import Design
    from lupiet_mlflow.workflows.study.inputs import InputsReader

    settings = StudyConfig.model_validate({"name": "benchmark"} | config)
    tokens = tokenise(prepare_data(settings.data, settings.window))
    window, partition = settings.window[0], own_partition(tokens.data)
    inputs = InputsReader(tokens, Executor()).read(settings, window, partition, settings.windows)
    return Design({window: inputs}, 1).plans()[0]


def zipf(rng, words, count):
    """Word ids from 1, as frequent as in natural text."""
    weights = np.cumsum(1 / (np.arange(words - 1) + 2.7))
    return 1 + np.searchsorted(weights, rng.random(count) * weights[-1])


def lengths(rng, cases, median, longest, spread):
    return np.clip(rng.lognormal(np.log(median), spread, cases), 1, longest).astype(int)
