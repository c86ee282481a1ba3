"""A whole study against the same protocol as a plain loop on the same cores, and tracking's share of it.

The plain loop's time is projected: its measured seconds for an epoch of each kind, times the epochs
that the study's trainings took. A pruned trial counts as long as a finished one, since a plain
loop does not prune.
"""

import inspect
import time
from collections import Counter
from contextlib import contextmanager
from unittest import mock

import numpy as np
import torch
from loky import cpu_count
from mlflow import MlflowClient

import lupiet_mlflow as lupiet
from benchmarks.floor import floor
from benchmarks.harness import corpus, has_corpora, plan_of, scratch, seconds, show
from benchmarks.plain import PlainMultiResCNN, plain_batch, plain_epoch
from benchmarks.timelines import write_timelines
from lupiet_mlflow.tracking import registry
from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.training.loop import Loop
from lupiet_mlflow.training.objectives import Examples

METHODS = ["linear", "baseline", "self_distillation", "lupiet", "transfer", "mixed"]
SAMPLE = 640


def sample(job, windows):
    """Some training cases, their input on these windows, and its labels."""
    rows = np.random.default_rng(0).permutation(job.rows)[:SAMPLE]
    first, *rest = (job.sequences(rows, window) for window in windows)
    return rows, first.followed_by(*rest), np.tile(job.task.labels[rows], len(windows))


def plain_seconds(job, windows, taught_on):
    """For one epoch on these windows of every training case, with its validation."""
    rows, sequences, labels = sample(job, windows)
    network, other = (PlainMultiResCNN(job.model, job.inputs.size, job.task.outputs) for _ in range(2))
    optimizer, teacher = torch.optim.Adam(network.parameters()), taught_on and (other, job.sequences(rows, taught_on))
    training = seconds(lambda: plain_epoch(network, optimizer, sequences, labels, job.training, teacher))
    with torch.no_grad():
        batches = np.array_split(np.arange(len(rows)), len(rows) // job.training.batch_size)
        scoring = seconds(lambda: [network.eval()(*plain_batch(sequences, batch)) for batch in batches])
    return (training * len(job.rows) + scoring * len(job.task.rows["validation"])) / len(rows)


def least_seconds(job, windows):
    """For the matrix products of our own epoch, without its validation."""
    rows, sequences, labels = sample(job, windows)
    (network := job.model.build(job.inputs.size, job.task.outputs)).note_training_input(sequences)
    loop = Loop(network, sequences, Examples(np.arange(len(labels)), (labels,)), job.training, seed=0)
    return floor(lambda: loop.epoch(1, lambda _: None)) * len(job.rows) / len(rows)


def epochs_by_kind(client, run_id):
    """Ours and a plain loop's, by the windows trained on and the window of any teacher."""
    runs = client.search_runs([client.get_run(run_id).info.experiment_id], "tags.`lupiet.method` != 'linear'")
    trainings = [
        (run.data.tags, len(client.get_metric_history(run.info.run_id, "train/loss")))
        for run in runs
        if run.data.tags["lupiet.kind"] in ("seed", "trial")
    ]
    whole_trial = np.mean([epochs for tags, epochs in trainings if tags.get("lupiet.trial_state") == "complete"])
    ours, plain = Counter(), Counter()
    for tags, epochs in trainings:
        method, window, later = (tags.get(f"lupiet.{name}", "") for name in ("method", "window", "teacher_window"))
        windows = (window, *later.split(", ")) if method == "mixed" else (window,)
        taught_on = {"lupiet": later, "self_distillation": window}.get(method)
        ours[windows] += epochs
        plain[windows, taught_on] += whole_trial if tags.get("lupiet.trial_state") == "pruned" else epochs
    return ours, plain


@contextmanager
def timing_mlflow():
    """Yields a list that takes the seconds of each outermost call."""
    taken, depth = [], []

    def timed(method):
        def call(*arguments, **options):
            depth.append(time.perf_counter())
            try:
                return method(*arguments, **options)
            finally:
                started = depth.pop()
                taken.extend([] if depth else [time.perf_counter() - started])

        return call

    calls = {name: timed(f) for name, f in vars(MlflowClient).items() if inspect.isfunction(f) and name[0] != "_"}
    with (
        mock.patch.multiple(MlflowClient, **calls),
        mock.patch.object(registry, "log_model", timed(registry.log_model)),
    ):
        yield taken


def compare(name, **config):
    with timing_mlflow() as tracking:
        started = time.perf_counter()
        outcome = lupiet.study({"name": name, "methods": METHODS} | config)
        ours = time.perf_counter() - started
    job, (own, unpruned) = plan_of(**config).baseline().job, epochs_by_kind(MlflowClient(), outcome.run_id)
    with Executor(threads=cpu_count()):
        plain = sum(epochs * min(plain_seconds(job, *kind) for _ in range(2)) for kind, epochs in unpruned.items())
    with Executor(threads=1):
        least = sum(epochs * least_seconds(job, windows) for windows, epochs in own.items()) / cpu_count()
    times = (f"{taken:.0f}" for taken in (ours, plain))
    return [name, *times, f"{plain / ours:.1f}×", f"{plain / least:.1f}×", f"{sum(tracking) / ours:.1%}"]


def main():
    with scratch():
        write_timelines(200, 2000, 10_000, 2)
        windows = {"window": "1 doc", "privileged": ["3 docs", "all"]}
        rows = [compare("synthetic notes", data={"documents": "notes.csv"}, **windows)]
    if has_corpora():
        with scratch():
            rows.append(compare("star", data=corpus("star"), window="60s", privileged=["120s", "all"]))
    show("A whole study", ["", "ours, s", "plain, projected, s", "ratio", "ceiling", "in MLflow"], rows)
