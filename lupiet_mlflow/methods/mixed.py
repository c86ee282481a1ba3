"""From scratch on all windows of each training case, validated on the early window alone."""

from lupiet_mlflow.methods.arm import Arm, Plan


def arms(plan: Plan) -> list[Arm]:
    about = f"Reads {plan.window}, trained on that and on {' and '.join(map(str, plan.privileged))}."
    return [plan.arm("mixed", about, plan.privileged, also_windows=tuple(map(str, plan.privileged)))]
