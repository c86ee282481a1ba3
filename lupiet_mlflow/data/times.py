"""Times as people write them, read into plain UTC microseconds."""

from dataclasses import dataclass, field
from typing import Literal
from zoneinfo import available_timezones

import polars as pl
from pydantic import field_validator

from lupiet_mlflow.data.rows import Rows
from lupiet_mlflow.errors import DataError, did_you_mean
from lupiet_mlflow.settings import Settings

TIME = pl.Datetime("us")
_MICROSECONDS = {"ms": 1e3, "s": 1e6, "m": 6e7, "h": 3.6e9, "d": 8.64e10}
_PARTS = (
    r"^(?<date>.+?)(?:(?:,? +|T|:)(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?<half>[AP]M)? ?(?<zone>Z|UTC|GMT|(?<sign>[+-])(?<hours>\d\d):?(?<minutes>\d\d)?)?)?$"
)
# Each date is first spelt with hyphens. The patterns keep %Y from taking a two-digit year.
_PLAIN_DATES = {
    r"^\d{4}-\d\d?-\d\d?$": "%Y-%m-%d",
    r"^(19|2\d)\d{6}$": "%Y%m%d",
    r"^\d\d?-[A-Z]+-\d{4}$": "%d-%B-%Y",
    r"^\d\d?-[A-Z]+-\d\d$": "%d-%B-%y",
    r"^\d\d[A-Z]{3}\d{4}$": "%d%b%Y",
    r"^[A-Z]+-\d\d?-\d{4}$": "%B-%d-%Y",
}
_EITHER_WAY = r"^(\d\d?)-(\d\d?)-(?:\d\d|\d{4})$"
_MIDNIGHT = ~pl.concat_str("hour", "minute", "second", ignore_nulls=True).str.contains("[1-9]")


class TimeSettings(Settings):
    date_order: Literal["dmy", "mdy"] | None = None
    """Whether 01/02/2024 has the day or the month first. Needed only if no date shows it."""
    timezone: str | None = None
    """The zone of times that name none, such as `Europe/Madrid`. Needed only if others name one."""
    time_unit: Literal["ms", "s", "m", "h", "d"] | None = None
    """The unit of times that are numbers, such as minutes since admission or Unix seconds."""

    dates: dict[str, bool] = {}
    """For a column of documents' times: whether its midnights stand for whole days. By default they
    do if every time in it is a midnight, as when dates have passed through pandas or Excel."""

    @field_validator("timezone")
    @classmethod
    def _zone_exists(cls, zone: str | None) -> str | None:
        if zone is not None and zone not in (zones := available_timezones()):
            hint = did_you_mean(zone, zones) or " Write one such as UTC or America/New_York."
            raise ValueError(f"'{zone}' is not a time zone.{hint}")
        return zone


@dataclass
class Clock:
    """Reads all the time columns of one source, and holds them to one convention."""

    settings: TimeSettings
    _examples: dict[bool, str] = field(default_factory=dict)
    """Where a zoned (True) and a plain (False) time were first seen."""

    def learn_date_order(self, rows: Rows, columns: list[str]) -> None:
        """Settles the order of day and month, if one of these columns has a day above 12."""
        for column in columns:
            if self.settings.date_order is None and rows.frame[column].dtype == pl.String:
                date = _split(rows.values(column).unique())["date"]
                for group, order in ((1, "dmy"), (2, "mdy")):
                    if (date.str.extract(_EITHER_WAY, group).cast(pl.Int8) > 12).any():
                        self.settings = self.settings.updated(date_order=order)

    def read(self, rows: Rows, column: str, *, latest: bool = False, days: bool = False) -> pl.Series:
        """A column's times. With `latest`, a date alone is the end of its day, not the start.

        With `days`, every value is a date alone, whatever time of day is written after it.
        """
        given = rows.values(column)
        if self.settings.time_unit:
            scale = _MICROSECONDS[self.settings.time_unit]
            times = (rows.numbers(column) * scale).round().cast(pl.Int64, strict=False).cast(TIME)
        else:
            parts = _split(given).with_columns(zoned=pl.col("zone").is_not_null())
            if days or (latest and self._holds_dates(column, parts)):
                parts = parts.with_columns(hour=pl.when(~(_MIDNIGHT | days)).then("hour"))
            parts = parts.with_columns(time=self._date(parts, rows, column) + _time_of_day(latest))
            self._check_zones(parts.filter(pl.col("time").is_not_null())["zoned"], rows, column)
            times = parts.select(self._in_utc(latest)).to_series()
        if (unread := given.is_not_null() & times.is_null()).any():
            rows.refuse(unread, column, f"is not a date and time that exists. {self._advice(given.filter(unread)[:1])}")
        return times

    def _advice(self, unread: pl.Series) -> str:
        advice = "Write it like 2024-03-31 14:05, or 2024-03-31."
        if self.settings.date_order and _split(unread)["date"].str.contains(_EITHER_WAY).any():
            return f"Such dates are read as {self.settings.date_order}: check it, and data.date_order."
        return advice + " For numbers, set data.time_unit." * unread.cast(pl.Float64, strict=False).count()

    def _holds_dates(self, column: str, parts: pl.DataFrame) -> bool:
        """Decided once and kept, so that a request's other rows never change how one is read."""
        known = {name.lower(): dates for name, dates in self.settings.dates.items()}
        if column.lower() not in known and parts["date"].count():
            known[column.lower()] = parts.select(
                (_MIDNIGHT & ~pl.col("zoned")).filter(pl.col("date").is_not_null()).all()
            ).item()
            self.settings = self.settings.updated(dates=known)
        return known.get(column.lower(), False)

    def _date(self, parts: pl.DataFrame, rows: Rows, column: str) -> pl.Expr:
        formats = dict(_PLAIN_DATES)
        either_way = parts["date"].str.contains(_EITHER_WAY)
        if either_way.any():
            self.learn_date_order(rows, [column])
            if self.settings.date_order is None:
                rows.refuse(
                    either_way,
                    column,
                    "has a day and a month that could be either way round. Set data.date_order to dmy or mdy.",
                )
            start = "%d-%m" if self.settings.date_order == "dmy" else "%m-%d"
            formats[r"^\d\d?-\d\d?-\d{4}$"] = f"{start}-%Y"
            formats[r"^\d\d?-\d\d?-\d\d$"] = f"{start}-%y"
        date = pl.col("date")
        return pl.coalesce(
            pl.when(date.str.contains(pattern)).then(date).str.to_date(spelling, strict=False)
            for pattern, spelling in formats.items()
        ).cast(TIME)

    def _check_zones(self, zoned: pl.Series, rows: Rows, column: str) -> None:
        for kind in zoned.unique():
            self._examples.setdefault(kind, f"column '{column}' of {rows.source}")
        if len(self._examples) > 1 and self.settings.timezone is None:
            raise DataError(
                f"{self._examples[True]} has times with a zone, and {self._examples[False]} has "
                "times without one. Set data.timezone to the zone of the plain times, such as UTC."
            )

    def _in_utc(self, latest: bool) -> pl.Expr:
        time = pl.col("time")
        minutes = pl.col("hours").cast(pl.Int64) * 60 + pl.col("minutes").cast(pl.Int64).fill_null(0)
        offset = pl.when(pl.col("sign") == "-").then(-minutes).otherwise(minutes).fill_null(0)
        local = time.dt.replace_time_zone(
            self.settings.timezone or "UTC", ambiguous="latest" if latest else "earliest", non_existent="null"
        )
        return (
            pl.when("zoned")
            .then(time - pl.duration(minutes=offset))
            .otherwise(local.dt.convert_time_zone("UTC").dt.replace_time_zone(None))
        )


def _split(text: pl.Series) -> pl.DataFrame:
    parts = text.str.to_uppercase().str.extract_groups(_PARTS).struct.unnest()
    return parts.with_columns(pl.col("date").str.replace_all(r"[ ,./]+", "-"))


def _time_of_day(latest: bool) -> pl.Expr:
    hour, minute = pl.col("hour").cast(pl.Int64), pl.col("minute").cast(pl.Int64)
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    half = pl.col("half")
    exists = (hour <= pl.when(half.is_null()).then(23).otherwise(12)) & (minute < 60) & (second < 61)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "PM"))
    microseconds = (
        pl.when(pl.col("hour").is_null())
        .then(_MICROSECONDS["d"] - 1 if latest else 0)
        .when(exists)
        .then(((hour * 60 + minute) * 60 + second) * 1e6)
    )
    return pl.duration(microseconds=microseconds.round().cast(pl.Int64))
