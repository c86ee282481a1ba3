"""The ways in which people and systems spell a date and a time of day."""

import re
from datetime import UTC, datetime
from typing import Literal

import polars as pl

DateOrder = Literal["dmy", "mdy"]
TIME = pl.Datetime("us")

_DATE = r"\d{8}|\d\d?[A-Z]{3}(?:\d\d){1,2}|[0-9A-Z]+[ ,./-]+[0-9A-Z]+[ ,./-]+\d+"
_CLOCK = r"(?<hour>\d{1,2})[:.]?(?<minute>\d\d)(?:[:.]?(?<second>\d\d(?:[.,:]\d+)?))? ?(?<half>[AP]M)?"
_ZONE = r"(?<zone>Z|UTC|GMT|(?<sign>[+-])(?<zone_hours>\d\d):?(?<zone_minutes>\d\d)?)"
_PARTS = rf"^(?<date>{_DATE})(?:(?:,? +|[T:-]){_CLOCK} ?{_ZONE}?)?$"
# Each date is first spelt with hyphens. The patterns keep %Y from taking a two-digit year.
_PLAIN_DATES = {
    r"^\d{4}-\d\d?-\d\d?$": "%Y-%m-%d",
    r"^\d{4}-[A-Z]+-\d\d?$": "%Y-%B-%d",
    r"^(1[89]|2\d)\d{6}$": "%Y%m%d",
    r"^\d\d?-[A-Z]+-\d{4}$": "%d-%B-%Y",
    r"^\d\d?-[A-Z]+-\d\d$": "%d-%B-%y",
    r"^[A-Z]+-\d\d?-\d{4}$": "%B-%d-%Y",
}
_EITHER_WAY = r"^(\d\d?)-(\d\d?)-(?:\d\d|\d{4})$"
# What stands for "unknown" and is no day of the calendar, or none that the patterns above take.
_NO_DAY = r"^(0+(-0+-0+)?|1900-01-00|0?1-0?0-(19)?00|0?0-0?1-(19)?00|00010101|17530101|9{8}|99991231)$"
# With a two-digit year, the placeholders of 1, 1753, 1899, 1900, 1960 and 9999 pass for recent days.
_SHORT_PLACEHOLDERS = ["010101", "530101", "991230", "991231", "000101", "600101"]


def split_times(text: pl.Series) -> pl.DataFrame:
    """Each time's `date` as text, its time of day as `clock`, and the `offset` of any zone that it names.

    `clock` is null for a date alone. `date` is null if the text is no time.
    """
    spaced = text.str.to_uppercase().str.replace(r"^(\d{8})(\d{4}(\d\d)?([^\d]|$))", "$1 $2")
    parts = spaced.str.extract_groups(_PARTS).struct.unnest()

    hour, minute, half = pl.col("hour").cast(pl.Int64), pl.col("minute").cast(pl.Int64), pl.col("half")
    second = pl.col("second").str.replace("[,:]", ".").cast(pl.Float64).fill_null(0)
    hour_of_day = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "PM"))
    seconds = (hour_of_day * 60 + minute) * 60 + second
    exists = (half.is_null() | (hour <= 12)) & (minute < 60) & (second < 61) & (seconds <= 24 * 3600)
    zone = pl.col("zone_hours").cast(pl.Int64) * 60 + pl.col("zone_minutes").cast(pl.Int64).fill_null(0)
    zone = pl.when(pl.col("sign") == "-").then(-zone).otherwise(zone).fill_null(0)
    date = pl.col("date").str.replace_all(r"[ ,./-]+", "-").str.replace(r"^(\d\d?)([A-Z]{3})(\d+)$", "$1-$2-$3")
    return parts.select(
        date=pl.when(hour.is_null() | exists).then(date),
        clock=pl.duration(microseconds=(seconds * 1e6).round().cast(pl.Int64)),
        offset=pl.when(pl.col("zone").is_not_null()).then(pl.duration(minutes=zone)),
    )


def in_iso(texts: pl.Series, time_format: str) -> pl.Series:
    """Times that follow the format, and those that were in ISO 8601 already. Any other is null."""

    def respelt(text: str) -> str | None:
        try:
            time = datetime.strptime(text, time_format)
        except ValueError:
            return text if re.match(r"\d{4}-\d\d-\d\d", text) else None
        return time.isoformat() if re.search("%[HIcX]", time_format) else time.date().isoformat()

    distinct = texts.drop_nulls().unique()
    return texts.replace_strict(distinct, pl.Series(map(respelt, distinct), dtype=pl.String), default=None)


def is_whole_format(time_format: str) -> bool:
    """Whether it keeps the day and the hour of a time. `strptime` reads a zone's name, and then ignores it."""
    sample = datetime(2024, 3, 31, 15, tzinfo=UTC)
    if not re.search("%[YyGcxFD]", time_format):
        return False
    try:
        read = datetime.strptime(sample.strftime(time_format), time_format)
    except ValueError, re.error:
        return False
    return read.date() == sample.date() and read.hour in (0, sample.hour) and "%Z" not in time_format


def either_way_round(dates: pl.Series) -> pl.Series:
    """Whether each date starts with two different numbers, of which either could be the day."""
    first, second = (dates.str.extract(_EITHER_WAY, group).cast(pl.Int8) for group in (1, 2))
    return (first != second) & ~dates.str.contains(_NO_DAY)


def shown_order(dates: pl.Series) -> DateOrder | None:
    """The order of day and month, if some date has a day above 12."""
    if (dates.str.extract(_EITHER_WAY, 1).cast(pl.Int8) > 12).any():
        return "dmy"
    return "mdy" if (dates.str.extract(_EITHER_WAY, 2).cast(pl.Int8) > 12).any() else None


def start_of_day(parts: pl.DataFrame, order: DateOrder | None) -> pl.Series:
    """The midnight of each row of `split_times`. A placeholder that names no usable day gives 1900-01-01."""
    start = "%d-%m" if order == "dmy" else "%m-%d"
    formats = _PLAIN_DATES | {r"^\d\d?-\d\d?-\d{4}$": f"{start}-%Y", r"^\d\d?-\d\d?-\d\d$": f"{start}-%y"}
    date = pl.col("date")
    day = pl.coalesce(
        pl.when(date.str.contains(pattern)).then(date).str.to_date(spelling, strict=False)
        for pattern, spelling in formats.items()
    )
    short_year = date.str.contains(r"^\d\d?-.*-\d\d$")
    # There are far fewer days than times.
    days = parts.select(date.unique()).with_columns(
        day=pl.when(date.str.contains(_NO_DAY)).then(pl.date(1900, 1, 1)).otherwise(day),
        short_placeholder=short_year & day.dt.to_string("%y%m%d").is_in(_SHORT_PLACEHOLDERS),
    )
    at_midnight = pl.col("clock").dt.total_microseconds().fill_null(0) == 0
    midnight = pl.when("short_placeholder", at_midnight).then(pl.date(1900, 1, 1)).otherwise("day").cast(TIME)
    return parts.join(days, on="date", how="left", maintain_order="left").select(midnight).to_series()
