"""Windows. Each holds the first documents of a timeline, and each kind says how many."""

import re
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import polars as pl
from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from lupiet_mlflow.files.durations import Duration, parse_duration


class Window(ABC):
    """`str(window)` is one spelling per window, so that `1d` and `24h` share their results."""

    retrospective: ClassVar[bool] = False

    @property
    @abstractmethod
    def size(self) -> float:
        """Orders windows of one kind."""

    @abstractmethod
    def holds(self) -> pl.Expr:
        """Whether a row of `timelines.arrange` is inside."""

    @abstractmethod
    def times(self, factor: int) -> "Window":
        """A window that is this many times as long."""

    @property
    def slug(self) -> str:
        """A spelling that MLflow takes in a model's name."""
        return str(self).replace(" ", "").replace("/", "of").replace(".", "_")


@dataclass(frozen=True)
class TimeWindow(Duration, Window):
    @property
    def size(self) -> float:
        return self.length.total_seconds()

    def holds(self) -> pl.Expr:
        return (pl.col("elapsed") < self.length).fill_null(False)

    def times(self, factor: int) -> Window:
        return TimeWindow(self.length * factor)


@dataclass(frozen=True)
class CountWindow(Window):
    count: int

    @property
    def size(self) -> float:
        return self.count

    def holds(self) -> pl.Expr:
        return (pl.col("position") < self.count).fill_null(False)

    def times(self, factor: int) -> Window:
        return CountWindow(self.count * factor)

    def __str__(self) -> str:
        return "1 doc" if self.count == 1 else f"{self.count} docs"


@dataclass(frozen=True)
class ShareWindow(Window):
    shares: int
    of: int
    retrospective = True

    @property
    def size(self) -> float:
        return self.shares / self.of

    def holds(self) -> pl.Expr:
        return (pl.col("share_before") < self.size).fill_null(False)

    def times(self, factor: int) -> Window:
        return ShareWindow(self.shares * factor, self.of) if self.size * factor < 1 else WholeTimeline()

    def __str__(self) -> str:
        return f"{self.shares}/{self.of}"


@dataclass(frozen=True)
class WholeTimeline(Window):
    @property
    def size(self) -> float:
        return float("inf")

    def holds(self) -> pl.Expr:
        return pl.col("size") >= 0

    def times(self, factor: int) -> Window:
        return self

    def __str__(self) -> str:
        return "all"


def parse_window(given: Any) -> Window:
    text = " ".join(str(given).lower().split())
    if text == "all":
        return WholeTimeline()
    with suppress(ValueError):
        return TimeWindow(parse_duration(text).length)
    if match := re.fullmatch(r"(\d{1,9}) ?(docs?|documents?)", text):
        if int(match[1]):
            return CountWindow(int(match[1]))
    elif (match := re.fullmatch(r"(\d{1,6}) ?/ ?(\d{1,6})", text)) and (0 < int(match[1]) <= int(match[2])):
        return ShareWindow(int(match[1]), int(match[2]))
    raise ValueError(
        f"'{given}' is not a window. Write a time above zero (60s, 30m, 24h, 3d), a number of "
        "documents (2 docs), a share of the timeline (3/10), or all."
    )


WindowSetting = Annotated[
    Window, PlainValidator(parse_window), PlainSerializer(str), WithJsonSchema({"type": "string"})
]
