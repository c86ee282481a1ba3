"""Draws of labelled cases from a corpus's training split, and the jobs that are compared on them."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from lupiet_mlflow.evaluation.evidence import ClassEvidence
from lupiet_mlflow.evaluation.metrics import measure
from lupiet_mlflow.methods import METHODS
from lupiet_mlflow.methods.plus_settings import PlusSettings
from lupiet_mlflow.training.result import Result

UNLABELLED = 3000


def drawn(plan, draw, labelled):
    task = plan.task
    shuffled = np.random.default_rng([1, draw]).permutation(task.rows["train"])
    rows = {"train": np.sort(shuffled[:labelled]), "unlabelled": np.sort(shuffled[labelled:][:UNLABELLED])}
    task = replace(task, rows=dict(task.rows) | rows)
    return replace(plan, task=task, plus=PlusSettings().suited_to(labelled / task.outputs))


def references(plan):
    return [METHODS[method](plan)[0].job for method in ("linear", "baseline")]


def students(plan, **changes):
    """The jobs of `lupiet_plus`'s students, and those of their controls."""
    arms = METHODS["lupiet_plus"](replace(plan, plus=plan.plus.updated(**{"unlabelled": False} | changes)))
    return [arm.job for arm in arms[::2]], [arm.job for arm in arms[1::2]]


def chosen(jobs, executor):
    """The best of some jobs on validation."""
    for job in jobs:
        list(executor.follow(job))
    return max(jobs, key=lambda job: score(job, "validation"))


def score(job, split):
    return measure(job.task.metric, job.task.labels[job.task.rows[split]], _probabilities(job, split), 0.5)


def paired_gain(job, reference):
    """In test AUROC, with its 95% interval over patients."""
    return _resampled(job).gain_over(_resampled(reference), "auroc").interval()


def _resampled(job):
    task, rows = job.task, job.task.rows["test"]
    evidence = ClassEvidence(rows, task.people[rows], task.labels[rows], _probabilities(job, "test"), 0.5, ())
    return evidence.resampled("auroc")


def _probabilities(job, split):
    return softmax(Result(job).logits(job.task.rows[split]).astype(float), axis=1)
