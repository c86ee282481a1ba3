"""Finding the registered versions that were trained on someone."""

import tempfile
from pathlib import Path

import numpy as np
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.exceptions import MlflowException

from lupiet_mlflow import terminal
from lupiet_mlflow.inference.fingerprints import TRAINED_ON
from lupiet_mlflow.tracking.store import every_page


def versions_trained_on(client: MlflowClient, fingerprints: np.ndarray) -> dict[str, list[str]]:
    """The URI and the aliases of each of our versions that has any of these fingerprints."""
    aliases = {model.name: model.aliases for model in every_page(client.search_registered_models)}
    ours = (own for own in every_page(client.search_model_versions) if "lupiet.model_kind" in own.tags)
    found = {}
    for version in sorted(ours, key=lambda own: (own.name, int(own.version))):
        uri = f"models:/{version.name}/{version.version}"
        try:
            with tempfile.TemporaryDirectory() as folder:
                place = client.get_model_version_download_uri(version.name, version.version)
                own = np.load(Path(download_artifacts(f"{place}/artifacts/predictor/{TRAINED_ON}", dst_path=folder)))
        except MlflowException, OSError, ValueError, EOFError:
            terminal.warn(f"The files of {uri} cannot be read, so nothing shows whom it was trained on.")
            continue
        if np.isin(own, fingerprints).any():
            found[uri] = [
                alias for alias, number in aliases[version.name].items() if str(number) == str(version.version)
            ]
    return found
