"""The VAERS example, on synthetic files in the form of the public ones."""

import runpy
import shutil
import zipfile

import polars as pl

import lupiet_mlflow as lupiet
from tests.cohorts import ROOT


def write_year(folder, year):
    stories = [f"Fi\xe8vre on day {n}. Rash of {year}. Seen by a nurse. Later she was well." for n in range(40)]
    stories += ["Admitted at once. Fever. Rash. Home.", "Too short. It has. Three sentences.", stories[0]]
    reports = pl.DataFrame({"SYMPTOM_TEXT": stories}).with_columns(
        VAERS_ID=100 * year + pl.int_range(pl.len()),
        RECVDATE=pl.lit(f"01/02/{year}"),
        HOSPITAL=pl.when(pl.int_range(pl.len()) % 4 == 0).then(pl.lit("Y")),
        DIED=None,
        AGE_YRS=4.0,
        SEX=pl.lit("F"),
    )
    terms = reports.select("VAERS_ID", SYMPTOM1=pl.lit("Pyrexia"), SYMPTOMVERSION1=8.1, SYMPTOM2=None)
    with zipfile.ZipFile(folder / f"{year}VAERSData.zip", "w") as archive:
        archive.writestr(f"{year}VAERSDATA.csv", reports.write_csv().encode("latin-1"))
        archive.writestr(f"{year}VAERSSYMPTOMS.csv", terms.write_csv())


def test_the_vaers_example_makes_tables_that_its_study_reads(client, tmp_path):
    for year in range(1995, 2006):
        write_year(tmp_path, year)
    runpy.run_path(str(ROOT / "examples/vaers/make_tables.py"))["main"](tmp_path, "100", tmp_path / "data")

    cases = lupiet.prepare(shutil.copy(ROOT / "examples/vaers/study.yaml", tmp_path)).cases

    assert (cases["train"] + cases["validation"], cases["unlabelled"], cases["test"]) == (100, 60, 40)
    assert pl.read_parquet(tmp_path / "data/coded_codes.parquet")["code"].unique().to_list() == ["Pyrexia"]
