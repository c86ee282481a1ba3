"""The figures of the reports."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, PercentFormatter, ScalarFormatter
from sklearn.metrics import precision_recall_curve, roc_curve

from lupiet_mlflow.evaluation.intervals import Interval
from lupiet_mlflow.reporting.drawing import COLOURS, drawing, svg

Point = tuple[float, float, float]
"""x, a mean, and its standard deviation."""
_GUIDE: dict[str, Any] = {"color": "#888888", "linestyle": ":", "linewidth": 1}
_MARKERS = "osD^vP<>"


def forest(gains: Mapping[str, Interval], best: str, label: str) -> str:
    with drawing(8.5, 0.9 + 0.34 * len(gains)) as figure:
        axes = figure.subplots()
        axes.axvline(0, **_GUIDE)
        for place, (name, gain) in enumerate(gains.items()):
            colour = COLOURS[1] if name == best else COLOURS[-1] if name.startswith("teacher") else COLOURS[0]
            axes.plot([gain.low, gain.high], [place, place], color=colour, linewidth=2)
            axes.plot(gain.value, place, "o", color=colour)
        axes.set_yticks(range(len(gains)), list(gains))
        axes.set(ylim=(len(gains) - 0.5, -0.5), xlabel=label)
        values = axes.secondary_yaxis("right")
        values.set_yticks(range(len(gains)), [f"{gain:+.3f}" for gain in gains.values()])
        values.tick_params(length=0)
        values.spines["right"].set_visible(False)
        return svg(figure)


def curves(models: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> str:
    """ROC, precision-recall and calibration, from each model's labels and probabilities.

    Beyond two classes the first two pool every class against the rest, and the third is of the
    likeliest class.
    """
    with drawing(10.5, 3.9) as figure:
        roc, precision, calibration = figure.subplots(1, 3)
        for name, (labels, probabilities) in models.items():
            truth = labels[:, None] == np.arange(probabilities.shape[1])
            if probabilities.shape[1] == 2:
                pooled = likeliest = truth[:, 1], probabilities[:, 1]
            else:
                pooled = truth.ravel(), probabilities.ravel()
                likeliest = labels == probabilities.argmax(axis=1), probabilities.max(axis=1)
            roc.plot(*roc_curve(*pooled)[:2], label=name, linewidth=1.4)
            precision.plot(
                *precision_recall_curve(*pooled, drop_intermediate=True)[1::-1], drawstyle="steps-post", linewidth=1.4
            )
            bins = np.array_split(np.argsort(likeliest[1]), min(10, max(2, len(labels) // 20)))
            calibration.plot(
                *([values[b].mean() for b in bins] for values in likeliest[::-1]), "o-", markersize=4, linewidth=1.4
            )
        precision.axhline(pooled[0].mean(), **_GUIDE)
        for axes, title, x, y in (
            (roc, "ROC", "1 − specificity", "sensitivity"),
            (precision, "Precision and recall", "sensitivity (recall)", "PPV (precision)"),
            (calibration, "Calibration", "predicted probability", "observed share"),
        ):
            axes.set(title=title, xlabel=x, ylabel=y, xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
            if axes is not precision:
                axes.plot([0, 1], [0, 1], **_GUIDE)
        figure.legend(loc="outside lower center", ncols=4)
        return svg(figure)


def lines(series: Mapping[str, Sequence[Point]], x: str, y: str, ticks: Sequence[str] | None = None) -> str:
    """Means with their spread. x is a place among `ticks`, or else a share on a log scale."""
    with drawing(8.5, 3.6) as figure:
        axes = figure.subplots()
        for number, (name, points) in enumerate(series.items()):
            places, means, spreads = np.array(sorted(points)).T
            nudge = 0.02 * (number - (len(series) - 1) / 2)
            places = places + nudge if ticks else places * (1 + nudge)
            axes.errorbar(
                places,
                means,
                spreads,
                marker=_MARKERS[number % 8],
                linestyle=("-", "--", ":")[number // 8 % 3],
                markersize=5,
                capsize=2,
                linewidth=1.4,
                label=name,
            )
        if ticks:
            axes.set_xticks(range(len(ticks)), ticks)
        else:
            axes.set_xscale("log")
            axes.set_xticks(sorted({point[0] for points in series.values() for point in points}))
            axes.xaxis.set(major_formatter=PercentFormatter(1, decimals=0), minor_locator=NullLocator())
        axes.set(xlabel=x, ylabel=y)
        figure.legend(loc="outside right center")
        return svg(figure)


def epochs(history: Mapping[str, Sequence[float]], best: int) -> str:
    with drawing(10.5, 3) as figure:
        for axes, (name, values) in zip(figure.subplots(1, len(history)), history.items(), strict=True):
            axes.plot(range(1, len(values) + 1), values, "o-", markersize=3)
            axes.axvline(best, **_GUIDE)
            axes.set(title=name, xlabel="epoch")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        return svg(figure)


def by_frequency(cases: Sequence[int], aurocs: Sequence[float]) -> str:
    with drawing(8.5, 3.4) as figure:
        axes = figure.subplots()
        axes.scatter(cases, aurocs, s=14, alpha=0.6)
        axes.axhline(0.5, **_GUIDE)
        axes.set(xscale="log", xlabel="cases with the code", ylabel="validation AUROC", ylim=(-0.02, 1.02))
        axes.xaxis.set(
            major_formatter=ScalarFormatter(), minor_locator=NullLocator(), major_locator=LogLocator(subs=(1, 2, 5))
        )
        return svg(figure)
