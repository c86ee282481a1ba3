"""The keys under `data.splits`."""

from datetime import date
from typing import Literal, Self

from pydantic import Field, model_validator

from lupiet_mlflow.settings import Settings


class SplitSettings(Settings):
    """How cases are split when the data has no `split` column."""

    by: Literal["group", "time"] = "group"
    """A hash of each group's id, or the calendar, with the latest cases as the test set."""
    validation: float = Field(0.1, ge=0, lt=1)
    """The share of cases for validation."""
    test: float = Field(0.1, ge=0, lt=1)
    """The share of cases for the test."""
    validation_from: date | None = None
    """In place of a share: the first day of validation, with `by: time`."""
    test_from: date | None = None
    """In place of a share: the first day of the test, with `by: time`."""

    @model_validator(mode="after")
    def _leaves_training_cases(self) -> Self:
        if self.validation + self.test >= 1:
            raise ValueError("validation and test leave nothing to train on. Lower them.")
        if self.validation_from or self.test_from:
            if self.by != "time" or not (self.validation_from and self.test_from):
                raise ValueError("validation_from and test_from go together, with by: time.")
            if self.validation_from >= self.test_from:
                raise ValueError("validation_from must be earlier than test_from.")
        return self
