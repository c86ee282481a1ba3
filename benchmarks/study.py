"""A whole study on star, against the same protocol as a plain loop, and tracking's share of it.

The plain loop would take hours, so its time is projected: its measured seconds for an epoch of
each kind, times the epochs that the study's trainings took. A pruned trial counts as long as a
finished one, since a plain loop does not prune.
"""

import inspect
import time
from unittest import mock

import numpy as np
import torch
from mlflow import MlflowClient

import lupiet_mlflow as lupiet
from benchmarks.harness import corpus, has_corpora, plan_of, scratch, seconds, show
from benchmarks.plain import PlainMultiResCNN, plain_batch, plain_epoch
from lupiet_mlflow.tracking import registry

METHODS = ["linear", "baseline", "self_distillation", "lupiet", "transfer", "mixed"]
SAMPLE = 640


def plain_seconds(plan, windows, teacher=None):
    """For one epoch on these windows of every training case, with its validation."""
    job, task = plan.baseline().job, plan.task
    rows = np.random.default_rng(0).choice(job.rows, SAMPLE, replace=False)
    network, other = (PlainMultiResCNN(job.model, job.inputs.size, task.outputs) for _ in range(2))
    first, *rest = (job.sequences(rows, window) for window in windows)
    arguments = (
        network,
        torch.optim.Adam(network.parameters()),
        first.followed_by(*rest),
        np.tile(task.labels[rows], len(windows)),
    )
    training = seconds(lambda: plain_epoch(*arguments, job.training, teacher and (other, job.sequences(rows, teacher))))
    with torch.no_grad():
        batches = np.array_split(np.arange(SAMPLE), SAMPLE // job.training.batch_size)
        scoring = seconds(lambda: [network.eval()(*plain_batch(first, batch)) for batch in batches])
    return (training * len(job.rows) + scoring * len(task.rows["validation"])) / SAMPLE


def projected(client, run_id, plan):
    runs = client.search_runs([client.get_run(run_id).info.experiment_id], "tags.`lupiet.method` != 'linear'")
    runs = [run for run in runs if run.data.tags["lupiet.kind"] in ("seed", "trial")]
    epochs = {run.info.run_id: len(client.get_metric_history(run.info.run_id, "train/loss")) for run in runs}
    finished = [epochs[r.info.run_id] for r in runs if r.data.tags.get("lupiet.trial_state") == "complete"]
    rates, total = {}, 0
    for run in runs:
        method, window, later = (
            run.data.tags.get(f"lupiet.{name}", "") for name in ("method", "window", "teacher_window")
        )
        windows = (window, *later.split(", ")) if method == "mixed" else (window,)
        kind = windows, {"lupiet": later, "self_distillation": window}.get(method)
        if kind not in rates:
            rates[kind] = plain_seconds(plan, *kind)
        pruned = run.data.tags.get("lupiet.trial_state") == "pruned"
        total += rates[kind] * (np.mean(finished) if pruned else epochs[run.info.run_id])
    return total


def main():
    if not has_corpora():
        return
    config = {"data": corpus("star"), "window": "60s", "privileged": ["120s", "all"], "methods": METHODS}
    tracking, depth = [], []

    def timed(method):
        def call(*arguments, **options):
            depth.append(time.perf_counter())
            try:
                return method(*arguments, **options)
            finally:
                started = depth.pop()
                tracking.extend([] if depth else [time.perf_counter() - started])

        return call

    calls = {
        name: timed(method)
        for name, method in vars(MlflowClient).items()
        if inspect.isfunction(method) and name[0] != "_"
    }
    with scratch():
        started = time.perf_counter()
        with (
            mock.patch.multiple(MlflowClient, **calls),
            mock.patch.object(registry, "log_model", timed(registry.log_model)),
        ):
            outcome = lupiet.study({"name": "star"} | config)
        ours = time.perf_counter() - started
        plain = projected(MlflowClient(), outcome.run_id, plan_of(**config))
    rows = [["ours", f"{ours:.0f}", ""], ["of which in MLflow", f"{sum(tracking):.0f}", f"{sum(tracking) / ours:.1%}"]]
    show(
        "A whole study",
        ["", "seconds", "ratio"],
        [*rows, ["a plain loop, projected", f"{plain:.0f}", f"{plain / ours:.1f}×"]],
    )
