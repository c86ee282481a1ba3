from datetime import UTC, date, datetime

import polars as pl
import pytest

from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.rows import Rows
from lupiet_mlflow.files.times import Clock, TimeSettings


def read(values, latest=False, **settings):
    rows = Rows.numbered("notes.csv", pl.DataFrame({"when": values}), first=2)
    return Clock(TimeSettings(**settings)).read(rows, "when", latest=latest).to_list()


@pytest.mark.parametrize(
    "written",
    [
        *("2024-03-31 14:05", "2024-03-31T14:05:00", "2024/3/31 14:05:00.000", " 2024-03-31  14:05 "),
        *("31/03/2024 14:05", "31.03.2024 14:05", "3/31/2024 2:05 PM", "3/31/24 14:05", "31-Mar-2024 14:05"),
        *("March 31, 2024 2:05pm", "31 March 2024, 14:05", "31MAR2024:14:05:00", "20240331 14:05"),
        *("2024-03-31T14:05:00Z", "2024-03-31 16:05+02:00", "2024-03-31 08:35:00 -0530", "2024-03-31 14:05 UTC"),
        *("31MAR24:14:05:00", "31-MAR-24 02.05.00.000000 PM", "31-MAR-24 03.05.00.000000 PM +01:00"),
        *("2024-03-31-14.05.00.000000", "20240331140500", "202403311405", "20240331150500.000+0100"),
        *("20240331T140500Z", "03/31/2024 1405", "Mar 31 2024  2:05:00:000PM", 20240331140500),
        datetime(2024, 3, 31, 14, 5),
        datetime(2024, 3, 31, 14, 5, tzinfo=UTC),
    ],
)
def test_each_spelling_is_the_same_moment(written):
    assert read([written]) == [datetime(2024, 3, 31, 14, 5)]


def test_twelve_oclock():
    assert [t.hour for t in read(["2024-01-01 12:10 AM", "2024-01-01 12:10 PM"])] == [0, 12]


def test_a_date_is_the_start_or_the_end_of_its_day():
    assert read([date(2024, 3, 31)]) == [datetime(2024, 3, 31)]
    assert read([date(2024, 3, 31)], latest=True) == [datetime(2024, 3, 31, 23, 59, 59, 999_999)]


def test_a_day_and_month_that_could_be_either_way_round_need_a_key():
    with pytest.raises(DataError, match=r"notes.csv, row 2: column 'when'.*data.date_order"):
        read(["01/02/2024"])
    assert read(["01/02/2024"], date_order="dmy") == [datetime(2024, 2, 1)]
    assert read(["01/02/2024", "01/13/2024"])[0] == datetime(2024, 1, 2)


def test_zoned_and_plain_times_together_need_a_key():
    mixed = ["2024-07-01 12:00Z", "2024-07-01 12:00"]
    with pytest.raises(DataError, match=r"data\.timezone"):
        read(mixed)
    assert [t.hour for t in read(mixed, timezone="Europe/Madrid")] == [12, 10]


def test_numbers_are_times_only_with_a_unit():
    with pytest.raises(DataError, match=r"data\.time_unit"):
        read([90])
    first, second = read([-30, 90], time_unit="m")
    assert (second - first).total_seconds() == 7200


@pytest.mark.parametrize("written", ["2024-02-30", "2024-01-01 25:00", "Mr Quackenbush", "13/13/2024"])
def test_an_unreadable_time_is_named_by_its_row_and_not_by_its_value(written):
    with pytest.raises(DataError, match=r"notes\.csv, row 3: column 'when'") as error:
        read(["2024-01-01", written])
    assert written not in str(error.value)


@pytest.mark.parametrize(
    ("written", "time_format"),
    [
        ("Sunday 31 Mar 2024 at 14h05", "%A %d %b %Y at %Hh%M"),
        ("Sun Mar 31 16:05:00 +0200 2024", "%a %b %d %H:%M:%S %z %Y"),
        ("2403311405", "%y%m%d%H%M"),
        ("2024年3月31日 14時05分", "%Y年%m月%d日 %H時%M分"),
        ("2024-03-31 14:05", "%d.%m.%Y"),
    ],
)
def test_time_format_covers_other_spellings(written, time_format):
    assert read([written, None], time_format=time_format) == [datetime(2024, 3, 31, 14, 5), None]


def test_time_format_keeps_the_rules_for_dates_and_guesses_nothing():
    assert read(["2024/091"], True, time_format="%Y/%j", dates={"when": False})[0].hour == 23
    with pytest.raises(DataError, match=r"row 3.*data\.time_format"):
        read(["01/03/2024", "03/25/2024"], time_format="%d/%m/%Y")
    for lossy in ("dd/MM/yyyy", "%d %b %H:%M", "%Y-%m-%d %I:%M", "%Y-%m-%d %H:%M %Z", "%Y %Y %m %d"):
        with pytest.raises(ValueError, match="does not give a date"):
            TimeSettings(time_format=lossy)
