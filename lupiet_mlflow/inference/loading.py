"""Opening a saved model of any kind."""

import json
from pathlib import Path

from lupiet_mlflow.errors import ModelError
from lupiet_mlflow.inference.classifier import Classifier, ClassifierSpec
from lupiet_mlflow.inference.encoder import Encoder, EncoderSpec
from lupiet_mlflow.inference.phenotyper import Phenotyper, PhenotyperSpec
from lupiet_mlflow.inference.predictor import FORMAT, SPEC_FILE, Predictor, Spec

_KINDS: dict[str, tuple[type[Predictor], type[Spec]]] = {
    "early": (Classifier, ClassifierSpec),
    "teacher": (Classifier, ClassifierSpec),
    "encoder": (Encoder, EncoderSpec),
    "phenotype": (Phenotyper, PhenotyperSpec),
}


def load_predictor(folder: Path) -> Predictor:
    saved = json.loads((folder / SPEC_FILE).read_bytes())
    if saved["format"] > FORMAT:
        raise ModelError(
            f"The model has format {saved['format']}, and this lupiet-mlflow reads up to {FORMAT}. "
            "Upgrade it, or load the model in a process that has not imported it."
        )
    predictor, spec = _KINDS[saved["kind"]]
    return predictor(folder, spec.model_validate(saved))
