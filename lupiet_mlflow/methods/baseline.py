"""Cross entropy on the early window: equation 1 of Liu et al."""

from lupiet_mlflow.methods.arm import Arm, Plan


def arms(plan: Plan) -> list[Arm]:
    return [plan.baseline()]
