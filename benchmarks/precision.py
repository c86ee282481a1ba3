"""Test AUROC over seeds in float32 and in bfloat16, of the full-size MultiResCNN, on two real corpora."""

import numpy as np
from scipy import stats
from scipy.special import softmax

from benchmarks.harness import corpus, has_corpora, plan_of, scratch, show
from lupiet_mlflow.evaluation.metrics import measure
from lupiet_mlflow.training.resources import Resources
from lupiet_mlflow.training.result import Result

MODEL = {"embedding_dim": 200, "filters": 256, "kernel_sizes": [3, 5, 7]}
TRAINING = {"epochs": 3}
CASES, SEEDS = 800, 5


def main():
    if not has_corpora():
        return
    rows = []
    with scratch(), Resources().executor(small=False, several=True) as executor:
        for name, window in (("star", "60s"), ("mts_dialog", "2 docs")):
            scores = []
            for precision in ("float32", "bfloat16"):
                training = TRAINING | {"precision": precision}
                plan = plan_of(
                    data=corpus(name), window=window, privileged="all", model=MODEL, training=training, metric="auroc"
                )
                test = plan.task.rows["test"]
                executor.submit(
                    jobs := plan.baseline().on_share(min(1, CASES / len(plan.task.rows["train"]))).jobs(SEEDS)
                )
                logits = [Result(job).logits(test) for job in jobs if list(executor.follow(job))]
                scores.append([measure("auroc", plan.task.labels[test], softmax(x, axis=1), 0.5) for x in logits])
            low, high = stats.ttest_rel(scores[1], scores[0]).confidence_interval()
            rows.append(
                [name, *(f"{np.mean(s):.3f} ({np.std(s, ddof=1):.3f})" for s in scores), f"{low:+.3f} to {high:+.3f}"]
            )
    show(f"Test AUROC over {SEEDS} seeds", ["", "float32", "bfloat16", "difference (95%)"], rows)
