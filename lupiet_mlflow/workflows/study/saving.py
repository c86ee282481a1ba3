"""One seed, or an arm's ensemble of them, as a model to save."""

import shutil
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from lupiet_mlflow import cache
from lupiet_mlflow.cohort.windows import Moments, Window
from lupiet_mlflow.evaluation.predictions import Predictions
from lupiet_mlflow.inference.classifier import ClassifierSpec, class_columns
from lupiet_mlflow.inference.contract import made_up_note, made_up_request
from lupiet_mlflow.inference.fingerprints import fingerprints_of
from lupiet_mlflow.inference.predictor import Spec
from lupiet_mlflow.inference.request import request_layout
from lupiet_mlflow.inference.saving import ModelToSave
from lupiet_mlflow.methods.arm import Arm
from lupiet_mlflow.monitoring.reference import Reference
from lupiet_mlflow.reporting.card import classifier_card, describe_task
from lupiet_mlflow.text.feature_reader import FeatureReader
from lupiet_mlflow.training.job import Job
from lupiet_mlflow.workflows.study.arms import Seed
from lupiet_mlflow.workflows.study.inputs import StudyInputs


def classifier_spec(arm: Arm, seeds: Sequence[Seed], inputs: StudyInputs) -> ClassifierSpec:
    job, manifest = arm.job, inputs.data.manifest
    ensemble = Predictions.average([seed.predictions for seed in seeds])
    end_time = manifest.layout.columns.get("end_time", "") if arm.early else ""
    if isinstance(arm.window, Moments):
        end_time = end_time or "end_time"
    return ClassifierSpec(
        kind="early" if arm.early else "teacher",
        layout=request_layout(manifest.layout, features="features" in job.readers),
        window=arm.window,
        retrospective=manifest.retrospective,
        classes=inputs.classes[: job.task.outputs],
        horizon=inputs.settings.horizon,
        end_time=end_time,
        model=job.model,
        inputs=job.inputs.size,
        reader_key=job.inputs.key,
        further_readers={name: (size, job.task.inputs[name].key) for name, size in job.further_sizes.items()},
        calibrations=tuple(seed.calibration for seed in seeds),
        threshold=ensemble.threshold,
        alert=ensemble.reached_alert,
        other_thresholds=ensemble.usual_thresholds(),
    )


def classifier_to_save(
    arm: Arm, seeds: Sequence[Seed], inputs: StudyInputs, teacher_runs: Sequence[str], *, whole: bool
) -> ModelToSave:
    """A `whole` model is the one to serve. It also holds its own copy of any frozen transformer."""
    job, manifest, spec = arm.job, inputs.data.manifest, classifier_spec(arm, seeds, inputs)
    ensemble = Predictions.average([seed.predictions for seed in seeds])

    def save_parts(folder: Path) -> None:
        for number, seed in enumerate(seeds):
            shutil.copyfile(seed.result.weights, folder / f"member-{number}.safetensors")
        for name in job.readers:
            spec.reader_folder(folder, name).mkdir(exist_ok=True)
            inputs.readers[name].save(spec.reader_folder(folder, name), whole=whole)
        if arm.early:
            held_out, answer = (
                ensemble.evidence("validation").by_case,
                partial(class_columns, classes=spec.classes, threshold=spec.threshold),
            )
            reference = _reference(inputs, spec.window, "features" in job.readers)
            reference.with_answers(answer, held_out.probabilities, held_out.people, of_folds=bool(job.folds)).save(
                folder
            )

    reader = inputs.readers.get("features")
    usual = {own.role: own.usual_value for own in reader.features} if isinstance(reader, FeatureReader) else {}
    request = made_up_request(spec, _made_up_note(inputs, spec.window), usual)
    name = inputs.settings.registered_name(arm.window) if arm.early else inputs.settings.name
    kept = "Its alias `challenger` is the newest study's choice, and `champion` what `lupiet promote` has passed."
    if not whole:
        kept = f"Each version is one seed of the arm {arm.name}, kept for comparison. The model to serve is `{name}`."
    return ModelToSave(
        spec=spec,
        key=cache.key(arm.name, whole, [(seed.result.job.key, seed.result.digest) for seed in seeds]),
        save_parts=save_parts,
        trained_on=lambda: _fingerprints(inputs, tuple(_rows_that_shaped(job))),
        request=request,
        card=lambda: classifier_card(
            spec, manifest, ensemble.evidence("test"), arm.about, _teachers(arm, teacher_runs), request
        ),
        about=f"{describe_task(spec, manifest)} {kept}",
        tags=arm.tags | {"lupiet.seeds": [seed.result.job.seed for seed in seeds], "lupiet.teacher_runs": teacher_runs},
    )


def _teachers(arm: Arm, runs: Sequence[str]) -> str:
    """For the card. Empty if it has none."""
    if arm.teachers:
        return ", ".join(f"{teacher.name} (run {run})" for teacher, run in zip(arm.teachers, runs, strict=True))
    read = {"codes": "the codes", "probabilities": "your teacher's probabilities"}
    views = (
        next((read[name] for name in job.readers if name in read), None)
        or (f"the text after {job.after}, up to {job.window}" if job.after else f"window {job.window}")
        for job in arm.job.teachers
    )
    listed = "; ".join(dict.fromkeys(views))
    return f"They are trained inside this arm, and have no runs. They read {listed}." if listed else ""


@lru_cache(maxsize=4)
def _reference(inputs: StudyInputs, window: Window, reads_features: bool) -> Reference:
    """Of the cases alone, so that most of a study's models have the same."""
    data, rows = inputs.data, inputs.task.rows
    validation = np.sum(data.cohort(inputs.window) & (data.cases["part"] == "validation").to_numpy())
    return Reference.of(
        data,
        Spec(kind="early", layout=request_layout(data.manifest.layout, features=reads_features), window=window),
        np.concatenate([own for name, own in rows.items() if name != "test"]),
        inputs.settings.vocabulary.min_people,
        unanswered=1 - len(rows["validation"]) / validation,
    )


@lru_cache(maxsize=8)
def _made_up_note(inputs: StudyInputs, window: Window) -> str:
    return made_up_note(inputs.tokens, window, inputs.task.rows["train"], inputs.settings.vocabulary.min_people)


def _rows_that_shaped(job: Job) -> np.ndarray:
    """Validation has too."""
    taught = (earlier.text_rows for earlier in job.lineage)
    return np.unique(np.concatenate([job.task.rows["train"], job.task.rows["validation"], *taught]))


@lru_cache(maxsize=2)
def _fingerprints(inputs: StudyInputs, rows: tuple[int, ...]) -> np.ndarray:
    """Most of a study's models have the same."""
    return fingerprints_of(inputs.data, np.array(rows), inputs.encoders)
