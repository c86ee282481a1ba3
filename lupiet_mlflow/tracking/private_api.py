"""Every use of what MLflow does not promise to keep. Each has a test, to run on any version that is admitted."""

import json
import time
from functools import cache as memoised
from functools import wraps
from typing import Any

import mlflow.pyfunc
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.models import Model
from mlflow.protos.databricks_pb2 import BAD_REQUEST
from mlflow.pyfunc import PyFuncModel

from lupiet_mlflow.errors import DataError

_VIEW_TAG = "mlflow.sharedViewState."


def log_pyfunc(run_id: str, model_id: str, **options: Any) -> None:
    """`mlflow.pyfunc.log_model` logs to the caller's active run, and would start one if there is none."""
    Model.log(artifact_path=None, flavor=mlflow.pyfunc, name="model", model_id=model_id, run_id=run_id, **options)


def save_view(client: MlflowClient, experiment_id: str, key: str, name: str, state: dict[str, Any]) -> None:
    """The UI keeps its saved views in an experiment's tags."""
    envelope = {"name": name, "createdAt": int(1000 * time.time()), "state": json.dumps(state)}
    client.set_experiment_tag(experiment_id, _VIEW_TAG + key, json.dumps(envelope))
    # Without this, a fresh browser opens the experiment on the pages for generative AI.
    client.set_experiment_tag(experiment_id, "mlflow.experimentKind", "custom_model_development")


def saved_views(client: MlflowClient, experiment_id: str) -> list[str]:
    tags = client.get_experiment(experiment_id).tags
    return sorted(name.removeprefix(_VIEW_TAG) for name in tags if name.startswith(_VIEW_TAG))


class BadRequest(MlflowException, DataError):
    """The scoring server puts the whole request in front of `message`, so ours cannot be changed."""

    def __init__(self, message: str) -> None:
        self._message = message
        super().__init__(message, error_code=BAD_REQUEST)

    @property
    def message(self) -> str:
        return self._message

    @message.setter
    def message(self, _: str) -> None:
        pass


@memoised
def receive_requests_whole(ours: type[Any]) -> None:
    """Sends a request for one of `ours`, and for no other model, straight to its `answer`.

    MLflow would first hold a request to the signature. That refuses ids which are whole numbers, and drops in silence
    a column or param that is spelt differently, such as `AsOf`. It has no setting for either, and the server needs the
    signature to read 007 as text.
    """
    enforcing = PyFuncModel.predict

    @wraps(enforcing)
    def predict(loaded: PyFuncModel, data: Any, params: dict[str, Any] | None = None) -> Any:
        try:
            model = loaded.unwrap_python_model()
        except MlflowException:  # It is of another flavour.
            model = None
        return model.answer(data, params) if isinstance(model, ours) else enforcing(loaded, data, params)

    PyFuncModel.predict = predict  # type: ignore[method-assign, assignment]
