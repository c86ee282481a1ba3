"""`lupiet_plus` against the better of the baseline and the linear model, over draws of labelled cases.

Each draw takes its labelled and unlabelled cases from a corpus's training split, and uses the whole
validation and test splits. Every arm has one seed and the default tau and alpha. Where a row has
two students, or the reference two models, validation chooses.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy import stats
from scipy.special import softmax

from benchmarks.draws import UNLABELLED, chosen, drawn, paired_gain, references, score, students
from benchmarks.harness import corpus, has_corpora, plan_of, scratch, show
from lupiet_mlflow.methods import METHODS
from lupiet_mlflow.training.cross_fitting import CrossFitted
from lupiet_mlflow.training.objectives import Examples
from lupiet_mlflow.training.resources import Resources
from lupiet_mlflow.training.result import Result

LABELLED, DRAWS = 1000, 5
# Corpus, label and early window. The last two were not looked at while the defaults were chosen.
TASKS = [
    ("star", "label", "60s"),
    ("sgd", "label", "2 docs"),
    ("mts_dialog", "label", "2 docs"),
    ("star", "label_scenario", "120s"),
    ("sgd", "label_next_domain", "4 docs"),
    ("sgd", "label_success", "2 docs"),
    ("star", "label_task", "30s"),
]


def variants(plan):
    """The jobs of each row. From "linear only" on, each ablation takes one more part from the row above it."""
    (hybrid, linear), controls = students(plan)
    taken_out = {"students": "linear", "read_ahead": False}
    (plain,), _ = students(plan, **taken_out)
    (unstaged,), _ = students(plan, **taken_out, stages=())
    (sharp,), _ = students(plan, **taken_out, stages=(), tau=1)
    in_sample = replace(
        sharp, objective=InSample(alpha=sharp.objective.alpha), teachers=(replace(sharp.teachers[-1], left_out=None),)
    )
    found = {
        "reference": references(plan),
        "  linear": references(plan)[:1],
        "  baseline": references(plan)[1:],
        "lupiet": [METHODS["lupiet"](plan)[0].job],
        "lupiet_plus": [linear, hybrid],
        "  its control": controls,
        "  alpha not scaled": students(plan, alpha=CrossFitted().alpha)[0],
        "  linear only": [linear],
        "  no read-ahead": [plain],
        "  no stages": [unstaged],
        "  no softening": [sharp],
        "  no cross-fitting": [in_sample],
    }
    if len(plan.task.rows["unlabelled"]) > UNLABELLED / 2:
        found["with unlabelled"], found["  their control"] = students(plan, unlabelled=True)
        found["  their true labels"] = references(with_true_labels(plan))
    return found


def with_true_labels(plan):
    """As if someone had labelled the unlabelled cases, which the teachers do for nothing."""
    task = plan.task
    rows = {"train": np.union1d(task.rows["train"], task.rows["unlabelled"]), "unlabelled": task.rows["train"][:0]}
    return replace(plan, task=replace(task, rows=dict(task.rows) | rows))


class InSample(CrossFitted):
    """The same mix of label and teacher, from a teacher that has trained on the cases."""

    def examples(self, task, labelled, teachers):
        soft, hard = softmax(teachers[0].logits(labelled), axis=1), np.eye(task.outputs)[task.labels[labelled]]
        return Examples(labelled, (self.alpha * soft + (1 - self.alpha) * hard,))


def training_seconds(jobs):
    every = {one.key: one for job in jobs for one in job.lineage}
    return sum(epoch.seconds for job in every.values() for epoch in Result(job).history())


def interval(gains):
    reach = stats.sem(gains) * stats.t.isf(0.025, len(gains) - 1)
    return f"{np.mean(gains):+.3f} ±{reach:.3f}"


def main():
    if not has_corpora():
        return
    scores, taken, verdicts = defaultdict(lambda: defaultdict(list)), defaultdict(float), []
    with scratch(), Resources().executor(small=False, several=True) as executor:
        for name, label, window in TASKS:
            plan = plan_of(
                data=corpus(name, label=label),
                window=window,
                privileged="all",
                metric="auroc",
                training={"batch_size": 32, "patience": 3},
            )
            task = f"{name} {label.removeprefix('label').strip('_')} {window}"
            draws = [variants(drawn(plan, draw, LABELLED)) for draw in range(DRAWS)]
            executor.submit(job for draw in draws for jobs in draw.values() for job in jobs)
            for row, jobs in (pair for draw in draws for pair in draw.items()):
                scores[row][task].append(score(chosen(jobs, executor), "test"))
                taken[row] += training_seconds(jobs)
            gains = [
                paired_gain(*(chosen(draw[row], executor) for row in ("lupiet_plus", "reference"))) for draw in draws
            ]
            verdicts.append(f"{sum(gain.low > 0 for gain in gains)}, {sum(gain.high < 0 for gain in gains)}")

    reference = scores.pop("reference")
    rows = [["reference AUROC", *(f"{np.mean(each):.3f}" for each in reference.values()), "", ""]]
    for row, tasks in scores.items():
        gains = {task: np.subtract(values, reference[task]) for task, values in tasks.items()}
        each = (interval(gains[task]) if task in gains else "" for task in reference)
        rows.append([row, *each, interval(np.mean(list(gains.values()), axis=0)), f"{taken[row]:.0f}"])
    rows.append(["lupiet_plus's draws: detectably better, worse", *verdicts, "", ""])
    show(f"Gain in test AUROC, mean ± 95% interval over {DRAWS} draws", ["", *reference, "mean", "training s"], rows)
