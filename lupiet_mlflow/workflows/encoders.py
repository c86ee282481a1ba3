"""Using a registered encoder in a study or a phenotype, which it must not have seen the answers to."""

from pathlib import Path

import numpy as np

from lupiet_mlflow import terminal
from lupiet_mlflow.cohort.prepared import PreparedData
from lupiet_mlflow.errors import ModelError
from lupiet_mlflow.inference.encoder import Encoder
from lupiet_mlflow.inference.fingerprints import doubtful_people, known_people
from lupiet_mlflow.sources.source import Source
from lupiet_mlflow.tracking.fetching import FetchedModel


def names_a_transformer(given: str) -> bool:
    """A name on the hub or a folder, and not an MLflow model."""
    if Path(given).is_dir():
        return not (Path(given) / "MLmodel").exists()
    return not set(given) & set(":@")


def checked_encoder(fetched: FetchedModel, source: Source, data: PreparedData, held_out: np.ndarray) -> Encoder:
    uri = fetched.uri
    if not isinstance(encoder := fetched.predictor, Encoder):
        raise ModelError(
            f"{uri} is not an encoder: its kind is '{encoder.spec.kind}'. Give a model that `pretrain` registered."
        )
    known = known_people(encoder, data)
    if seen := int(known[held_out].sum()):
        raise ModelError(
            f"{uri} was pretrained on the patients of {seen:,} held-out cases, and has seen their "
            "outcomes. Pretrain it again with `exclude:` naming this config."
        )
    if not source.new_patients and (doubtful := int(doubtful_people(encoder, data)[held_out].sum())):
        problem = (
            f"Nothing shows whether {uri} was pretrained on the patients of {doubtful:,} held-out cases, since an "
            "earlier release or another cache made it."
        )
        if known.any():
            raise ModelError(
                f"{problem} It has seen other patients of this data. Pretrain it again with `exclude:` naming this "
                "config. If that was done, add {new_patients: true} to data."
            )
        terminal.warn(f"{problem} It recognises no other patient of this data.")
    return encoder
