"""Logging a saved predictor as an MLflow model: from code, with no pickle, and this package inside."""

import warnings
from functools import cache as memoised
from importlib import metadata
from pathlib import Path

import mlflow.pyfunc
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from lupiet_mlflow import cache
from lupiet_mlflow.inference.predictor import Spec
from lupiet_mlflow.inference.request import AS_OF
from lupiet_mlflow.tracking.runs import Run

_SERVING = (
    "mlflow ahocorasick-rs filelock numpy pandas platformdirs polars pyarrow pydantic safetensors scikit-learn "
    "scipy threadpoolctl torch tzdata"
)


def log_model(run: Run, folder: Path, spec: Spec, *, step: int = 0) -> str:
    """Logs the predictor in `folder` with the run's metrics at `step`, and returns the model's id."""
    transformers = getattr(getattr(spec, "model", None), "uses_transformers", False)
    # Left to itself, MLflow would put the model in the Default experiment, and not in its run's.
    model = run.client.create_logged_model(
        run.experiment_id, "model", source_run_id=run.id, params=run.client.get_run(run.id).data.params
    )
    with warnings.catch_warnings(action="ignore"):  # It asks for an input example, which is notes.
        info = Model.log(
            artifact_path=None,
            flavor=mlflow.pyfunc,
            name="model",
            model_id=model.model_id,
            run_id=run.id,
            step=step,
            python_model=str(Path(__file__).with_name("pyfunc.py")),
            artifacts={"predictor": str(folder)},
            code_paths=[str(cache.PACKAGE)],
            signature=_signature(spec),
            pip_requirements=_requirements(_SERVING + " transformers" * transformers),
        )
    return str(info.model_id)


def _signature(spec: Spec) -> ModelSignature:
    """Every column is optional here and checked in `predict`, whose messages never quote a row."""
    layout = spec.layout
    texts = [layout.columns["case_id"], layout.columns["text"]]
    names = [*layout.columns.values(), *layout.filters.names, AS_OF, "As_of", "As of"]
    # MLflow drops any column that is not spelt as in the signature.
    spellings = {spelt: name for name in names for spelt in (name, name.lower(), name.upper(), name.title())}
    # An id left untyped would merge 007 with 7 in a CSV request.
    columns = [
        ColSpec("string" if name in texts else AnyType(), spelt, required=False) for spelt, name in spellings.items()
    ]
    params = [ParamSpec(name, "string", "") for name in (AS_OF, *["layer"] * (spec.kind == "encoder"))]
    return ModelSignature(Schema(list(columns)), params=ParamSchema(params))


@memoised
def _requirements(names: str) -> list[str]:
    installed = {d.name.lower().replace("_", "-"): d.version.partition("+")[0] for d in metadata.distributions()}
    return [f"{name}=={installed[name]}" if name in installed else name for name in names.split()]
