"""LuPIET: a student on the early window, distilled from a teacher on a privileged one."""

from lupiet_mlflow.methods.arm import Arm, Plan


def arms(plan: Plan) -> list[Arm]:
    return [
        plan.arm(
            "lupiet",
            f"Reads {plan.window}, distilled from a teacher that reads {teacher.window}.",
            (teacher.window,),
            (teacher,),
            objective=plan.distillation,
            teachers=(teacher.job,),
        )
        for teacher in map(plan.teacher, plan.privileged)
    ]
