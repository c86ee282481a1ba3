"""A logged or registered model, opened from a private copy in the cache."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from lupiet_mlflow import cache
from lupiet_mlflow.errors import ModelError
from lupiet_mlflow.inference.loading import load_predictor
from lupiet_mlflow.inference.predictor import SPEC_FILE, Predictor
from lupiet_mlflow.tracking.store import store_uri, without_password

_REGISTERED = re.compile(r"models:/([^/@]+)(?:@([\w-]+)|/(\d+|latest))")
_NOT_FOUND = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE", "NOT_FOUND", "BAD_REQUEST")


@dataclass(frozen=True)
class FetchedModel:
    uri: str
    """Of the exact version, so that it still means this model after an alias has moved."""
    predictor: Predictor
    version: ModelVersion | None


def is_model_uri(text: str) -> bool:
    return text.startswith(("models:/", "runs:/"))


def registered_name(uri: str) -> str:
    """The name in the config that made a model, as far as its URI tells."""
    match = re.match(r"models:/(\w[\w .+-]*)[/@]", uri)
    return match[1] if match else "lupiet"


def fetch_model(client: MlflowClient, uri: str) -> FetchedModel:
    """Only the predictor's data is opened. No code that came with the model is run."""
    version = None
    try:
        if match := _REGISTERED.fullmatch(uri):
            name, alias, number = match.groups()
            if number == "latest":
                number = client.search_model_versions(f"name = '{name}'", 1, ["version_number DESC"])[0].version
            version = (
                client.get_model_version_by_alias(name, alias) if alias else client.get_model_version(name, number)
            )
            uri = f"models:/{name}/{version.version}"
        elif re.fullmatch(r"models:/[^/]+/.*", uri):
            # What a stage such as Production means changes, so a copy could not be kept under its name.
            raise ModelError(f"{uri} names no version or alias. {_advice(client, uri)}")
        if is_model_uri(uri):
            key = cache.key(store_uri(), version.source if version else uri)
            folder = cache.entry("models", key, lambda folder: _download(uri, folder))
        else:
            folder = Path(uri) / "artifacts" / "predictor"
    except (MlflowException, IndexError) as error:
        if getattr(error, "error_code", _NOT_FOUND[0]) not in _NOT_FOUND:
            raise
        raise ModelError(
            f"There is no model {uri} in {without_password(store_uri())}. {_advice(client, uri)}"
        ) from None
    if not (folder / SPEC_FILE).exists():
        raise ModelError(f"{uri} is not a model that lupiet-mlflow made. Write it like models:/name@challenger.")
    return FetchedModel(uri, load_predictor(folder), version)


def _advice(client: MlflowClient, uri: str) -> str:
    if not (match := _REGISTERED.fullmatch(uri)):
        return "Write it like models:/name@challenger or models:/name/3."
    if not (found := client.search_model_versions(f"name = '{registered_name(uri)}'", 1, ["version_number DESC"])):
        return "Nothing is registered under that name. Train it first, or check MLFLOW_TRACKING_URI."
    newest = f"Its newest version is {found[0].version}."
    return newest + " `lupiet promote` makes a champion." * (match[2] == "champion")


def _download(uri: str, folder: Path) -> None:
    model = Path(download_artifacts(uri, dst_path=str(folder / "download")))
    for path in model.glob("artifacts/predictor/*"):
        path.rename(folder / path.name)
    shutil.rmtree(folder / "download")
