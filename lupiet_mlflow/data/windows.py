"""Windows. Each holds the first documents of a timeline, and each kind says how many."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Any, ClassVar

import polars as pl
from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
_DURATION = re.compile(r"(\d{1,10}(?:\.\d{1,6})?) ?(w|weeks?|d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?)")
_LONGEST = timedelta(days=200 * 365)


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
class TimeWindow(Window):
    length: timedelta

    @property
    def size(self) -> float:
        return self.length.total_seconds()

    def holds(self) -> pl.Expr:
        return (pl.col("elapsed") < self.length).fill_null(False)

    def times(self, factor: int) -> Window:
        return TimeWindow(self.length * factor)

    def __str__(self) -> str:
        for unit, shortest in (("d", 3), ("h", 1), ("m", 5)):
            count, rest = divmod(self.size, _SECONDS[unit])
            if count >= shortest and not rest:
                return f"{count:.0f}{unit}"
        return f"{self.size:f}".rstrip("0").rstrip(".") + "s"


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
    if match := _DURATION.fullmatch(text):
        seconds = Decimal(match[1]) * _SECONDS[match[2][0]]
        if 0 < seconds <= _LONGEST.total_seconds():
            return TimeWindow(timedelta(seconds=float(seconds)))
    elif match := re.fullmatch(r"(\d{1,9}) ?(docs?|documents?)", text):
        if int(match[1]):
            return CountWindow(int(match[1]))
    elif (match := re.fullmatch(r"(\d{1,6}) ?/ ?(\d{1,6})", text)) and (0 < int(match[1]) <= int(match[2])):
        return ShareWindow(int(match[1]), int(match[2]))
    raise ValueError(
        f"'{given}' is not a window. Write a time above zero (60s, 30m, 24h, 3d), a number of "
        "documents (2 docs), a share of the timeline (3/10), or all."
    )


def parse_duration(given: Any) -> TimeWindow:
    if not _DURATION.fullmatch(str(given).lower().strip()):
        raise ValueError(f"'{given}' is not a length of time. Write one such as 30m, 6h or 2d.")
    window = parse_window(given)
    assert isinstance(window, TimeWindow)
    return window


def parse_delay(given: Any) -> TimeWindow:
    """A length of time that may be zero."""
    return TimeWindow(timedelta(0)) if re.fullmatch(r"0 ?[a-z]*", str(given).strip()) else parse_duration(given)


_AS_TEXT = PlainSerializer(str), WithJsonSchema({"type": "string"})
WindowSetting = Annotated[Window, PlainValidator(parse_window), _AS_TEXT[0], _AS_TEXT[1]]
DurationSetting = Annotated[TimeWindow, PlainValidator(parse_duration), _AS_TEXT[0], _AS_TEXT[1]]
DelaySetting = Annotated[TimeWindow, PlainValidator(parse_delay), _AS_TEXT[0], _AS_TEXT[1]]
