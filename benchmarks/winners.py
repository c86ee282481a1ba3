"""How near the registered model comes to the best early arm in hindsight, on ten tasks and three budgets."""

import numpy as np

from benchmarks.draws import QUICK, TASKS, config_of, drawn_cases, score_on_test, study_without_a_store
from benchmarks.harness import has_corpora, scratch, show

DRAWS = {200: 2, 1000: 1, None: 1}
"""For each budget of labels. None is all of them."""
WORSE = 0.02


def outcome(task, labels, draw):
    """The test AUROC of the registered arm, of the best early one, and of `linear`."""
    settings = (
        QUICK | {"training": {"patience": 3}} | ({} if labels else {"methods": ["linear", "baseline", "lupiet_plus"]})
    )
    with scratch():
        arms, winner = study_without_a_store(config_of(task, drawn_cases(task, labels, draw), **settings))
    scores = {name: score_on_test(arm) for name, arm in arms.items()}
    return scores[winner], max(scores.values()), scores["linear"]


def report(found):
    """`found` has the outcomes of the draws, by task and budget."""

    def cell(outcomes):
        registered, _, linear = np.mean(outcomes, axis=0)
        return f"{registered:.3f} ({registered - linear:+.3f})"

    by_budget = [np.vstack([found[task, labels] for task in TASKS]) for labels in DRAWS]
    rows = [[task, *(cell(found[task, labels]) for labels in DRAWS)] for task in TASKS]
    rows += [
        ["mean", *map(cell, by_budget)],
        ["below the best early arm by", *(f"{np.mean(own[:, 1] - own[:, 0]):.4f}" for own in by_budget)],
        [
            f"over {WORSE} below linear",
            *(f"{np.sum(own[:, 2] - own[:, 0] > WORSE)} of {len(own)}" for own in by_budget),
        ],
    ]
    header = ["", *(f"{labels:,} labels" if labels else "all labels" for labels in DRAWS)]
    show("The registered model's test AUROC (and its gain over linear)", header, rows)


def main():
    if has_corpora():
        report({(task, n): [outcome(task, n, draw) for draw in range(DRAWS[n])] for task in TASKS for n in DRAWS})
