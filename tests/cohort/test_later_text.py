"""However times and columns are spelt, a window holds nothing that was written after it closed."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lupiet_mlflow.cohort.windows import parse_window
from lupiet_mlflow.errors import DataError
from tests.cohorts import START, cohort, prepared, prepared_tables, texts_by_case

MIDNIGHT = START.replace(hour=0)
UNIX = int(MIDNIGHT.replace(tzinfo=UTC).timestamp())


def early(folder, times, start=None, window="24h", **data):
    """Which of a case's documents, numbered from 0, the window holds. Two cases have these same times."""
    notes = pl.DataFrame({"time": times, "text": [str(n) for n in range(len(times))]})
    stays = pl.DataFrame({"case_id": ["a", "b"], "label": [0, 1], **({} if start is None else {"start": start})})
    found = prepared_tables(folder, stays.select("case_id").join(notes, how="cross"), stays, window, **data)
    return sorted(map(int, texts_by_case(found, window)["a"]))


@pytest.mark.parametrize(
    ("times", "start", "data"),
    [
        (["2030-01-13T00:00:00Z", "2030-01-14T00:00:00Z"], "2030-01-13T08:00Z", {}),
        (["2030-01-13 09:00", "2030-01-14 00:00"], "2030-01-13 08:00", {}),
        (["2030-01-13 09:00", "1/14/2030 12:00:00 AM"], "2030-01-13 08:00", {}),
        (["2030-01-13T05:00Z", "2030-01-14T05:00Z"], "2030-01-13 08:00", {"timezone": "America/New_York"}),
        (["2030-01-13T00:00Z", "2030-01-14T00:00Z"], "2030-01-13 20:00", {"timezone": "America/New_York"}),
        ([47_496, 47_497], 47_496.33, {"time_unit": "d"}),
        ([47_496.5, 47_497.0], 47_496.33, {"time_unit": "d"}),
        ([0, 1], 0.33, {"time_unit": "d"}),
        ([UNIX * 1000, (UNIX + 86_400) * 1000], (UNIX + 8 * 3600) * 1000, {"time_unit": "ms"}),
        ([UNIX + 18_000, UNIX + 104_400], UNIX + 46_800, {"time_unit": "s", "timezone": "America/New_York"}),
        (["20300113090000", "20300114000000"], "20300113080000", {}),
    ],
)
def test_a_document_at_midnight_counts_at_the_end_of_its_day(tmp_path, times, start, data):
    assert early(tmp_path, times, start, **data) == [0]
    assert early(tmp_path, times[::-1], start, **data) == [1]
    assert early(tmp_path, times, start, dates={"Time": False}, **data) == [0, 1]


def test_midnight_is_that_of_the_zone_in_which_parquet_keeps_a_time(tmp_path):
    zone = ZoneInfo("America/New_York")
    times = [datetime(2030, 1, day, tzinfo=zone) for day in (13, 14)] * 2
    columns = {"case_id": list("aabb"), "label": [0, 0, 1, 1], "text": ["today", "tomorrow"] * 2}
    table = pa.table(columns | {"time": times, "start": [times[0] + timedelta(hours=8)] * 4})
    pq.write_table(table, tmp_path / "notes.parquet")
    assert texts_by_case(prepared(documents=tmp_path / "notes.parquet"), "24h")["a"] == ["today"]


def test_a_case_that_opens_with_a_date_starts_when_that_day_does(tmp_path):
    assert early(tmp_path, ["2030-01-13", "2030-01-13 23:00", "2030-01-14 09:00"]) == [0, 1]


def test_elapsed_times_are_never_dates_or_placeholders(tmp_path):
    assert early(tmp_path, [-1440, 0, 1, 1440, 2880], window="25h", time_unit="m") == [0, 1, 2, 3]


def test_with_no_start_elapsed_times_count_from_zero_and_unix_times_from_the_first_document(tmp_path):
    minutes = [600, 1439, 1441, 2039, 2041]
    assert early(tmp_path, minutes, time_unit="m") == [0, 1]
    assert early(tmp_path, [UNIX + 60 * minute for minute in minutes], time_unit="s") == [0, 1, 2, 3]


@pytest.mark.parametrize("unit", ["ms", "s", "m", "d"])
@pytest.mark.parametrize("times", [[20300113090000, 20300115090000], [20300113, 20300115]])
def test_dates_written_as_digits_are_no_count_of_time(tmp_path, unit, times):
    with pytest.raises(DataError, match=r"column 'time' holds dates written as digits.*Remove data\.time_unit"):
        early(tmp_path, times, time_unit=unit)
    assert early(tmp_path, times) == [0]


def test_a_wrong_date_in_digits_is_not_sent_to_time_unit(tmp_path):
    with pytest.raises(DataError, match="is not a date") as error:
        early(tmp_path, [20301313090000])
    assert "time_unit" not in str(error.value)


@pytest.mark.parametrize("start", ["2030-01-13 08:00", None])
@pytest.mark.parametrize(
    "unknown",
    [
        *("1900-01-01", "1899-12-30 00:00:00", "1753-01-01", "0001-01-01T00:00:00Z", "0000-00-00 00:00:00"),
        *("1970-01-01", "1969-12-31 19:00", "01JAN1960", "01JAN60:00:00:00", "1904-01-01", "12/31/1840"),
        *("01-JAN-00", "1/0/1900", "9999-12-31", "19000101"),
    ],
)
def test_a_document_with_a_placeholder_date_is_left_out(tmp_path, unknown, start):
    times = ["2030-01-13 09:00", unknown, "2030-01-13 20:00"]
    assert early(tmp_path, times, start) == early(tmp_path, times, start, "3 docs") == [0, 2]


@pytest.mark.parametrize(
    ("times", "unit"),
    [
        *(([UNIX + 60, unknown], "s") for unknown in (0, -2_208_988_800, 315_532_800)),
        *(([47_496.5, unknown], "d") for unknown in (1, 21_916, 25_569, 29_221)),
    ],
)
def test_a_calendar_of_numbers_has_placeholders_too(tmp_path, times, unit):
    assert early(tmp_path, times, time_unit=unit) == [0]


def test_a_day_that_sas_counts_is_no_placeholder_of_excel(tmp_path):
    assert early(tmp_path, [21_915.9, 21_916.5], time_unit="d") == [0, 1]


def test_a_first_note_that_is_unsigned_still_starts_its_case(tmp_path):
    notes, stays = cohort(24)
    signed = notes.with_columns(available_time=pl.when(pl.int_range(pl.len()) % 4 > 0).then("time"))
    found = texts_by_case(prepared_tables(tmp_path, signed, stays.drop("start")), "24h")
    assert found == {case: [text] for case, _, text in notes[1::4].rows()}


def test_digits_with_a_two_digit_year_are_no_unix_time(tmp_path):
    with pytest.raises(DataError, match="dates written as digits"):
        early(tmp_path, [2103130900 + 10_000 * day for day in range(12)], time_unit="s")


def test_numbers_count_from_one_point_which_may_be_a_birth_or_the_studys_first_day(tmp_path):
    notes, stays = cohort(120)
    days = (pl.col("^(time|start)$") - MIDNIGHT).dt.total_minutes() / 1440
    notes, stays = notes.with_columns(days), stays.with_columns(days).drop("split")
    by_time = prepared_tables(tmp_path, notes, stays, time_unit="d", splits={"by": "time"}).cases
    assert by_time.filter(split="test")["case_id"].min() > by_time.filter(split="train")["case_id"].max()

    ages = pl.col("^(time|start)$") + pl.when(pl.col("case_id").str.ends_with("0")).then(3000).otherwise(20_000)
    died_young = pl.when(pl.col("start") < 4000).then(pl.col("start") + 9)
    aged = notes.with_columns(ages), stays.with_columns(ages).with_columns(outcome_time=died_young)
    assert len(prepared_tables(tmp_path, *aged, time_unit="d").cases) == 120

    with pytest.raises(DataError, match="do not count from the same point"):
        prepared_tables(tmp_path, notes, stays.with_columns(pl.col("start") + 45_000), time_unit="d")


def test_placeholders_are_counted_and_one_for_an_outcome_means_that_there_was_none(tmp_path):
    notes, stays = cohort(24)
    row, unknown = pl.int_range(pl.len()), datetime(1900, 1, 1)
    notes = notes.with_columns(time=pl.when(row % 8 == 3).then(unknown).otherwise("time"))
    stays = stays.with_columns(outcome_time=unknown, start=pl.when(row == 1).then(datetime.max).otherwise("start"))

    flow = prepared_tables(tmp_path, notes, stays).flow(parse_window("24h"))

    assert flow.describe("cases") == "1 with a placeholder for a start"
    assert flow.describe("documents") == "12 with a placeholder date; 4 of a case that was left out"


@pytest.mark.parametrize(
    ("table", "column", "role"),
    [
        *((0, name, "available_time") for name in ("storetime", "SIGNED_DTTM", "ENTRY_INSTANT_DTTM")),
        *((1, name, "outcome_time") for name in ("deathtime", "DEATH_DATE", "dod")),
        *((1, name, "end_time") for name in ("outtime", "HOSP_DISCH_TIME")),
        *((0, name, "available_time") for name in ("LST_FILED_INST_DTTM", "date_signed", "storetime_shifted")),
        *((0, name, "available_time") for name in ("FilingInstant", "time_available", "finalized_at")),
        *((1, name, "outcome_time") for name in ("dod_hosp", "date_died")),
        *((1, name, "end_time") for name in ("visit_end_datetime", "date_discharged")),
        *((1, name, "start") for name in ("intime", "visit_start_datetime")),
    ],
)
def test_a_column_that_guards_the_window_is_mapped_or_declined(tmp_path, table, column, role):
    notes, stays = cohort(24)
    tables = [notes, stays.drop("start") if role == "start" else stays]
    tables[table] = tables[table].with_columns(
        (notes["time"], stays["start"] + timedelta(days=9 * (role != "start")))[table].alias(column)
    )

    with pytest.raises(DataError, match=f"{{{role}: {column}}}.*{{{role}: null}}"):
        prepared_tables(tmp_path, *tables)
    assert prepared_tables(tmp_path, *tables, columns={role: column}).manifest.layout.columns[role] == column
    assert role not in prepared_tables(tmp_path, *tables, columns={role: None}).manifest.layout.columns


def test_a_name_that_only_resembles_a_guard_needs_no_decision(tmp_path):
    notes, stays = cohort(24)
    others = ["assigned_date", "vital_sign_time", "signed_by", "discharge_location", "death_flag", "restored_at"]
    assert len(prepared_tables(tmp_path, notes.with_columns(**dict.fromkeys(others, 1)), stays).cases) == 24


def test_our_own_names_match_whatever_their_case_spaces_hyphens_and_underscores(tmp_path):
    notes, stays = cohort(24)
    notes = notes.with_columns(AvailableTime=pl.col("time") + timedelta(hours=13)).rename({"case_id": "CASE-ID"})
    stays = stays.with_columns(OutcomeTime=pl.when(pl.int_range(pl.len()) == 0).then("start"))
    assert list(map(len, texts_by_case(prepared_tables(tmp_path, notes, stays), "24h").values())) == [1] * 23


@pytest.mark.parametrize(
    ("change", "data", "message"),
    [
        (pl.col("time"), {"dates": {"charted": False}}, "'charted' is no column"),
        (pl.int_range(pl.len()), {"time_unit": "m", "splits": {"by": "time"}}, "by: time needs dates"),
        (pl.int_range(pl.len()).alias("order"), {"columns": {"time": None, "end_time": "time"}}, "would do nothing"),
    ],
)
def test_a_setting_that_would_silently_do_nothing_is_refused(tmp_path, change, data, message):
    notes, stays = cohort(24)
    notes = notes.with_columns(change.alias("order" if "columns" in data else "time"))
    with pytest.raises(DataError, match=message):
        prepared_tables(tmp_path, notes, stays.drop("start", "split"), "2 docs", **data)


SPELLINGS = {
    "iso": (lambda time: f"{time:%F %T}", None),
    "zoned": (lambda time: f"{time:%FT%T}Z", None),
    "us": (lambda time: f"{time:%m/%d/%Y %I:%M %p}", None),
    "sas": (lambda time: f"{time:%d%b%y:%T}", None),
    "digits": (lambda time: f"{time:%Y%m%d%H%M%S}", None),
    "digits with a unit": (lambda time: f"{time:%Y%m%d%H%M%S}", "ms"),
    "excel": (lambda time: (time - datetime(1899, 12, 30)) / timedelta(days=1), "d"),
    "unix": (lambda time: int(time.replace(tzinfo=UTC).timestamp()), "s"),
}


def random_export(rng, cases=12):
    """Tables whose notes say `later` if nobody could read them by 24 hours, and the keys that a user would give."""
    spell, unit = SPELLINGS[rng.choice(list(SPELLINGS))]
    dates, placeholders = rng.choice([0, 0.3, 0.99, 1]), rng.choice([0, 0.2])
    unknown = rng.choice([datetime(1900, 1, 1), datetime(1970, 1, 1), datetime(1899, 12, 30)])
    stored = rng.choice([None, None, "storetime", "AvailableTime", "available time", "Signed_DTTM"])
    start = rng.choice(["start", "Start", "intime", None])
    notes, stays = [], []
    for case in range(cases):
        admitted = START + timedelta(days=case, minutes=rng.randrange(900))
        stays.append({"case_id": case, "label": case % 2, **({start: spell(admitted)} if start else {})})
        for hour in [0, *rng.sample(range(1, 72), 8)]:
            written = admitted + timedelta(hours=hour, minutes=hour > 0)
            delay = rng.choice([0, 1, 30]) if stored and hour else 0
            time = written.replace(hour=0, minute=0) if rng.random() < dates else written
            time = unknown if hour and rng.random() < placeholders else time
            signed = {stored: None if delay == 1 else spell(written + timedelta(hours=delay))} if stored else {}
            text = f"{'later' if hour + delay >= 24 else 'noise'} {case} {hour}"
            notes.append({"case_id": case, "time": spell(time), "text": text, **signed})
    rng.shuffle(notes)
    mapped = {
        role: name for role, name in (("available_time", stored), ("start", start)) if name and rng.random() < 0.7
    }
    return pl.DataFrame(notes), pl.DataFrame(stays), {"time_unit": unit, "columns": mapped}


def test_a_random_export_is_refused_or_keeps_all_later_text_out_of_the_window(tmp_path):
    read = 0
    for seed in range(120):
        notes, stays, keys = random_export(random.Random(seed))
        try:
            data = prepared_tables(tmp_path, notes, stays, **keys)
        except DataError:
            continue
        read += 1
        leaked = [text for texts in texts_by_case(data, "24h").values() for text in texts if "later" in text]
        assert leaked == [], (seed, keys)
    assert read > 60
