"""A version's model card, in the Markdown that the registry shows."""

from collections.abc import Sequence

from lupiet_mlflow.data.prepared import Manifest
from lupiet_mlflow.evaluation.predictions import Predictions
from lupiet_mlflow.inference.predictor import PredictorSpec


def model_card(
    spec: PredictorSpec,
    about: str,
    manifest: Manifest,
    teacher_runs: Sequence[str],
    seeds: Sequence[Predictions],
) -> str:
    return (
        f"{about} Data digest {manifest.digest}."
        + " Trained on synthetic data." * manifest.synthetic
    )
