"""Few labels, an archive, and teachers that know more than the text."""

import mlflow
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import lupiet_mlflow as lupiet
from benchmarks.draws import config_of, drawn_cases, score_on_test, study_without_a_store
from lupiet_mlflow.errors import DataError
from tests.cohorts import artifact, cohort, planted_in_store, prepared_tables, request, runs, write_study

CASES = 1500


def archive(later_text_tells, labelled=60):
    """Three of 300 early words vote on the label, which is too many to learn from the few labels alone."""
    rng, places = np.random.default_rng(0), np.arange(CASES)
    words = np.array(["".join(letters) for letters in rng.choice(list("abcdefghijklmnopqrstuvwxyz"), (300, 6))])
    chosen = rng.integers(0, 300, (CASES, 3))
    labels, early = ((chosen % 2).sum(axis=1) > 1).astype(int), list(map(" ".join, words[chosen]))
    later = np.array(["went home", "got worse"])[labels if later_text_tells else rng.permutation(labels)]
    documents = pl.DataFrame(
        {"case_id": np.tile(places, 2), "order": np.repeat([0, 1], CASES), "text": [*early, *later]}
    )
    is_test = places >= CASES - 300
    return documents, pl.DataFrame({"case_id": places, "truth": labels}).with_columns(
        label=pl.when(pl.Series(is_test | (places < labelled))).then("truth"), split=np.where(is_test, "test", "train")
    )


def scores(folder, documents, cases, **data):
    documents.write_csv(folder / "documents.csv")
    cases.write_csv(folder / "cases.csv")
    data |= {"documents": folder / "documents.csv", "cases": folder / "cases.csv"}
    arms, winner = study_without_a_store(
        {"name": "few", "data": data, "window": "1 doc", "methods": ["linear", "lupiet_plus"]}
    )
    return {name: score_on_test(arm) for name, arm in arms.items()} | {"registered": score_on_test(arms[winner])}


def test_later_text_teaches_what_the_labels_cannot_and_the_control_shows_that_it_did(tmp_path):
    found = scores(tmp_path, *archive(later_text_tells=True))
    assert found["registered"] > 0.9
    assert max(found["linear"], found["lupiet_plus_control"]) < 0.8


def test_teachers_that_know_nothing_do_no_harm(tmp_path):
    documents, cases = archive(later_text_tells=False, labelled=300)
    cases = cases.with_columns(guess=np.random.default_rng(1).random(CASES))

    without_them = scores(tmp_path, documents, cases)["lupiet_plus_control"]

    assert scores(tmp_path, documents, cases, teacher_probabilities="guess")["lupiet_plus"] > without_them - 0.01 > 0.75


@pytest.mark.parametrize("key", ["codes", "teacher_probabilities"])
def test_codes_or_a_column_of_probabilities_teach_the_student_and_its_control_alike(tmp_path, key):
    documents, cases = archive(later_text_tells=False)
    known = cases.filter(split="train").select("case_id", code=pl.format("Term {}", "truth"), rule="truth")
    known.drop("rule").write_csv(tmp_path / "codes.csv")
    given = {"codes": tmp_path / "codes.csv", "teacher_probabilities": "rule"}[key]

    found = scores(tmp_path, documents, cases.join(known, on="case_id", how="left"), **{key: given})

    assert min(found["registered"], found["lupiet_plus_control"]) > 0.88 > found["linear"]


def test_a_teachers_column_must_hold_probabilities(tmp_path):
    notes, stays = cohort()
    with pytest.raises(DataError, match="column 'risk' must be a probability"):
        prepared_tables(tmp_path, notes, stays.with_columns(risk=55), teacher_probabilities="risk")


def test_a_student_with_an_encoder_codes_and_a_teachers_column_is_served_from_text_alone(
    client, tmp_path, tiny_transformer
):
    notes, stays = cohort()
    stays.select("case_id", system=pl.lit("SNOMED CT"), code="label").write_csv(tmp_path / "codes.csv")
    data, plus = {"codes": "codes.csv", "teacher_probabilities": "risk"}, {"encoder": str(tiny_transformer), "folds": 2}
    given = notes, stays.with_columns(risk="label")

    outcome = lupiet.study(write_study(tmp_path, given, methods=["lupiet_plus"], lupiet_plus=plus, data=data))

    test = stays.filter(split="test")
    served = mlflow.pyfunc.load_model(outcome.model_uri).predict(request(notes, test))["probability"].astype(float)
    (seed,) = runs(client, "seed", arm=outcome.winner)
    stored = pl.read_parquet(artifact(client, seed.info.run_id, "predictions.parquet"))
    assert seed.data.params["beside"] == "vectors"
    np.testing.assert_allclose(np.sort(served), stored.filter(split="test")["probability"].sort(), atol=1e-5)
    assert roc_auc_score(test["label"].cast(int), served) == pytest.approx(outcome.metrics["test/auroc"])
    assert len(stored.filter(split="validation")) == len(stays) - len(test)
    assert outcome.verdict.startswith("Too few positives to tell arms apart: the test set has 24.")
    assert planted_in_store(tmp_path) == set()


def test_on_vaers_200_labels_and_the_archive_beat_the_linear_model_by_far(corpora, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cases = drawn_cases("VAERS serious", 200, draw=0, development=True)
    arms, winner = study_without_a_store(config_of("VAERS serious", cases, methods=["linear", "lupiet_plus"]))
    assert score_on_test(arms[winner]) > max(0.72, score_on_test(arms["linear"]) + 0.03)
