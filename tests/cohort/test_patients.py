"""No patient is on two sides of a split, whatever the export calls them."""

import random
import uuid

import polars as pl
import pytest

from lupiet_mlflow.cohort.windows import parse_window
from lupiet_mlflow.errors import DataError
from tests.cohorts import cohort, prepared_tables


def with_column(name, value):
    """A cohort with no group, and a column whose value comes from the number of each three cases."""
    notes, stays = cohort(90)
    return notes, stays.drop("group").with_columns(pl.Series(name, [value(case // 3) for case in range(90)]))


def test_cases_with_no_patient_get_a_warning_unless_the_config_calls_them_independent(tmp_path):
    notes, stays = cohort(24)
    remarks = [
        prepared_tables(tmp_path, notes, stays.drop("group"), columns=columns).manifest.remarks
        for columns in ({}, {"group": "case_id"})
    ]
    assert ("each case counts as a patient" in remarks[0][0], remarks[1]) == (True, ())


@pytest.mark.parametrize("one_table", [False, True])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PatientDurableKey", lambda n: 40_172_000 + n),
        ("EMPI", lambda n: f"E{n}" if n else "unknown"),
        ("BENE_ID", lambda n: str(uuid.UUID(int=7919 ** (n + 20) % 2**128))),
        ("KundenNr", float),
        ("Name", lambda n: f"Ann {'a' * n}ov"),
        ("USUBJID", lambda n: f"01-701-{1015 + n}"),
        ("NHS", lambda n: f"943 476 {1000 + n}"),
        ("ref", lambda n: f"12-{n + 20}-10"),
        ("MRN", lambda n: n // 4),
    ],
)
def test_a_column_that_repeats_across_cases_makes_the_config_name_the_group(tmp_path, one_table, name, value):
    notes, stays = with_column(name, value)
    if one_table:
        notes, stays = notes.join(stays, on="case_id"), stays.select("case_id")
    with pytest.raises(DataError, match=f"{{group: {name}}}.*{{group: case_id}}"):
        prepared_tables(tmp_path, notes, stays)
    people = [prepared_tables(tmp_path, notes, stays, columns={"group": g}).cases["person"] for g in (name, "case_id")]
    assert [each.n_unique() for each in people] == [len(set(map(value, range(30)))), 90]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ward_id", lambda n: 10_000 + n % 19),
        ("admitted", lambda n: f"2030-01-{n + 1:02}"),
        ("weight", lambda n: 70 + n / 2),
    ],
)
def test_few_values_dates_and_measurements_are_not_taken_for_patients(tmp_path, name, value):
    assert prepared_tables(tmp_path, *with_column(name, value)).cases["person"].n_unique() == 90


def test_a_group_is_one_patient_with_or_without_leading_zeros(tmp_path):
    notes, stays = cohort(300)
    spelt = [[f"{case // 3:07}", f"{case // 3}", f"{case // 3}.0"][case % 3] for case in range(300)]

    cases = prepared_tables(tmp_path, notes, stays.drop("split").with_columns(group=pl.Series(spelt))).cases

    by_patient = cases.group_by(pl.col("group").cast(float)).agg(pl.n_unique("split", "person"))
    assert (len(by_patient), by_patient["split"].max(), by_patient["person"].max()) == (100, 1, 1)


def with_copies(notes, stays):
    copies = (table.with_columns(pl.col("^(case_id|group)$") + "-again") for table in (notes, stays))
    return [pl.concat(pair) for pair in zip((notes, stays), copies, strict=True)]


def test_a_case_that_is_repeated_under_new_ids_stays_on_one_side(tmp_path):
    notes, stays = with_copies(*cohort(200))
    notes = pl.concat([notes, notes[::4].with_columns(text=pl.lit("A long consent form. " * 99))])
    notes = notes.filter(~(pl.col("case_id").str.ends_with("again") & (pl.int_range(pl.len()) % 4 == 3)))

    cases = prepared_tables(tmp_path, notes, stays.drop("split")).cases

    sides = cases.group_by(pl.col("case_id").str.strip_suffix("-again")).agg(pl.n_unique("split"))
    assert (len(cases), sides["split"].max(), cases["person"].n_unique()) == (400, 1, 100)


def test_a_copy_that_a_given_split_holds_out_is_left_out_and_an_unlabelled_one_is_not_trained_on(tmp_path):
    notes, stays = cohort(48)
    train, test = (stays.filter(split=split)[:1] for split in ("train", "test"))
    copies = pl.concat([train.with_columns(split=pl.lit("test")), test.with_columns(split=pl.lit("train"), label=None)])
    copies = with_copies(notes, copies)

    data = prepared_tables(tmp_path, copies[0], pl.concat([stays, copies[1][2:]]))

    assert data.flow(parse_window("24h")).describe("cases") == "1 a copy of a case in another split"
    assert data.cases.filter(pl.col("case_id").str.ends_with("again"))["split"].to_list() == ["test"]


@pytest.mark.parametrize(
    "text",
    [
        pl.lit("Seen. No change ") + (pl.int_range(pl.len()) // 8).cast(str),
        pl.lit("A template that every patient gets. " * 9) + (pl.int_range(pl.len()) % 4).cast(str),
        pl.when(pl.int_range(pl.len()) % 4 == 0).then(pl.lit("A long consent form. " * 99)).otherwise("text"),
    ],
    ids=["short", "all templates", "mostly a template"],
)
def test_short_text_and_templates_link_nobody(tmp_path, text):
    notes, stays = cohort(60)
    assert (
        prepared_tables(tmp_path, notes.with_columns(text=text), stays.drop("group")).cases["person"].n_unique() == 60
    )


def test_rare_canned_reports_link_next_to_nobody(tmp_path):
    rng, (notes, stays) = random.Random(0), cohort(300)
    reports = [f"Canned statement number {number}. " * 10 for number in range(100)]
    texts = [text for _ in range(300) for text in [*rng.sample(reports, rng.randint(1, 3)), "", "", ""][:4]]
    cases = prepared_tables(tmp_path, notes.with_columns(text=pl.Series(texts)), stays.drop("group")).cases
    assert cases["person"].n_unique() >= 290
