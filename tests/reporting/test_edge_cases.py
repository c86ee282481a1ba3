"""Every report is written when arms tie, when scores are perfect, and when a subgroup has one class."""

import re

import polars as pl
import pytest

import lupiet_mlflow as lupiet
from tests.charts import charts, write_phenotype, write_pretraining
from tests.cohorts import artifact, cohort, write_study


def assert_readable(client, outcome):
    page = artifact(client, outcome.run_id, "report.html").read_text()
    assert not re.search(r"\b(nan|inf)\b", re.sub(r"<svg.*?</svg>", "", page, flags=re.S), re.I)
    assert lupiet.report(outcome.run_id).run_id == outcome.run_id


def perfect(notes, stays):
    return notes.with_columns(
        pl.col("text").str.extract("stable|failing|bleeding", 0).fill_null("seen")
        + pl.Series([" a", " b", " c", " d"] * len(stays))
    ), stays


def alike(notes, stays):
    return notes.with_columns(text=pl.Series(["seen", "again", "later", "last"] * len(stays))), stays


def one_event(notes, stays):
    first = pl.int_range(pl.len()).over("split", "label") == 0
    return notes, stays.filter((pl.col("label") == "0") | (pl.col("split") == "train") | first)


@pytest.mark.parametrize(
    ("change", "classes"), [(perfect, "01"), (perfect, "abc"), (alike, "01"), (alike, "abc"), (one_event, "01")]
)
def test_a_study(client, tmp_path, change, classes):
    notes, stays = change(*cohort(96, early=1, classes=tuple(classes)))
    settings = {
        "methods": ["linear", "baseline", "self_distillation", "lupiet"],
        "seeds": 2,
        "training": {"epochs": 3, "learning_rate": 0.05},
        "search": {"distillation_trials": 3},
        "data": {"columns": {"subgroup": "ward"}},
    }

    outcome = lupiet.study(write_study(tmp_path, (notes, stays.with_columns(ward="label")), **settings))

    assert "No detectable gain" in outcome.verdict
    assert_readable(client, outcome)


@pytest.mark.parametrize("text", [pl.lit("seen today"), pl.format("asthma{} gout{} seen", "asthma", "gout")])
def test_a_pretraining_and_a_phenotype(client, tmp_path, text):
    coded, codes = charts(100, seed=1)
    assert_readable(client, lupiet.pretrain(write_pretraining(tmp_path, (coded.with_columns(text=text), codes))))
    table = charts(40, seed=2)[0].with_columns(text=text)
    assert_readable(client, lupiet.phenotype(write_phenotype(tmp_path, table, layers="pool")))
