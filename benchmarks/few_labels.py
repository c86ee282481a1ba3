"""The registered model on VAERS with 200 and 1,000 labels, and what each of its parts adds."""

from collections import defaultdict

from benchmarks.draws import (
    MINILM,
    QUICK,
    config_of,
    corpus_file,
    drawn_cases,
    mean_and_range,
    score_on_test,
    study_without_a_store,
)
from benchmarks.harness import has_corpora, scratch, show

TASK, BUDGETS, DRAWS = "VAERS serious", (200, 1000), 5


def scores_of(cases):
    def registered(**settings):
        arms, winner = study_without_a_store(config_of(TASK, cases, methods=["lupiet_plus"], **settings))
        return score_on_test(arms[winner])

    arms, winner = study_without_a_store(config_of(TASK, cases, lupiet_plus={"encoder": MINILM}, **QUICK))
    return {
        "registered": score_on_test(arms[winner]),
        **{name: score_on_test(arm) for name, arm in arms.items()},
        "without MiniLM": registered(),
        "... and with codes": registered(data={"codes": str(corpus_file("vaers", "codes"))}),
        "... or without the archive": registered(lupiet_plus={"unlabelled": False}),
    }


def measure():
    scores = defaultdict(lambda: defaultdict(list))
    for labels in BUDGETS:
        for draw in range(DRAWS):
            for row, score in scores_of(drawn_cases(TASK, labels, draw)).items():
                scores[row][labels].append(score)
    rows = [[row, *map(mean_and_range, by_budget.values())] for row, by_budget in scores.items()]
    show(f"Test AUROC on VAERS: mean (range) of {DRAWS} draws", ["", *(f"{n:,} labels" for n in BUDGETS)], rows)


def main():
    if has_corpora():
        with scratch():
            measure()
