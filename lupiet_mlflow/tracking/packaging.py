"""Logging a saved predictor as an MLflow model: from code, with no pickle, and this package inside."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache as memoised
from importlib import metadata
from pathlib import Path

from mlflow.environment_variables import MLFLOW_UV_AUTO_DETECT
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from lupiet_mlflow import cache
from lupiet_mlflow.inference.predictor import Spec
from lupiet_mlflow.inference.request import AS_OF
from lupiet_mlflow.tracking.private_api import log_pyfunc
from lupiet_mlflow.tracking.runs import Run
from lupiet_mlflow.tracking.serving import param_names

_SERVING = (
    "mlflow ahocorasick-rs filelock numpy pandas platformdirs polars pyarrow pydantic safetensors scikit-learn "
    "rich scipy selectolax striprtf threadpoolctl torch tzdata xxhash"
)


def log_model(run: Run, folder: Path, spec: Spec, *, step: int = 0) -> str:
    """Logs the predictor in `folder` with the run's metrics at `step`, and returns the model's id."""
    # Left to itself, MLflow would put the model in the Default experiment, and not in its run's.
    model = run.client.create_logged_model(
        run.experiment_id, "model", source_run_id=run.id, params=run.client.get_run(run.id).data.params
    )
    # MLflow asks for an input example, which is notes, and would copy in any uv project of the working folder.
    with warnings.catch_warnings(action="ignore"), _without_uv_files():
        log_pyfunc(
            run.id,
            model.model_id,
            step=step,
            python_model=str(Path(__file__).with_name("pyfunc.py")),
            artifacts={"predictor": str(folder)},
            code_paths=[str(cache.PACKAGE)],
            signature=_signature(spec),
            pip_requirements=_requirements(" ".join([_SERVING, *spec.libraries])),
        )
    return str(model.model_id)


@contextmanager
def _without_uv_files() -> Iterator[None]:
    """Only while we log, since the caller's own models may want them."""
    before = os.environ.get(MLFLOW_UV_AUTO_DETECT.name)
    MLFLOW_UV_AUTO_DETECT.set(False)
    try:
        yield
    finally:
        if before is None:
            MLFLOW_UV_AUTO_DETECT.unset()
        else:
            MLFLOW_UV_AUTO_DETECT.set(before)


def _signature(spec: Spec) -> ModelSignature:
    """The server parses a request by this. The model checks it, with messages that never quote a row."""
    columns = spec.layout.columns
    # Left untyped in a CSV request, the ids 007 and 7 would be one.
    case_id = columns["case_id"]
    texts = dict.fromkeys([case_id, case_id.lower(), case_id.upper(), case_id.title(), columns["text"]])
    others = [
        name for name in dict.fromkeys([*columns.values(), *spec.layout.filters.names, AS_OF]) if name not in texts
    ]
    inputs = [ColSpec("string" if name in texts else AnyType(), name, required=False) for name in (*texts, *others)]
    params = ParamSchema([ParamSpec(name, "string", "") for name in param_names(spec)])
    return ModelSignature(Schema(list(inputs)), params=params)


@memoised
def _requirements(names: str) -> list[str]:
    installed = {d.name.lower().replace("_", "-"): d.version.partition("+")[0] for d in metadata.distributions()}
    return [f"{name}=={installed[name]}" if name in installed else name for name in names.split()]
