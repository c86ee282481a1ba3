from datetime import datetime, timedelta

import polars as pl
import pytest

from lupiet_mlflow.errors import DataError
from tests.cohorts import prepared, texts_by_case
from tests.raw_files import mimic_with_notes

IN = datetime(2150, 6, 1, 12)


def hours(count):
    return IN + timedelta(hours=count)


def stay(number=0, **changes):
    return {
        "SUBJECT_ID": number, "HADM_ID": 100 + number, "INTIME": IN, "OUTTIME": hours(72 + number % 2),
        "DISCHTIME": hours(200), "DEATHTIME": hours(50) if number % 2 else None, "HOSPITAL_EXPIRE_FLAG": number % 2,
        "DOB": datetime(2100, 1, 1), "DRG_TYPE": "MS", "DRG_CODE": 5 + number % 2, "DESCRIPTION": "x",
    } | changes  # fmt: skip


def note(number=0, **changes):
    return {
        "HADM_ID": 100 + number, "CHARTDATE": IN.replace(hour=0), "CHARTTIME": hours(1), "STORETIME": IN,
        "CATEGORY": "Physician ", "ISERROR": None, "TEXT": "seen",
    } | changes  # fmt: skip


def case(folder, stays=({},), notes=({},), **options):
    """Admission 100, built from these rows, in the full release's upper-case layout."""
    every = pl.DataFrame([*(stay(**changes) for changes in stays), *map(stay, range(1, 13))])
    for name, key in (
        ("ICUSTAYS", "INTIME"),
        ("ADMISSIONS", "HADM_ID"),
        ("PATIENTS", "HADM_ID"),
        ("DRGCODES", "INTIME"),
    ):
        every.unique(["HADM_ID", key] if key != "HADM_ID" else key).write_csv(folder / f"{name}.csv")
    pl.DataFrame([*(note(**changes) for changes in notes), *map(note, range(1, 13))]).write_csv(
        folder / "NOTEEVENTS.csv"
    )
    data = prepared(source="mimic3", path=folder, **options)
    found = data.cases.filter(case_id="100").to_dicts()
    return found[0] | {"early": texts_by_case(data, "24h")["100"], "data": data} if found else None


@pytest.mark.parametrize(
    ("changes", "kept"),
    [
        ({"DOB": datetime(2135, 6, 2, 12)}, False),
        ({"DOB": datetime(2135, 5, 30)}, True),
        ({"DOB": datetime(1850, 6, 1)}, True),
        ({"OUTTIME": hours(24)}, False),
        ({"OUTTIME": hours(24.1)}, True),
        ({"DEATHTIME": hours(23)}, False),
        ({"OUTTIME": None}, False),
    ],
)
def test_the_safe_cohort_at_its_boundaries(tmp_path, changes, kept):
    assert bool(case(tmp_path, [changes])) == kept


def test_tables_that_passed_through_floats_are_read_and_a_damaged_id_is_named(tmp_path):
    assert case(tmp_path, [{"HADM_ID": 100.0, "SUBJECT_ID": 0.0, "HOSPITAL_EXPIRE_FLAG": 0.0}])["label"] == "0"
    with pytest.raises(DataError, match=r"ICUSTAYS.csv, row \d+: column 'HADM_ID' is not a whole number"):
        case(tmp_path, [{"HADM_ID": "1.00E+02"}])


def test_a_second_icu_stay_removes_the_admission_only_under_the_papers_protocol(tmp_path):
    twice = [{}, {"INTIME": hours(100), "OUTTIME": hours(150)}]
    assert case(tmp_path, twice)["start"] == IN
    assert case(tmp_path, twice, protocol="paper") is None


@pytest.mark.parametrize(
    ("task", "changes", "label"),
    [
        ("hospital_mortality", {"HOSPITAL_EXPIRE_FLAG": 1, "DEATHTIME": hours(150)}, "1"),
        ("icu_mortality", {"HOSPITAL_EXPIRE_FLAG": 1, "DEATHTIME": hours(72.1)}, "0"),
        ("icu_mortality", {"HOSPITAL_EXPIRE_FLAG": 1, "DEATHTIME": hours(72)}, "1"),
        ("long_stay", {"OUTTIME": hours(72)}, "0"),
        ("long_stay", {"OUTTIME": hours(72.1)}, "1"),
        ("drg", {"DRG_CODE": 6}, "6"),
        ("drg", {"DRG_TYPE": "APR"}, None),
        ("drg", {"DESCRIPTION": None}, None),
    ],
)
def test_each_tasks_label(tmp_path, task, changes, label):
    assert case(tmp_path, [changes], task=task)["label"] == label


NOTES = [
    {"TEXT": "kept"},
    {"TEXT": "stored late", "STORETIME": hours(24)},
    {"TEXT": "dated tomorrow", "CHARTTIME": None, "CHARTDATE": datetime(2150, 6, 2), "CATEGORY": "ECG"},
    {"TEXT": "an x-ray's report", "STORETIME": None, "CATEGORY": "Radiology"},
    {"TEXT": "an error", "ISERROR": 1},
    {"TEXT": "a summary", "CATEGORY": "Discharge summary"},
]


def test_which_notes_the_early_window_holds(tmp_path):
    assert case(tmp_path, notes=NOTES)["early"] == ["kept"]
    assert case(tmp_path, notes=NOTES, categories=["physician", "discharge summary"])["documents"] == 3

    paper = case(tmp_path, notes=NOTES, protocol="paper")
    assert sorted(paper["early"]) == ["an x-ray's report", "dated tomorrow", "kept", "stored late"]
    assert paper["data"].manifest.retrospective
    assert "13 cases" in paper["data"].manifest.remarks[0]
    assert "33,528" in paper["data"].manifest.remarks[0]


def test_a_report_that_was_never_stored_is_read_only_by_a_teacher_of_all_or_after_a_stated_delay(tmp_path):
    data = case(tmp_path, notes=NOTES)["data"]
    holds = [("an x-ray's report" in texts_by_case(data, w)["100"]) for w in ("24h", "7d", "99 docs", "all")]
    assert holds == [False, False, False, True]
    assert "1 documents have no 'STORETIME'" in data.manifest.remarks[0]

    early = [case(tmp_path, notes=NOTES, assumed_delay=delay)["early"] for delay in ("22h", "23h")]
    assert early == [["kept", "an x-ray's report"], ["kept"]]


def test_a_misspelt_category_and_a_split_by_shifted_dates_are_refused(tmp_path):
    with pytest.raises(DataError, match=r"no row has 'Nursng'.*data\.categories"):
        case(tmp_path, categories=["Physician", "Nursng"])
    with pytest.raises(ValueError, match="shifted by a different amount"):
        case(tmp_path, splits={"by": "time"})


@pytest.mark.parametrize(
    ("task", "changes", "first_note", "kept"),
    [
        ("long_stay", {"OUTTIME": hours(30)}, 1, False),
        ("long_stay", {"OUTTIME": hours(30.1)}, 23.9, True),
        ("long_stay", {}, 24, False),
        ("drg", {"DISCHTIME": hours(72)}, 1, False),
        ("drg", {"DISCHTIME": hours(72.1)}, 47.9, True),
        ("drg", {}, 48, False),
    ],
)
def test_the_papers_cohort_at_its_boundaries(tmp_path, task, changes, first_note, kept):
    assert bool(case(tmp_path, [changes], [{"CHARTTIME": hours(first_note)}], task=task, protocol="paper")) == kept


@pytest.mark.parametrize("release", ["mimic3", "mimic4"])
def test_the_real_demo_tables_agree_with_pandas(corpora, tmp_path, release):
    import pandas as pd

    folder = mimic_with_notes(corpora / f"{release}_demo", tmp_path / "mimic")
    names = (
        ("ICUSTAYS.csv", "ADMISSIONS.csv") if release == "mimic3" else ("icu/icustays.csv.gz", "hosp/admissions.csv.gz")
    )
    stays = pd.read_csv(folder / names[0], parse_dates=["intime", "outtime"]).sort_values("intime")
    stays = stays.drop_duplicates("hadm_id").merge(
        pd.read_csv(folder / names[1], parse_dates=["deathtime"]), on="hadm_id"
    )
    closes = stays.intime + pd.Timedelta("24h")
    expected = stays[(stays.outtime > closes) & ~(stays.deathtime <= closes)]

    cases = prepared(source=release, path=folder).cases

    found = {int(case): int(label) for case, label in cases.select("case_id", "label").iter_rows()}
    assert found == dict(zip(expected.hadm_id, expected.hospital_expire_flag, strict=True))
