"""Search spaces, as a config writes them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Discriminator, Field, Tag, TypeAdapter, ValidationError, WithJsonSchema, model_validator

from lupiet_mlflow.errors import ConfigError, did_you_mean
from lupiet_mlflow.settings import OneOrMore, Settings
from lupiet_mlflow.training.job import Job

Target = Literal["model", "distillation"]
GRID_POINTS = 3
"""How many points of a range with no step a grid takes."""
# These decide what a model reads, which is settled before any search.
_FIXED = {"type", "encoder", "pooling", "long_documents"}


class Range(Settings):
    low: float
    """The least value."""
    high: float
    """The greatest value."""
    log: bool = False
    """Samples on a log scale."""
    step: float | None = Field(None, gt=0)
    """The distance between values. Without it, a grid takes three."""

    @model_validator(mode="after")
    def _has_values(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"the range from {self.low:g} to {self.high:g} is empty. Raise high.")
        if self.log and (self.low <= 0 or self.step):
            raise ValueError("a log range starts above 0 and has no step.")
        return self

    def grid(self) -> list[float]:
        if self.step:
            return [round(x, 10) for x in np.arange(self.low, self.high + self.step / 1e6, self.step).tolist()]
        ends = self.low, self.high
        return list((np.geomspace(*ends, GRID_POINTS) if self.log else np.linspace(*ends, GRID_POINTS)).tolist())


Dimension = Annotated[
    Annotated[Range, Tag("")] | Annotated[OneOrMore[Any], Tag(" ")],
    Discriminator(lambda given: "" if isinstance(given, dict | Range) else " "),
    WithJsonSchema({"description": "A list of choices, or {low, high, log, step}."}),
]


@dataclass(frozen=True)
class Space:
    """Settings of a job, each with a range or with choices. A choice that is a list is JSON."""

    target: Target
    sections: Mapping[str, Any]
    """The configured settings, by the job's field that holds them."""
    dimensions: Mapping[str, Range | tuple[Any, ...]]

    @classmethod
    def of(cls, target: Target, sections: Mapping[str, Any], given: Mapping[str, Any] | None) -> Self:
        """The given space, or else the sections' own. Every choice and bound is checked."""
        if given is None:
            given = {
                name: d
                for section in reversed(list(sections.values()))  # A model's ranges come last, and win.
                for name, d in section.search_space.items()
            }
        if not given:
            raise ConfigError(f"search.{target}_space is empty. List a setting, or remove the key.")
        space = cls(target, sections, TypeAdapter(dict[str, Dimension]).validate_python(given))
        return replace(space, dimensions={n: space._checked(n, d) for n, d in sorted(space.dimensions.items())})

    def is_whole(self, name: str) -> bool:
        kind = type(self.sections[self._section(name)]).model_fields[name].annotation
        return kind in (int, int | None)

    def configured(self) -> dict[str, float]:
        """The config's own values, where a continuous range holds them."""
        values = {name: getattr(self.sections[self._section(name)], name) for name in self.dimensions}
        ranges = {name: d for name, d in self.dimensions.items() if isinstance(d, Range) and not d.step}
        return {name: values[name] for name, d in ranges.items() if d.low <= values[name] <= d.high}

    def grid(self) -> list[dict[str, Any]]:
        axes = [
            dict.fromkeys(round(x) if self.is_whole(name) else x for x in d.grid()) if isinstance(d, Range) else d
            for name, d in self.dimensions.items()
        ]
        return [dict(zip(self.dimensions, point, strict=True)) for point in product(*axes)]

    def at(self, job: Job, point: Mapping[str, Any]) -> Job:
        """The job with these settings."""
        for name, value in point.items():
            listed = isinstance(value, str) and value.startswith("[")
            section = self._section(name)
            changed = getattr(job, section).updated(**{name: json.loads(value) if listed else value})
            job = replace(job, **{section: changed})
        return job

    def _section(self, name: str) -> str:
        owners = {
            field: section
            for section, settings in self.sections.items()
            for field in type(settings).model_fields
            if field not in _FIXED
        }
        if name not in owners:
            hint = did_you_mean(name, owners) or f" It can vary {', '.join(owners)}."
            raise ConfigError(f"search.{self.target}_space: '{name}' cannot be searched.{hint}")
        return owners[name]

    def _checked(self, name: str, dimension: Range | tuple[Any, ...]) -> Range | tuple[Any, ...]:
        section, where = self.sections[self._section(name)], f"search.{self.target}_space.{name}"
        values = (dimension.low, dimension.high) if isinstance(dimension, Range) else dimension
        if not values:
            raise ConfigError(f"{where} is empty. List at least one value, or remove the key.")
        kind = type(section).model_fields[name].annotation
        if isinstance(dimension, Range) and not (self.is_whole(name) or kind is float):
            raise ConfigError(f"{where} is no number, so it has no range. List its choices.")
        if isinstance(dimension, Range) and self.is_whole(name) and (dimension.step or 1) % 1:
            raise ConfigError(f"{where} is a whole number, and its step is {dimension.step:g}. Use a whole step.")
        try:
            read = [section.updated(**{name: value}).model_dump()[name] for value in values]
        except ValidationError as error:
            raise ConfigError(f"{where}: {error.errors()[0]['msg']}") from None
        if isinstance(dimension, Range):
            return dimension
        return tuple(dict.fromkeys(json.dumps(v) if isinstance(v, tuple) else v for v in read))
