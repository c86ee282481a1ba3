import os
import stat
from datetime import timedelta
from decimal import Decimal

import datasets
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lupiet_mlflow.cohort import prepared as prepared_module
from lupiet_mlflow.cohort.windows import parse_window
from lupiet_mlflow.errors import DataError
from tests.cohorts import CASE_ID, PATIENT_ID, cohort, prepared, prepared_tables, texts_by_case

FIRST = f"{CASE_ID}-0-000"


def first_case(value, otherwise=None):
    return pl.when(pl.col("case_id") == FIRST).then(value).otherwise(otherwise)


@pytest.mark.parametrize("column", ["outcome_time", "end_time"])
@pytest.mark.parametrize(("after_closing", "kept"), [(-1, False), (0, False), (1, True)])
def test_a_case_must_still_be_at_risk_when_the_window_closes(tmp_path, column, after_closing, kept):
    notes, stays = cohort(24)
    ending = first_case(pl.col("start") + timedelta(hours=24, seconds=after_closing))

    data = prepared_tables(tmp_path, notes, stays.with_columns(ending.alias(column)))

    assert (FIRST in data.cases["case_id"]) == kept
    assert sum(data.flow(parse_window("24h")).removed["cases"].values()) == (not kept)


@pytest.mark.parametrize(("hours", "kept"), [(12, False), (13, True)])
def test_a_count_window_closes_at_its_last_document(tmp_path, hours, kept):
    notes, stays = cohort(24)
    stays = stays.with_columns(outcome_time=first_case(pl.col("start") + timedelta(hours=hours)))
    assert (FIRST in prepared_tables(tmp_path, notes, stays, "2 docs").cases["case_id"]) == kept


def test_each_early_window_has_its_own_cohort(tmp_path):
    notes, stays = cohort(24)
    ends = pl.when(pl.int_range(pl.len()) == 1).then(pl.col("start") + timedelta(hours=40))

    data = prepared_tables(tmp_path, notes[1:], stays.with_columns(end_time=ends), ["48h", "6h"])

    for window, absent, reason in (("6h", 0, "nothing in 6h"), ("48h", 1, "ended before 48h closed")):
        assert data.cases.filter(~data.cohort(parse_window(window)))["case_id"].to_list() == [stays["case_id"][absent]]
        assert data.flow(parse_window(window)).describe("cases") == f"1 {reason}"


def test_a_gap_stops_the_teachers_of_a_case_that_only_the_shorter_window_has(tmp_path):
    notes, stays = cohort(24)
    stays = stays.with_columns(outcome_time=first_case(pl.col("start") + timedelta(hours=13)))
    assert len(texts_by_case(prepared_tables(tmp_path, notes, stays, ["6h", "24h"], teacher_gap="2h"))[FIRST]) == 1


def test_a_gap_stops_teachers_before_the_outcome_and_takes_nothing_from_the_student(tmp_path):
    notes, stays = cohort(24)
    stays = stays.with_columns(outcome_time=first_case(pl.col("start") + timedelta(hours=66)))

    def documents(gap):
        return len(texts_by_case(prepared_tables(tmp_path, notes, stays, teacher_gap=gap))[FIRST])

    assert [documents(gap) for gap in ("5h", "6h", "60h")] == [4, 3, 2]


def test_a_fixed_offset_is_read_from_parquet_and_odd_columns_without_a_role_are_not(tmp_path):
    notes, stays = cohort(24)
    table = notes.join(stays.drop("group"), on="case_id").with_columns(pl.col("start").dt.replace_time_zone("UTC"))
    table = table.to_arrow().append_column("dose", pa.array([Decimal(1)] * len(table), pa.decimal256(50)))
    for zone in ("UTC", "+05:30"):
        zoned = table.set_column(1, "time", table["time"].cast(pa.timestamp("us", zone)))
        pq.write_table(zoned, tmp_path / f"{zone}.parquet")
    assert len({prepared(documents=path).manifest.digest for path in tmp_path.glob("*.parquet")}) == 1


def test_every_row_is_kept_or_counted(tmp_path):
    notes, stays = cohort(24)
    odd = [notes[:1], notes[:1].with_columns(text=pl.lit(" ")), notes[:2].with_columns(case_id=pl.lit("other"))]
    notes = pl.concat([notes, *odd]).with_columns(kind=pl.when(pl.int_range(pl.len()) == 7).then(pl.lit("Summary ")))

    data = prepared_tables(tmp_path, notes, stays, exclude={"KIND": "summary"})

    removed = {reason: count for reason, count in data.manifest.flow.removed["documents"].items() if count}
    assert removed == {"left out by kind": 1, "empty": 1, "of no listed case": 2, "repeats of an earlier document": 1}
    assert len(data.documents) + sum(removed.values()) == len(notes)
    assert "row 100 (and 1 more)" in data.manifest.remarks[0]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda n, s: (n, pl.concat([s, s[:1]])), {}, "stays.csv, row 50: column 'case_id' repeats"),
        (lambda n, s: (n, s.with_columns(label=1)), {}, "stays.csv: column 'label' has only one class"),
        (lambda n, s: (n, s.with_columns(label="group")), {}, "too many to be classes"),
        (
            lambda n, s: (n, s.with_columns(label=first_case(pl.lit("#DIV/0!"), "label"))),
            {},
            "row 2: column 'label' is unlike the other labels",
        ),
        (lambda n, s: (n, s.with_columns(split=first_case(pl.lit("train"), "split"))), {}, "in two splits"),
        (lambda n, s: (n, s.with_columns(split=first_case(pl.lit("x"), "split"))), {}, "must be train, validation"),
        *(
            (lambda n, s, name=name: (n, s.rename({"group": name})), {}, f"'{name}' repeats across cases")
            for name in ("MRN", "Pat MRN", "PAT_MRN_ID", "PatientKey", "NHS No.", "Patient Name", "pat_no_hashed")
        ),
        (
            lambda n, s: (n.with_columns(kind=pl.lit("Summary")), s),
            {"exclude": {"kind": "Summaries"}},
            "no row has 'Summ",
        ),
        (lambda n, s: (n, s), {"columns": {"label": "group", "group": "group"}}, "names patients"),
        (
            lambda n, s: (n, s.select(pl.exclude("start"), prediction_time=pl.col("start") + timedelta(days=1))),
            {"window": ["12h", "24h"]},
            "12h closes before them.*list 24h first",
        ),
        (lambda n, s: (n, s.rename({"label": "lable"})), {}, "no column 'label'. Did you mean 'lable'"),
        (lambda n, s: (n, s), {"columns": {"time": "charted"}}, "notes.csv has no column 'charted'"),
        (lambda n, s: (n.with_columns(pl.col("case_id") + "x"), s), {}, "matches no case in stays.csv, in any row"),
        (lambda n, s: (n.with_columns(case_id=first_case("0" + pl.col("case_id"), "case_id")), s), {}, "leading zeros"),
        (lambda n, s: (n.drop("time").with_row_index("order"), s), {}, "no time column, and window 24h needs one"),
        (lambda n, s: (n, s.with_columns(start=first_case(None, "start"))), {}, "row 2: column 'start' is empty"),
        (lambda n, s: (n, s.with_columns(end_time="start")), {}, "no case is left.*48 ended before 24h closed"),
        (
            lambda n, s: (n, s.with_columns(label=(pl.col("split") == "test") | (pl.col("label") == "1"))),
            {},
            "the test split",
        ),
    ],
)
def test_bad_data_gets_one_message_with_no_id(tmp_path, change, options, message):
    with pytest.raises(DataError, match=message) as error:
        prepared_tables(tmp_path, *change(*cohort(48)), for_training=True, **options)
    assert CASE_ID not in str(error.value)
    assert PATIENT_ID not in str(error.value)


def test_prepared_data_is_a_private_dataset_dict(tmp_path, monkeypatch):
    monkeypatch.setattr(prepared_module, "BATCH_BYTES", 1000)
    notes, stays = cohort(48)
    data = prepared_tables(tmp_path, notes, stays.with_columns(label=first_case(None, "label")))

    dataset = datasets.load_from_disk(data.folder / "dataset")

    assert dataset.num_rows == {"train": 24, "validation": 12, "test": 11, "unlabelled": 1}
    assert dataset["unlabelled"][0]["text"] == notes["text"][:4].to_list()
    stored = {row["case_id"]: row["text"] for part in dataset.values() for row in part}
    assert stored == dict(notes.group_by("case_id").agg("text").iter_rows())
    assert not any(p.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO) for p in (data.folder, *data.folder.rglob("*")))


def test_a_changed_file_or_rule_is_never_answered_from_the_cache(tmp_path):
    first = prepared_tables(tmp_path, *cohort(24))
    notes, files = tmp_path / "notes.csv", {"documents": tmp_path / "notes.csv", "cases": tmp_path / "stays.csv"}
    assert prepared(**files).folder == first.folder
    assert prepared("12h", **files).folder != first.folder

    before = notes.stat()
    notes.write_text(notes.read_text().replace("fever", "chill", 1))
    os.utime(notes, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert prepared(**files).manifest.digest != first.manifest.digest


def test_an_interrupted_preparation_leaves_nothing_to_trust(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(prepared_module, "batches_of_cases", interrupt)
        prepared_tables(tmp_path, *cohort(24))

    assert not list((tmp_path / "cache").rglob("*.parquet"))
    assert len(texts_by_case(prepared_tables(tmp_path, *cohort(24)))) == 24
