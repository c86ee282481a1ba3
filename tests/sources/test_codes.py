import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lupiet_mlflow.cohort.code_targets import AHRQ, CodeSettings, code_targets
from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.rows import Rows
from lupiet_mlflow.sources.codes import SYSTEMS, category, read_codes


def read(system, code):
    return read_codes(Rows.numbered("codes.csv", pl.DataFrame({"s": [system], "c": [code]})), "s", "c")


@pytest.mark.parametrize(
    ("system", "code", "collapsed"),
    [
        ("icd9cm", "401.9", "icd9cm:401"),
        ("ICD-9-CM", "4019", "icd9cm:401"),
        ("icd9cm", "38.9", "icd9cm:038"),
        ("icd9cm", "e850.0", "icd9cm:E850"),
        ("icd9cm", "V5861", "icd9cm:V58"),
        ("icd9proc", "36.05", "icd9proc:36"),
        ("icd9proc", "0.66", "icd9proc:00"),
        ("icd10cm", "e85.0", "icd10cm:E85"),
        ("icd10pcs", "0dtj4zz", "icd10pcs:0DT"),
        ("cpt", "99254", "cpt:992"),
        ("SNOMED CT", "22298006", "snomedct:22298006"),
        ("MedDRA", "Rash  maculo-papular", "meddra:RASH MACULO-PAPULAR"),
    ],
)
def test_each_system_collapses_by_its_own_rule(system, code, collapsed):
    assert pl.select(category(pl.lit(read(system, code)))).item() == collapsed


@pytest.mark.parametrize(("system", "code"), [("icd10cm", "4019"), ("icd9cm", "I10"), ("cpt", "100"), ("9", "1")])
def test_a_code_of_another_system_is_refused(system, code):
    with pytest.raises(DataError, match=r"codes\.csv, row 1"):
        read(system, code)


def read_all(system, codes, **options):
    return read_codes(Rows.numbered("codes.csv", pl.DataFrame({"s": system, "c": codes})), "s", "c", **options)


@pytest.mark.parametrize(
    ("system", "codes"),
    [
        ("icd9cm", ["389", "4019", "V5861"]),
        ("icd9cm", [3811, 4019]),
        ("icd9cm", [250.1, 38.9]),
        ("icd9proc", ["331", "3893"]),
        ("icd10pcs", ["16070", "0DTJ4ZZ"]),
    ],
)
def test_codes_that_may_have_lost_zeros_are_refused_unless_the_config_trusts_them(system, codes):
    with pytest.raises(DataError, match=r"row 1.*may have lost zeros.*trust_codes"):
        read_all(system, codes)
    assert read_all(system, codes, trusted=True).count() == len(codes)


@pytest.mark.parametrize("codes", [["389", "0389", "4019"], ["486", "401.9"], ["486", "401"], ["4019", "25000"]])
def test_codes_whose_zeros_are_whole_are_read(codes):
    assert read_all("icd9cm", codes).to_list() == [f"icd9cm:{code.replace('.', '')}" for code in codes]


def test_a_floats_dot_makes_no_other_code():
    with pytest.raises(DataError, match="not a code of the row's system"):
        read_all("icd9cm", ["389.0", "4019.0"])


@pytest.mark.parametrize("only", ["opioid", "305.50", "icd9cm:30400"])
def test_whole_codes_that_have_lost_their_last_zeros_are_refused(only):
    cut = pl.Series([["icd9cm:304", "icd9cm:3055"], ["icd9cm:30401"], ["icd9cm:4019"]])
    with pytest.raises(DataError, match="without its last zeros"):
        code_targets(cut, np.arange(3), CodeSettings(only=only, min_cases=1))
    assert code_targets(cut, np.arange(3), CodeSettings(min_cases=2))[0] == ["icd9cm:304"]


@settings(max_examples=100)
@given(st.sampled_from(list(SYSTEMS)), st.text("0123456789.EVaz *é٣", max_size=8))
def test_any_code_is_refused_or_has_a_category(system, code):
    try:
        codes = read(system, code).drop_nulls()
    except DataError:
        return
    assert pl.select(category(pl.lit(codes))).to_series().str.starts_with(system).all(ignore_nulls=False)


CASES = pl.Series(
    [["icd9cm:30401", "icd9cm:E8500"], ["icd9cm:30401", "icd10cm:E850"], ["icd9cm:30400"], ["icd9cm:4019"], None]
)


def targets(**settings):
    return code_targets(CASES, np.arange(5), CodeSettings(**{"min_cases": 1} | settings))


def test_a_category_counts_each_case_once():
    names, truth = targets(min_cases=2)
    assert (names, truth[:, 0].tolist()) == (["icd9cm:304"], [True, True, True, False, False])


def test_listed_codes_are_not_collapsed():
    assert targets(only="opioid")[0] == ["icd9cm:30400", "icd9cm:30401", "icd9cm:E8500"]
    assert targets(only=["304.0*", "ICD10CM:e85"])[0] == ["icd10cm:E850", "icd9cm:30400", "icd9cm:30401"]
    assert [len(AHRQ[name].split()) for name in AHRQ] == [21, 34]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"only": "alcohol"}, "matches no code"),
        ({"only": "E850"}, "icd10cm and icd9cm"),
        ({"min_cases": 4}, "is in 3 of 5"),
    ],
)
def test_settings_that_leave_no_sure_code_are_refused(settings, message):
    with pytest.raises(DataError, match=message):
        targets(**settings)
