"""Small synthetic files in the layouts of MIMIC, MEDS, eRisk and i2b2."""

import random
import shutil
from datetime import timedelta
from xml.sax.saxutils import escape

import polars as pl

from tests.charts import charts
from tests.cohorts import FILLER


def mimic_with_notes(real, folder):
    """A copy of a real demo's tables, with three generated notes for each ICU stay."""
    shutil.copytree(real, folder, copy_function=shutil.copyfile)
    folder.chmod(0o700)
    rng, third = random.Random(0), (folder / "ICUSTAYS.csv").exists()
    stays = pl.read_csv(folder / ("ICUSTAYS.csv" if third else "icu/icustays.csv.gz"), try_parse_dates=True)
    rows = [
        (
            subject,
            admission,
            when.date(),
            when,
            when + timedelta(hours=1),
            "Nursing",
            None,
            " ".join(rng.choices(FILLER, k=9)),
        )
        for subject, admission, intime in stays.select("subject_id", "hadm_id", "intime").iter_rows()
        for when in (intime + timedelta(hours=hour) for hour in (2, 30, 80))
    ]
    columns = ["subject_id", "hadm_id", "chartdate", "charttime", "storetime", "category", "iserror", "text"]
    notes = pl.DataFrame(rows, columns, orient="row")
    if third:
        notes.write_csv(folder / "NOTEEVENTS.csv", datetime_format="%F %T")
    else:
        (folder / "note").mkdir()
        notes.write_csv(folder / "note/radiology.csv", datetime_format="%F %T")
        notes.with_columns(pl.col("text") + " discharged").write_csv(folder / "note/discharge.csv")
    return folder


def write_meds_labels(real, path):
    """Four prediction times for each subject of the real demo, with made-up labels."""
    events = pl.read_parquet(real / "data/**/*.parquet").drop_nulls(["time", "text_value"])
    times = [pl.col("time").sort().get((pl.len() * share).cast(int)) for share in (0.2, 0.4, 0.6, 0.8)]
    labels = events.group_by("subject_id").agg(prediction_time=pl.concat_list(times).explode().unique())
    labels = labels.explode("prediction_time").sort("subject_id", "prediction_time")
    labels.with_columns(boolean_value=pl.int_range(pl.len()) % 2 == 0).write_parquet(path)
    return path


def write_erisk(folder, subjects=60):
    rng = random.Random(0)
    for chunk in range(1, 11):
        (chunks := folder / (f"chunk {chunk}" if chunk % 2 else f"chunk{chunk}")).mkdir(parents=True)
        for subject in range(subjects):
            posts = "".join(
                f"<WRITING><TITLE> post {chunk} {n} </TITLE><DATE> 2015-{chunk:02}-{n + 10} 10:00:00 </DATE>"
                f"<INFO> reddit post </INFO><TEXT> {' '.join(rng.choices(FILLER, k=4))} &amp; more </TEXT></WRITING>"
                for n in range(1 + (chunk == 2))
            )
            (chunks / f"subject{subject}_{chunk}.xml").write_text(
                f"<INDIVIDUAL><ID>subject{subject}</ID>{posts}</INDIVIDUAL>"
            )
    (folder / "risk-golden-truth-test.txt").write_text(
        "".join(f"subject{s}{' 	'[s % 2]}{s % 3 % 2}\n" for s in range(subjects))
    )
    return folder


def write_i2b2(folder):
    folder.mkdir()
    for part, seed in (("training", 5), ("test", 6)):
        rows = charts(50, seed)[0].to_dicts()
        records = "".join(f'<doc id="{r["case_id"]}"><text>{escape(r["text"])}</text></doc>' for r in rows)
        (folder / f"obesity_patient_records_{part}.xml").write_text(f"<root><docs>{records}</docs></root>")
        for source, marks in (("intuitive", "NY"), ("textual", "UY")):
            diseases = "".join(
                f'<disease name="{name.title()}">'
                + "".join(
                    f'<doc id="{r["case_id"]}" judgment="{"Q" if n == 3 else marks[r[name]]}"/>'
                    for n, r in enumerate(rows[skip:])
                )
                + "</disease>"
                for name, skip in (("asthma", 0), ("gout", 2))
            )
            judgements = f'<diseaseset><diseases source="{source}">{diseases}</diseases></diseaseset>'
            (folder / f"obesity_standoff_{source}_annotations_{part}.xml").write_text(judgements)
    return folder
