"""`lupiet_plus` against the better of the baseline and the linear model, over draws of labelled cases.

Each draw takes its labelled and unlabelled cases from a corpus's training split, and uses the whole
validation and test splits. Every arm has one seed and the default tau and alpha. Where an arm has
two students, or the reference two models, validation chooses.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy import stats
from scipy.special import softmax

from benchmarks.harness import corpus, has_corpora, plan_of, scratch, show
from lupiet_mlflow.evaluation.metrics import measure
from lupiet_mlflow.methods import METHODS
from lupiet_mlflow.training.lessons import Distillation, Examples
from lupiet_mlflow.training.resources import Resources
from lupiet_mlflow.training.result import Result

LABELLED, UNLABELLED, DRAWS = 1000, 3000, 5
# Corpus, label and early window. The last two were not looked at while the defaults were chosen.
TASKS = [
    ("star", "label", "60s"),
    ("sgd", "label", "2 docs"),
    ("mts_dialog", "label", "2 docs"),
    ("star", "label_scenario", "120s"),
    ("sgd", "label_next_domain", "4 docs"),
]


def drawn(plan, draw):
    task = plan.task
    shuffled = np.random.default_rng([1, draw]).permutation(task.rows["train"])
    rows = {"train": np.sort(shuffled[:LABELLED]), "unlabelled": np.sort(shuffled[LABELLED:][:UNLABELLED])}
    return replace(plan, task=replace(task, key=f"{task.key} {draw}", rows=dict(task.rows) | rows))


def plus(plan, **changes):
    """The jobs of the network student, its control, the linear student and its control."""
    settings = plan.plus.updated(**{"unlabelled": False} | changes)
    return [arm.job for arm in METHODS["lupiet_plus"](replace(plan, plus=settings))]


def variants(plan):
    """The jobs of each row, among which validation chooses."""
    network, _, linear, control = plus(plan)
    found = {
        "reference": [METHODS[method](plan)[0].job for method in ("linear", "baseline")],
        "lupiet": [METHODS["lupiet"](plan)[0].job],
        "lupiet_plus": [linear, network],
        "linear student": [linear],
        "  its control": [control],
        "  no stages": [plus(plan, stages=())[2]],
        "  no softening": [plus(plan, tau=1)[2]],
        "  no stages or cross-fitting": [
            replace(linear, lesson=InSample(), teachers=(replace(linear.teachers[-1], fold=None),))
        ],
    }
    if len(plan.task.rows["unlabelled"]) > UNLABELLED / 2:
        found["with unlabelled"], found["  their control"] = ([job] for job in plus(plan, unlabelled=True)[2:])
    return found


class InSample(Distillation):
    """The same mix of label and teacher, from a teacher that has trained on the cases."""

    def examples(self, job, teachers):
        soft = softmax(teachers[0].logits(job.rows) / self.tau, axis=1)
        return Examples(job.rows, (0.95 * soft + 0.05 * np.eye(job.task.outputs)[job.task.labels[job.rows]],))


def auroc(job, split):
    rows = job.task.rows[split]
    return measure("auroc", job.task.labels[rows], softmax(Result(job).logits(rows).astype(float), axis=1), 0.5)


def training_seconds(jobs):
    def with_needs(job):
        return {job.key: job} | {key: one for needed in job.needs for key, one in with_needs(needed).items()}

    every = {key: one for job in jobs for key, one in with_needs(job).items()}
    return sum(epoch.seconds for job in every.values() for epoch in Result(job).history())


def interval(gains):
    low, high = stats.ttest_1samp(gains, 0).confidence_interval()
    return f"{np.mean(gains):+.3f} ±{(high - low) / 2:.3f}"


def main():
    if not has_corpora():
        return
    scores, taken = defaultdict(lambda: defaultdict(list)), defaultdict(float)
    with scratch(), Resources().executor(small=False, several=True) as executor:
        for name, label, window in TASKS:
            plan = plan_of(
                data=corpus(name, label=label),
                window=window,
                privileged="all",
                metric="auroc",
                training={"batch_size": 32, "patience": 3},
            )
            draws = [variants(drawn(plan, draw)) for draw in range(DRAWS)]
            executor.submit(job for draw in draws for jobs in draw.values() for job in jobs)
            for column, jobs in (pair for draw in draws for pair in draw.items()):
                best = max(
                    (job for job in jobs if list(executor.follow(job))), key=lambda job: auroc(job, "validation")
                )
                scores[column][f"{name} {label.removeprefix('label').strip('_')} {window}"].append(auroc(best, "test"))
                taken[column] += training_seconds(jobs)

    reference = scores.pop("reference")
    rows = [
        [
            "reference AUROC",
            *(f"{np.mean(values):.3f}" for values in reference.values()),
            "",
            f"{taken['reference']:.0f}",
        ]
    ]
    for column, tasks in scores.items():
        gains = {task: np.subtract(values, reference[task]) for task, values in tasks.items()}
        each = (interval(gains[task]) if task in gains else "" for task in reference)
        rows.append([column, *each, interval(np.mean(list(gains.values()), axis=0)), f"{taken[column]:.0f}"])
    show(f"Gain in test AUROC, mean ± 95% interval over {DRAWS} draws", ["", *reference, "mean", "training s"], rows)
