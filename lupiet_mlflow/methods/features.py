"""Logistic regression on the features alone: what the text has to add to."""

from typing import Any

from lupiet_mlflow.methods.arm import Arm, Plan
from lupiet_mlflow.methods.linear import LINEAR
from lupiet_mlflow.models.linear import Linear


def arms(plan: Plan) -> list[Arm]:
    job: dict[str, Any] = LINEAR | plan.validation | {"model": Linear(terms="none")}
    return [plan.arm("features", "Logistic regression on the features, with no text.", **job)] if plan.features else []
