"""LuPIET with the baseline as its teacher: the part of a gain that is not due to later text."""

from lupiet_mlflow.methods.arm import Arm, Plan


def arms(plan: Plan) -> list[Arm]:
    baseline = plan.baseline()
    about = f"Reads {plan.window}, distilled from the baseline: a control with no later text."
    return [
        plan.arm("self_distillation", about, (), (baseline,), objective=plan.distillation, teachers=(baseline.job,))
    ]
