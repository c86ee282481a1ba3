"""AUROC against the number of labels on VAERS, for `lupiet study` and for the best of its peers.

It draws the README's figure. PEERS names a Python that has `setfit`.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from unittest import mock

import numpy as np
from loky import cpu_count
from matplotlib.figure import Figure

from benchmarks.draws import config_of, drawn_cases, mean_and_range, score_on_test, study_without_a_store
from benchmarks.few_label_peers import peer
from benchmarks.few_labels import DRAWS, TASK
from benchmarks.harness import ROOT, apart, has_corpora, scratch, show
from lupiet_mlflow import terminal
from lupiet_mlflow.cores import process_environment
from lupiet_mlflow.reporting.colours import BLUE, GREY, RED

BUDGETS = (200, 500, 1000, 2000)
FIGURE = ROOT / "docs/images/labels.png"
OURS, SETFIT, LINEAR = "lupiet-mlflow", "SetFit", "TF-IDF and logistic regression"
METHODS = {OURS: "lupiet_plus", LINEAR: "linear"}
COLOURS = {OURS: BLUE, SETFIT: RED, LINEAR: GREY}
DRAWS_OF = {SETFIT: 2, OURS: DRAWS, LINEAR: DRAWS}
"""Each of SetFit's runs takes many minutes."""


def auroc(name, labels, draw):
    with scratch():
        cases = drawn_cases(TASK, labels, draw)
        if name == SETFIT:
            return {"auroc": peer(name, cases, os.environ["PEERS"])[0]}
        arms, winner = study_without_a_store(config_of(TASK, cases, methods=[METHODS[name]]))
        return {"auroc": score_on_test(arms[winner if name == OURS else "linear"])}


def measure(name):
    """[budgets, draws] of AUROC. Each run has a process and a core of its own."""
    runs = product(BUDGETS, range(DRAWS_OF[name]))
    with mock.patch.dict(os.environ, process_environment(threads=1)), ThreadPoolExecutor(cpu_count()) as pool:
        found = list(pool.map(lambda run: apart(auroc, name, *run)[2]["auroc"], runs))
    return np.reshape(found, (len(BUDGETS), -1))


def draw_figure(aurocs):
    figure = Figure((7, 3.3), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="Labelled reports", ylabel="AUROC on the next year's reports")
    for name, scores in aurocs.items():
        colour = COLOURS[name]
        axes.fill_between(BUDGETS, scores.min(axis=1), scores.max(axis=1), color=colour, alpha=0.15, linewidth=0)
        axes.plot(BUDGETS, scores.mean(axis=1), "o-", color=colour, label=f"{name} ({scores.shape[1]} draws)")
    axes.set_xticks(BUDGETS, [f"{labels:,}" for labels in BUDGETS])
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    axes.set_title(
        "Hospitalisation or death in VAERS: mean and range over random draws of labels", loc="left", fontsize=11
    )
    figure.savefig(FIGURE, dpi=110)


def main():
    if "PEERS" not in os.environ:
        terminal.warn("learning_curve is skipped: PEERS is not set.")
    elif has_corpora():
        found = {name: measure(name) for name in COLOURS}
        rows = [[name, *map(mean_and_range, aurocs)] for name, aurocs in found.items()]
        show("Test AUROC on VAERS", ["", *(f"{labels:,} labels" for labels in BUDGETS)], rows)
        draw_figure(found)
