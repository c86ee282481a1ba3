"""TF-IDF and logistic regression on the early window: the reference that a network has to beat."""

from lupiet_mlflow.methods.arm import Arm, Plan
from lupiet_mlflow.models.linear import Linear
from lupiet_mlflow.training.loop import TrainingSettings


def arms(plan: Plan) -> list[Arm]:
    about = f"TF-IDF and logistic regression on {plan.window}."
    return [plan.arm("linear", about, model=Linear(), training=TrainingSettings(patience=2))]
