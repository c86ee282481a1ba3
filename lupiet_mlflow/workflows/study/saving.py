"""One seed, or an arm's ensemble of them, as a model to save."""

import shutil
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from lupiet_mlflow import cache
from lupiet_mlflow.evaluation.predictions import Predictions
from lupiet_mlflow.inference.classifier import ClassifierSpec
from lupiet_mlflow.inference.fingerprints import fingerprints_of
from lupiet_mlflow.inference.request import request_layout
from lupiet_mlflow.inference.saving import ModelToSave
from lupiet_mlflow.methods.arm import Arm
from lupiet_mlflow.reporting.card import classifier_card
from lupiet_mlflow.training.job import Job
from lupiet_mlflow.workflows.study.arms import Seed
from lupiet_mlflow.workflows.study.inputs import StudyInputs


def classifier_to_save(
    arm: Arm, seeds: Sequence[Seed], inputs: StudyInputs, teacher_runs: Sequence[str], *, whole: bool
) -> ModelToSave:
    """A `whole` model also holds its own copy of any frozen transformer."""
    job, manifest, predictions = arm.job, inputs.data.manifest, [seed.predictions for seed in seeds]
    spec = ClassifierSpec(
        kind="early" if arm.early else "teacher",
        layout=request_layout(manifest.layout, features="features" in job.readers),
        window=arm.window,
        retrospective=manifest.retrospective,
        classes=inputs.classes[: job.task.outputs],
        model=job.model,
        inputs=job.inputs.size,
        reader_key=job.inputs.key,
        further_readers={name: (size, job.task.inputs[name].key) for name, size in job.further_sizes.items()},
        calibrations=tuple(seed.calibration for seed in seeds),
        threshold=Predictions.average(predictions).threshold,
    )

    def save_parts(folder: Path) -> None:
        for number, seed in enumerate(seeds):
            shutil.copyfile(seed.result.weights, folder / f"member-{number}.safetensors")
        for name in job.readers:
            spec.reader_folder(folder, name).mkdir(exist_ok=True)
            inputs.readers[name].save(spec.reader_folder(folder, name), whole=whole)

    return ModelToSave(
        spec=spec,
        key=cache.key(arm.name, whole, [(seed.result.job.key, seed.result.digest) for seed in seeds]),
        save_parts=save_parts,
        trained_on=lambda: _fingerprints(inputs, tuple(_rows_that_shaped(job))),
        card=partial(classifier_card, spec, arm.about, manifest, teacher_runs, predictions),
        tags=arm.tags | {"lupiet.seeds": [seed.result.job.seed for seed in seeds], "lupiet.teacher_runs": teacher_runs},
    )


def _rows_that_shaped(job: Job) -> np.ndarray:
    """Validation has too."""
    taught = (earlier.text_rows for earlier in job.lineage)
    return np.unique(np.concatenate([job.task.rows["train"], job.task.rows["validation"], *taught]))


@lru_cache(maxsize=2)
def _fingerprints(inputs: StudyInputs, rows: tuple[int, ...]) -> np.ndarray:
    """Most of a study's models have the same."""
    return fingerprints_of(inputs.data, np.array(rows), inputs.encoders)
