"""Makes the tables from VAERS, the US Vaccine Adverse Event Reporting System (CDC and FDA; open data).

Download <year>VAERSData.zip for 1995 to 2005 from https://vaers.hhs.gov/data/datasets.html into one folder, and run:

    python examples/vaers/make_tables.py FOLDER [LABELS]

A case is a report of 2001 to 2005, and its sentences stand in for time. The label is whether the patient was
hospitalised or died. Reports of 2005 are the test set. Of the others, LABELS keep their label (1,000 by default),
and the rest are the unlabelled archive. Reports of 1995 to 2000 are for pretraining. A report does not show that a
vaccine caused anything.
"""

import sys
import zipfile
from pathlib import Path

import polars as pl

CODED_YEARS, STUDY_YEARS, TEST_YEAR = range(1995, 2001), range(2001, 2006), 2005
FEWEST_SENTENCES, WINDOW = 4, 2
STATES_THE_OUTCOME = r"(?i)\bhosp|\badm\b|admit|admission|\b[np]?icu\b|\bdied\b|death|\bdead\b|expired|autops|fatal"


def read_years(folder, years, table):
    def read(year):
        with zipfile.ZipFile(folder / f"{year}VAERSData.zip") as archive:
            content = archive.read(f"{year}VAERS{table}.csv").decode("latin-1").encode()
        return pl.read_csv(content, infer_schema=False, truncate_ragged_lines=True)  # A last row can have spare cells.

    return pl.concat(map(read, years)).rename({"VAERS_ID": "case_id"})


def reports_of(folder, years):
    text = pl.col("SYMPTOM_TEXT").str.replace_all(r"\s+", " ").str.strip_chars()
    reports = read_years(folder, years, "DATA").with_columns(text=text)
    return reports.filter(pl.col("text").str.len_chars() > 0).unique("text", keep="first", maintain_order=True)


def codes_of(folder, years, reports):
    terms = read_years(folder, years, "SYMPTOMS").unpivot(pl.selectors.matches(r"^SYMPTOM\d$"), index="case_id")
    codes = terms.drop_nulls().select("case_id", system=pl.lit("meddra"), code="value").unique(maintain_order=True)
    return codes.join(reports, on="case_id", how="semi")


def study_tables(folder, labels):
    sentences = pl.col("text").str.replace_all(r"([.!?]) ([A-Z0-9])", "$1\n$2").str.split("\n")
    opening = pl.col("text").list.head(WINDOW).list.join(" ")
    reports = (
        reports_of(folder, STUDY_YEARS)
        .with_columns(text=sentences)
        .filter(pl.col("text").list.len() >= FEWEST_SENTENCES, ~opening.str.contains(STATES_THE_OUTCOME))
    )
    is_test = pl.col("RECVDATE").str.ends_with(str(TEST_YEAR))
    is_labelled = is_test | (pl.int_range(pl.len()).shuffle(seed=0).over(is_test) < labels)
    cases = reports.select(
        "case_id",
        label=pl.when(is_labelled).then(pl.any_horizontal(pl.col("HOSPITAL", "DIED").eq_missing("Y")).cast(pl.Int8)),
        split=pl.when(is_test).then(pl.lit("test")).otherwise(pl.lit("train")),
        age=pl.col("AGE_YRS").cast(pl.Float64),
        sex="SEX",
    )
    documents = reports.select("case_id", "text", order=pl.int_ranges(pl.col("text").list.len()))
    return {
        "documents": documents.explode("text", "order"),
        "cases": cases,
        "codes": codes_of(folder, STUDY_YEARS, reports),
    }


def main(folder, labels=1000, output=Path(__file__).parent / "data"):
    folder, coded = Path(folder), reports_of(Path(folder), CODED_YEARS)
    tables = study_tables(folder, int(labels))
    tables |= {"coded_documents": coded.select("case_id", "text"), "coded_codes": codes_of(folder, CODED_YEARS, coded)}
    output.mkdir(exist_ok=True)
    for name, table in tables.items():
        table.write_parquet(output / f"{name}.parquet")
    print(f"Wrote {len(tables['cases']):,} cases, and {len(coded):,} reports to pretrain on, to {output}")


if __name__ == "__main__":
    main(*sys.argv[1:])
