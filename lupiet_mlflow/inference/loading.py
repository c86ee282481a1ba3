"""Opening a saved model of any kind."""

from pathlib import Path

from lupiet_mlflow.inference.classifier import Classifier, ClassifierSpec
from lupiet_mlflow.inference.encoder import Encoder, EncoderSpec
from lupiet_mlflow.inference.phenotyper import Phenotyper, PhenotyperSpec
from lupiet_mlflow.inference.predictor import Predictor, Spec, read_spec

_KINDS: dict[str, tuple[type[Predictor], type[Spec]]] = {
    "early": (Classifier, ClassifierSpec),
    "teacher": (Classifier, ClassifierSpec),
    "encoder": (Encoder, EncoderSpec),
    "phenotype": (Phenotyper, PhenotyperSpec),
}


def load_predictor(folder: Path) -> Predictor:
    saved = read_spec(folder)
    predictor, spec = _KINDS[saved["kind"]]
    return predictor(folder, spec.model_validate(saved))
