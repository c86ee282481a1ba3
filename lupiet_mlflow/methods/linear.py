"""TF-IDF and logistic regression on the early window: the reference that a network has to beat."""

from typing import Any

from lupiet_mlflow.methods.arm import Arm, Plan
from lupiet_mlflow.models.linear import Linear
from lupiet_mlflow.training.settings import TrainingSettings

LINEAR: dict[str, Any] = {"model": Linear(), "training": TrainingSettings()}
"""The fields that make a job linear."""


def arms(plan: Plan) -> list[Arm]:
    return [plan.arm("linear", f"TF-IDF and logistic regression on {plan.window}.", **LINEAR, **plan.validation)]
