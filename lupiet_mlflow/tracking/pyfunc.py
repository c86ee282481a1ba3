"""MLflow copies this file into each model, and runs it to load one. Later releases must keep this import working."""

from mlflow.models import set_model

from lupiet_mlflow.tracking.serving import ServedModel

set_model(ServedModel())
