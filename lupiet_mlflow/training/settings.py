"""The keys under `training`."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field

from lupiet_mlflow.models.network import Architecture
from lupiet_mlflow.settings import Settings


class TrainingSettings(Settings):
    search_space: ClassVar[dict[str, Any]] = {
        "learning_rate": {"low": 1e-4, "high": 5e-3, "log": True},
        "weight_decay": {"low": 1e-8, "high": 1e-3, "log": True},
    }

    epochs: int = Field(30, ge=1)
    """The most passes over the training cases."""
    patience: int = Field(5, ge=1)
    """Stops after this many epochs with no better validation score. The best epoch is kept."""
    batch_size: int = Field(16, ge=1)
    """Cases in a step, over all devices. Thousands of short cases default to 32 or 64."""
    learning_rate: float = Field(1e-3, gt=0)
    """The optimiser's, held constant."""
    weight_decay: float = Field(0.0, ge=0)
    """An L2 penalty."""
    optimizer: Literal["adam", "adamw", "rmsprop", "adadelta"] = "adam"
    """As in PyTorch."""
    precision: Literal["float32", "bfloat16", "auto"] = "float32"
    """Of training's matrix products; scoring is always in float32. `auto` is bfloat16 on hardware that has it:
    faster for MultiResCNN, but it can cost AUROC, so compare the two on validation first.
    On a GPU, `float32` leaves PyTorch's use of TF32 as it is."""

    def suited_to(self, model: Architecture, cases: int, tokens: int) -> Self:
        """With the settings that the user left open fitted to the model and the training set."""
        defaults: dict[str, Any] = {}
        if tokens < 200 * cases and cases > 2000:
            defaults["batch_size"] = 64 if cases > 8000 else 32
        return self.with_defaults(**defaults | model.training_defaults)
