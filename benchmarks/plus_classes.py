"""`lupiet_plus` on the tasks with over two classes, under their default metric, macro F1."""

import numpy as np

from benchmarks.draws import chosen, drawn, references, score, students
from benchmarks.harness import corpus, has_corpora, plan_of, scratch, show
from benchmarks.plus import DRAWS, LABELLED, TASKS, interval
from lupiet_mlflow.training.resources import Resources


def variants(plan):
    return [references(plan), *students(plan), students(plan, even_classes=False)[0]]


def main():
    if not has_corpora():
        return
    rows = []
    with scratch(), Resources().executor(small=False, several=True) as executor:
        for name, label, window in TASKS:
            training = {"batch_size": 32, "patience": 3}
            plan = plan_of(data=corpus(name, label=label), window=window, privileged="all", training=training)
            if plan.task.metric == "macro_f1":
                draws = [variants(drawn(plan, draw, LABELLED)) for draw in range(DRAWS)]
                executor.submit(job for draw in draws for jobs in draw for job in jobs)
                other, *ours = np.array([[score(chosen(jobs, executor), "test") for jobs in draw] for draw in draws]).T
                gains = (interval(each - other) for each in ours)
                rows.append([f"{name} {label}", plan.task.outputs, f"{other.mean():.3f}", *gains])
    header = ["", "classes", "reference", "lupiet_plus", "its control", "classes not evened"]
    show(f"Gain in test macro F1, mean ± 95% interval over {DRAWS} draws", header, rows)
