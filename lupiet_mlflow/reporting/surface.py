"""The tau-by-alpha surface of a search."""

import numpy as np
from matplotlib.ticker import NullLocator, ScalarFormatter
from scipy.interpolate import RBFInterpolator

from lupiet_mlflow.reporting.drawing import drawing, svg
from lupiet_mlflow.reporting.record import SearchRecord
from lupiet_mlflow.reporting.results import NAMES


def surface(search: SearchRecord) -> str | None:
    """Each trial at its best validation score, over an interpolation of them all."""
    trials = [t for t in search.trials if t.value is not None and {"tau", "alpha"} <= t.point.keys()]
    if not trials:
        return None
    tau, alpha, value = np.array([(t.point["tau"], t.point["alpha"], t.value) for t in trials]).T
    pruned = np.array([trial.state == "pruned" for trial in trials])
    colours = {"cmap": "viridis", "vmin": value.min() - 1e-4, "vmax": value.max() + 1e-4}

    with drawing(4.6, 3.7) as figure:
        axes = figure.subplots()
        taus, alphas = np.meshgrid(np.geomspace(tau.min() / 1.2, tau.max() * 1.2, 30), np.linspace(0, 1, 30))
        if len(trials) > 2:
            between = RBFInterpolator(np.c_[np.log10(tau), alpha], value, kernel="linear", smoothing=0.02)
            heights = between(np.c_[np.log10(taus.ravel()), alphas.ravel()]).reshape(taus.shape)
            axes.contourf(taus, alphas, heights, alpha=0.45, **colours)
        for chosen, marker, label in ((~pruned, "o", "finished"), (pruned, "X", "pruned")):
            dots = axes.scatter(
                tau[chosen],
                alpha[chosen],
                c=value[chosen],
                s=60,
                marker=marker,
                edgecolors="black",
                label=label,
                **colours,
            )
        best = search.trials[search.best].point
        axes.scatter(best["tau"], best["alpha"], s=230, facecolors="none", edgecolors="#D55E00", lw=2, label="chosen")
        axes.set(xscale="log", xlabel="tau", ylabel="alpha", title=search.name, ylim=(0, 1))
        axes.set_xticks([x for x in (0.1, 0.2, 0.5, 1, 2, 3, 5, 7, 10, 20, 50, 100) if taus.min() <= x <= taus.max()])
        axes.xaxis.set(major_formatter=ScalarFormatter(), minor_locator=NullLocator())
        figure.colorbar(dots, label=f"validation {NAMES[search.metric]}")
        figure.legend(loc="outside lower center", ncols=3, markerscale=0.7)
        return svg(figure)
