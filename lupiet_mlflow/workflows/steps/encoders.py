"""Using a registered encoder in a study or a phenotype, which it must not have seen the answers to."""

import numpy as np

from lupiet_mlflow.data.prepared import PreparedData
from lupiet_mlflow.errors import ModelError
from lupiet_mlflow.inference.encoder import Encoder
from lupiet_mlflow.inference.fingerprints import known_people
from lupiet_mlflow.tracking.fetching import fetch_model
from lupiet_mlflow.tracking.runs import Run
from lupiet_mlflow.workflows.steps.scoring import warn_of_short_cases


def open_encoder(run: Run, uri: str, data: PreparedData, held_out: np.ndarray) -> tuple[Encoder, str]:
    """The encoder and its exact URI. The run and those below it record it as an input."""
    fetched = fetch_model(run.client, uri)
    if not isinstance(encoder := fetched.predictor, Encoder):
        raise ModelError(
            f"{uri} is not an encoder: its kind is '{encoder.spec.kind}'. Give a model that `pretrain` registered."
        )
    if seen := int(known_people(encoder.folder, data)[held_out].sum()):
        raise ModelError(
            f"{uri} was pretrained on the patients of {seen:,} held-out cases, and has seen their "
            "outcomes. Pretrain it again with `exclude:` naming this config."
        )
    warn_of_short_cases(data, np.isin(np.arange(len(data.cases)), held_out))
    run.log_source_model(fetched.uri, fetched.version)
    return encoder, fetched.uri
