"""The methods. A new one is a file in this folder and a line in `METHODS`."""

from collections.abc import Callable

from lupiet_mlflow.methods import baseline, linear, lupiet, lupiet_plus, mixed, self_distillation, transfer
from lupiet_mlflow.methods.arm import Arm, Plan

METHODS: dict[str, Callable[[Plan], list[Arm]]] = {
    "linear": linear.arms,
    "baseline": baseline.arms,
    "self_distillation": self_distillation.arms,
    "lupiet": lupiet.arms,
    "transfer": transfer.arms,
    "mixed": mixed.arms,
    "lupiet_plus": lupiet_plus.arms,
}
