"""An ensemble's test score, resampled so that ensembles can be compared."""

from collections.abc import Sequence

from lupiet_mlflow.evaluation.intervals import Resampled
from lupiet_mlflow.evaluation.metrics import measure
from lupiet_mlflow.evaluation.predictions import Predictions


def resample(seeds: Sequence[Predictions], metric: str) -> Resampled:
    ensemble = Predictions.average(seeds)
    labels, probabilities = ensemble.of("test")
    smaller = [Predictions.average([*seeds[:n], *seeds[n + 1 :]]) for n in range(len(seeds)) if len(seeds) > 1]
    return Resampled.of(
        metric,
        lambda keep: measure(metric, labels[keep], probabilities[keep], ensemble.threshold),
        ensemble.cases.filter(split="test")["group"].to_numpy(),
        [measure(metric, *other.of("test"), other.threshold) for other in smaller],
    )
