"""Turning one seed, or an arm's ensemble of them, into a version in the registry."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lupiet_mlflow import cache
from lupiet_mlflow.evaluation.calibration import Calibration
from lupiet_mlflow.evaluation.predictions import Predictions
from lupiet_mlflow.inference.classifier import ClassifierSpec, save_reader
from lupiet_mlflow.inference.fingerprints import TRAINED_ON
from lupiet_mlflow.inference.request import request_layout
from lupiet_mlflow.methods.arm import Arm
from lupiet_mlflow.reporting.card import classifier_card
from lupiet_mlflow.tracking.registry import RegisteredModel
from lupiet_mlflow.tracking.runs import Run
from lupiet_mlflow.training.result import Result
from lupiet_mlflow.workflows.study.inputs import StudyInputs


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
    material: StudyInputs,
    teacher_runs: Sequence[str],
    *,
    to_deploy: bool = False,
) -> str:
    """Logs the seeds as one model of `run` and registers it, unless that is done. Returns its version.

    A model `to_deploy` also holds its own copy of any frozen transformer.
    """
    job, manifest = arm.job, material.data.manifest
    predictions = Predictions.average([seed.predictions for seed in seeds])
    spec = ClassifierSpec(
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

    def fill(folder: Path) -> None:
        spec.save(folder, {f"member-{n}": seed.result.weights for n, seed in enumerate(seeds)})
        save_reader(folder, material.readers[job.model.reads], whole=to_deploy)
        np.save(folder / TRAINED_ON, material.trained_on(job))

    return registered.publish(
        run,
        spec,
        cache.key(arm.name, to_deploy, [(seed.result.job.key, seed.result.digest) for seed in seeds]),
        fill,
        arm_tags(arm) | {"lupiet.seeds": [s.result.job.seed for s in seeds], "lupiet.teacher_runs": teacher_runs},
        lambda: classifier_card(spec, arm.about, manifest, teacher_runs, [seed.predictions for seed in seeds]),
        step=0 if to_deploy else len(seeds[0].result.history()) + 1,
    )
