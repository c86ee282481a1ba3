"""Whom a study trains on and scores."""

import random
from datetime import timedelta

import polars as pl
import pytest

import lupiet_mlflow as lupiet
from lupiet_mlflow.errors import DataError
from tests.cohort.test_later_text import random_export
from tests.cohorts import FILLER, artifact, cohort, runs, write_study


def with_early_deaths(cases=400):
    """A quarter of the positive cases have their outcome at hour 10."""
    notes, stays = cohort(cases)
    early = pl.int_range(pl.len()) % 8 == 1
    return notes, stays.with_columns(outcome_time=pl.when(early).then(pl.col("start") + timedelta(hours=10)))


def test_each_window_of_a_list_gives_the_model_that_it_would_give_alone(client, tmp_path):
    settings = {"methods": ["baseline", "lupiet"], "cross_validation": {"folds": 3, "repeats": 1}}
    config = write_study(tmp_path, with_early_deaths(), window=["24h", "6h"], **settings)

    both = lupiet.study(config)
    alone = {w: lupiet.study(config, f"name=only-{w} window={w} cross_validation=null") for w in ("24h", "6h")}

    for window, uri in both.model_uris.items():
        found, expected = lupiet.evaluate(uri, config).metrics, alone[window].metrics
        assert found["cases/scored"] == {"24h": 90, "6h": 108}[window]
        assert found["test/brier"] == pytest.approx(expected["test/brier_ensemble"])
    arms = {
        run.info.run_name: run.data for run in runs(client, "arm", name="icu") if "lupiet.fold" not in run.data.tags
    }
    assert [arms[name].params["train_cases"] for name in ("teacher-3d", "teacher-3d-at-6h")] == ["168", "192"]
    assert "flow, at 6h" in artifact(client, both.run_id, "report.html").read_text()
    assert lupiet.report(both.run_id).verdict == both.verdict


def test_teachers_that_would_see_nothing_more_are_refused_before_any_training(client, tmp_path):
    notes, stays = cohort()
    config = write_study(tmp_path, (notes.with_columns(pl.first("time").over("case_id")), stays))

    for command in (
        lambda: lupiet.study(config, "methods=lupiet_plus"),
        lambda: lupiet.train(config, method="teacher"),
    ):
        with pytest.raises(DataError, match=r"teachers would see nothing more.*data\.columns\.time"):
            command()

    assert not runs(client, "seed")
    assert lupiet.study(config, "methods=linear").winner == "linear"


def test_the_profile_counts_the_notes_from_before_a_start(client, tmp_path, capsys):
    notes, stays = cohort(96)
    outcome = lupiet.prepare(write_study(tmp_path, (notes, stays.with_columns(pl.col("start") + timedelta(hours=2)))))
    assert client.get_run(outcome.run_id).data.metrics["documents/before_start"] == 96
    assert "96 documents are from before their case's start" in capsys.readouterr().err


@pytest.mark.usefixtures("client")
def test_a_random_export_whose_first_day_is_noise_is_refused_or_scores_at_chance(tmp_path):
    scores = []
    for seed in range(12):
        notes, stays, keys = random_export(rng := random.Random(seed), cases=400)
        cue = pl.when(pl.col("text").str.starts_with("later")).then(pl.format("outcome{}", pl.col("case_id") % 2))
        noise = pl.Series([" ".join(rng.choices(FILLER, k=6)) for _ in range(len(notes))])
        notes = notes.with_columns(text=pl.concat_str(noise, cue, separator=" ", ignore_nulls=True))
        keys["splits"] = {"test": 0.5}
        try:
            outcome = lupiet.train(write_study(tmp_path, (notes, stays), data=keys, privileged="all"), method="linear")
        except DataError:
            continue
        scores.append(outcome.metrics["test/auroc"])
    assert len(scores) >= 6
    assert scores == pytest.approx([0.5] * len(scores), abs=0.15)
