import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lupiet_mlflow.data.code_targets import AHRQ, CodeSettings, code_targets
from lupiet_mlflow.data.codes import SYSTEMS, category, read_codes
from lupiet_mlflow.data.rows import Rows
from lupiet_mlflow.errors import DataError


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
    ],
)
def test_each_system_collapses_by_its_own_rule(system, code, collapsed):
    assert pl.select(category(pl.lit(read(system, code)))).item() == collapsed


@pytest.mark.parametrize(("system", "code"), [("icd10cm", "4019"), ("icd9cm", "I10"), ("cpt", "100"), ("snomed", "1")])
def test_a_code_of_another_system_is_refused(system, code):
    with pytest.raises(DataError, match=r"codes\.csv, row 1"):
        read(system, code)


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
