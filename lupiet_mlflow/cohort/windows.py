"""Windows. Each holds the first documents of a timeline, and each kind says how many."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any, ClassVar

import polars as pl
from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from lupiet_mlflow.files.durations import SECONDS, Duration, parse_duration

MOST_MOMENTS = 1000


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
    def times(self, factor: int) -> Window:
        """A window that is this many times as long."""

    @property
    def slug(self) -> str:
        """A spelling that MLflow takes in a model's name."""
        return str(self).replace(" ", "").replace("/", "of").replace(".", "_")

    @property
    def moments(self) -> tuple[Window, ...]:
        """The windows at whose close a model of this one is asked."""
        return (self,)

    def first_moment(self) -> pl.Expr:
        """For a row that it holds: the number of the first moment that does."""
        return pl.lit(0, pl.Int64)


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


@dataclass(frozen=True)
class Moments(Window):
    """Windows that close one after another, for one model. Sizes are in seconds, or in documents."""

    first: int
    every: int
    count: int
    unit: str
    """Of `SECONDS`, as the user wrote it, or `docs`."""

    @cached_property
    def moments(self) -> tuple[Window, ...]:
        sizes = range(self.first, self.first + self.every * self.count, self.every)
        return tuple(TimeWindow(timedelta(seconds=size)) if self.is_timed else CountWindow(size) for size in sizes)

    @property
    def is_timed(self) -> bool:
        return self.unit != "docs"

    @property
    def size(self) -> float:
        return self.first + self.every * (self.count - 1)

    @property
    def names(self) -> list[str]:
        return [self.name_of(moment.size) for moment in self.moments]

    def name_of(self, size: float) -> str:
        """Any moment, also one between ours, in our own unit."""
        if not self.is_timed:
            return str(CountWindow(int(size)))
        return f"{size / SECONDS[self.unit]:.3f}".rstrip("0").rstrip(".") + self.unit

    def place_of(self, size: pl.Expr) -> pl.Expr:
        """From 0 at the first moment or before it, to 1 at the last."""
        return ((size - self.first) / (self.size - self.first)).clip(0, 1)

    def holds(self) -> pl.Expr:
        return self.moments[-1].holds()

    def first_moment(self) -> pl.Expr:
        size = pl.col("elapsed").dt.total_microseconds() // 10**6 if self.is_timed else pl.col("position")
        return ((size.cast(pl.Int64) - self.first) // self.every + 1).clip(0)

    def times(self, factor: int) -> Window:
        return replace(self, first=self.first * factor, every=self.every * factor)

    def __str__(self) -> str:
        start = "" if self.first == self.every else f" from {self.name_of(self.first)}"
        return f"every {self.name_of(self.every)}{start} until {self.name_of(self.size)}"


@dataclass(frozen=True)
class Ahead(WholeTimeline):
    """For a teacher: all text up to this long after the early window closes. Only `Landmarks` can count it."""

    horizon: Duration

    def __str__(self) -> str:
        return f"{self.horizon} ahead"


def _parse_moments(given: Mapping[str, Any]) -> Moments:
    if not {"every", "until"} <= set(given) <= {"every", "from", "until"}:
        raise ValueError("moments take the keys every and until, and perhaps from, as in {every: 6h, until: 72h}.")
    every, first, until = (parse_window(given.get(key, given["every"])) for key in ("every", "from", "until"))
    if {type(every), type(first), type(until)} not in ({TimeWindow}, {CountWindow}):
        raise ValueError("every, from and until must all be times, such as 6h, or all be documents, such as 1 doc.")
    steps, rest = divmod(until.size - first.size, every.size)
    if rest or not 1 <= steps < MOST_MOMENTS or every.size % 1 or first.size % 1:
        raise ValueError(
            f"from {first}, steps of {every} must reach {until} exactly, in 2 to {MOST_MOMENTS:,} moments of whole "
            "seconds or documents. Change until or every."
        )
    unit = str(given["every"]).lower().lstrip("0123456789. ")[0] if isinstance(every, TimeWindow) else "docs"
    # A unit in which a moment cannot be written exactly would not be read back as the same one.
    exact = unit == "docs" or not any(1000 * own.size % SECONDS[unit] for own in (every, first))
    return Moments(int(first.size), int(every.size), int(steps) + 1, unit if exact else "s")


def parse_window(given: Any) -> Window:
    text = " ".join(str(given).lower().split())
    if match := re.fullmatch(r"every (?P<every>.+?)(?: from (?P<from>.+))? until (?P<until>.+)", text):
        given = {key: value for key, value in match.groupdict().items() if value}
    if isinstance(given, Mapping):
        return _parse_moments(given)
    if text.endswith(" ahead"):
        return Ahead(parse_duration(text.removesuffix(" ahead")))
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
        "documents (2 docs), a share of the timeline (3/10), all, or moments such as {every: 6h, until: 72h}."
    )


WindowSetting = Annotated[
    Window, PlainValidator(parse_window), PlainSerializer(str), WithJsonSchema({"type": ["string", "object"]})
]
