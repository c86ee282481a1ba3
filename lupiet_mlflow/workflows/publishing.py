"""Turning one seed, or an arm's ensemble of them, into a version in the registry."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lupiet_mlflow import cache
from lupiet_mlflow.evaluation.calibration import Calibration
from lupiet_mlflow.evaluation.predictions import Predictions
from lupiet_mlflow.inference.fingerprints import save_fingerprints
from lupiet_mlflow.inference.predictor import PredictorSpec, save_predictor
from lupiet_mlflow.inference.readers import save_reader
from lupiet_mlflow.inference.request import request_layout
from lupiet_mlflow.methods.arm import Arm
from lupiet_mlflow.reporting.card import model_card
from lupiet_mlflow.text.transformer import Transformer
from lupiet_mlflow.tracking.packaging import log_model
from lupiet_mlflow.tracking.registry import RegisteredModel
from lupiet_mlflow.tracking.runs import Run
from lupiet_mlflow.training.result import Result
from lupiet_mlflow.workflows.material import Material


@dataclass(frozen=True)
class Seed:
    run: Run
    result: Result
    calibration: Calibration
    predictions: Predictions


def arm_tags(arm: Arm) -> dict[str, Any]:
    return {
        "lupiet.arm": arm.name,
        "lupiet.method": arm.method,
        "lupiet.window": arm.window,
        "lupiet.teacher_window": arm.teacher_windows,
        "lupiet.train_fraction": arm.job.fraction,
    }


def publish(
    registered: RegisteredModel,
    run: Run,
    arm: Arm,
    seeds: Sequence[Seed],
    material: Material,
    teacher_runs: Sequence[str],
    *,
    to_deploy: bool = False,
) -> str:
    """Logs the seeds as one model of `run` and registers it, unless that is done. Returns its version.

    A model `to_deploy` also holds any frozen encoder, and fingerprints of whom it learnt from.
    """
    job, manifest = arm.job, material.data.manifest
    predictions = Predictions.average([seed.predictions for seed in seeds])
    spec = PredictorSpec(
        kind="early" if arm.early else "teacher",
        layout=request_layout(manifest.layout),
        window=arm.window,
        retrospective=manifest.retrospective,
        classes=material.classes[: job.task.outputs],
        model=job.model,
        inputs=job.inputs.size,
        reader_key=job.inputs.key,
        calibrations=tuple(seed.calibration for seed in seeds),
        threshold=predictions.threshold,
    )
    key = cache.key(run.id, spec.layout, [seed.result.digest for seed in seeds])
    if found := registered.versions().get(key):
        return str(found.version)

    reader = material.readers[job.model.reads]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "predictor")
        folder.mkdir()
        save_predictor(folder, spec, [seed.result.weights for seed in seeds])
        save_reader(folder, reader, whole=to_deploy)
        if to_deploy:
            seen = [job.task.rows[part] for part in ("train", "validation", "unlabelled")]
            save_fingerprints(folder, material.data, np.concatenate(seen))
        step = 0 if to_deploy else len(seeds[0].result.history()) + 1
        model_id = log_model(
            run, folder, spec.layout, transformers=isinstance(reader, Transformer), step=step
        )

    tags = arm_tags(arm) | {
        n: v for n, v in run.inherited.items() if n not in ("lupiet.cache", "lupiet.command")
    }
    tags |= {
        "lupiet.seeds": [seed.result.job.seed for seed in seeds],
        "lupiet.teacher_runs": teacher_runs,
    }
    card = model_card(spec, arm.about, manifest, teacher_runs, [seed.predictions for seed in seeds])
    return registered.add(run.id, model_id, key, tags, card)
