"""The model registry."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from lupiet_mlflow.tracking.runs import flatten
from lupiet_mlflow.tracking.store import every_page


@dataclass(frozen=True)
class RegisteredModel:
    client: MlflowClient
    name: str

    def uri(self, version: str) -> str:
        return f"models:/{self.name}/{version}"

    def versions(self) -> dict[str, ModelVersion]:
        """By their `lupiet.key` tags, which stand for their weights."""
        found = every_page(self.client.search_model_versions, f"name = '{self.name}'")
        return {version.tags.get("lupiet.key", ""): version for version in found}

    def add(self, run_id: str, model_id: str, key: str, tags: Mapping[str, Any], card: str) -> str:
        """Registers a model that has been logged whole, and returns its version."""
        try:
            self.client.get_registered_model(self.name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            self.client.create_registered_model(self.name)
        version = self.client.create_model_version(
            self.name,
            f"models:/{model_id}",
            run_id,
            tags=flatten(tags) | {"lupiet.key": key},
            description=card,
            model_id=model_id,
        )
        return str(version.version)

    def set_alias(self, alias: str, version: str) -> None:
        self.client.set_registered_model_alias(self.name, alias, version)
