"""TF-IDF and logistic regression on the early window: the reference that a network has to beat."""

from lupiet_mlflow.methods.arm import Arm, Plan
from lupiet_mlflow.training.job import LINEAR


def arms(plan: Plan) -> list[Arm]:
    return [plan.arm("linear", f"TF-IDF and logistic regression on {plan.window}.", **LINEAR)]
