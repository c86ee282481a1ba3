"""A teacher's weights, fine-tuned on the early window; also the chain, longest window to shortest."""

from lupiet_mlflow.cohort.windows import Window
from lupiet_mlflow.methods.arm import Arm, Plan


def arms(plan: Plan) -> list[Arm]:
    chains = [(window,) for window in plan.privileged]
    return [_chain(plan, chain) for chain in dict.fromkeys([*chains, plan.privileged[::-1]])]


def _chain(plan: Plan, windows: tuple[Window, ...]) -> Arm:
    teacher = plan.teacher(windows[0])
    job = teacher.job
    for window in windows[1:]:
        job = plan.job(window, start_from=job)
    about = f"Trained on {', then '.join(map(str, windows))}, and then fine-tuned on {plan.window}."
    return plan.arm("transfer", about, windows, (teacher,), start_from=job)
