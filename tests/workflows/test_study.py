"""One whole study, run once, and what it must have left behind."""

import json
import subprocess
import sys
from collections import Counter
from datetime import timedelta
from types import SimpleNamespace

import mlflow
import numpy as np
import pandas as pd
import polars as pl
import pytest
import yaml
from sklearn.metrics import average_precision_score, roc_auc_score

import lupiet_mlflow as lupiet
from lupiet_mlflow.errors import DataError, ModelError
from tests.cohorts import NAME, artifact, cohort, planted_in_store, request, runs, write_study

EARLY_ARMS = {
    *("linear", "baseline", "self_distillation", "lupiet-48h", "lupiet-3d", "mixed-48h-3d"),
    *("transfer-48h", "transfer-3d", "transfer-3d-48h"),
    *("lupiet_plus", "lupiet_plus_control"),
}


@pytest.fixture(scope="module")
def done(workplace, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    search = {"model_trials": 2, "distillation_trials": 2, "model_space": {"filters": [6, 8]}}
    config = write_study(
        folder, privileged=["3d", "48h"], methods=None, seeds=2, search=search, data={"columns": {"subgroup": "ward"}}
    )
    with workplace(folder):
        return folder, config, lupiet.study(config)


@pytest.fixture
def study(done, workplace):
    folder, config, outcome = done
    with workplace(folder) as client:
        arms = {run.info.run_name: run for run in runs(client, "arm")}
        yield SimpleNamespace(folder=folder, config=config, outcome=outcome, client=client, arms=arms)


def test_runs_nest_as_study_arm_seed_and_as_study_search_trial(study):
    every = {run.info.run_id: run for run in runs(study.client, command="study")}
    kinds = {run_id: run.data.tags["lupiet.kind"] for run_id, run in every.items()}
    nesting = Counter(
        (kinds.get(run.data.tags.get("mlflow.parentRunId")), kinds[run_id]) for run_id, run in every.items()
    )

    assert set(study.arms) == EARLY_ARMS | {"teacher-48h", "teacher-3d"}
    # The three linear arms have one seed each. The searches are the architecture's and five arms'.
    assert nesting == {
        (None, "study"): 1,
        ("study", "arm"): 13,
        ("arm", "seed"): 23,
        ("study", "search"): 6,
        ("search", "trial"): 12,
    }
    assert {run.info.status for run in every.values()} == {"FINISHED"}
    for tag in ("lupiet.data_digest", "lupiet.code_digest", "lupiet.version"):
        assert len({run.data.tags[tag] for run in every.values()}) == 1
    tags = study.arms["lupiet-3d"].data.tags
    assert [tags[f"lupiet.{name}"] for name in ("method", "window", "teacher_window")] == ["lupiet", "24h", "3d"]
    assert tags["lupiet.teacher_runs"] == study.arms["teacher-3d"].info.run_id


def test_every_model_lies_in_the_studys_own_experiment(study):
    experiment = study.client.get_run(study.outcome.run_id).info.experiment_id
    models = study.client.search_logged_models(["0", experiment])

    assert len(models) == 23 + 1
    assert {(model.experiment_id, model.status) for model in models} == {(experiment, "READY")}


def test_an_arms_metrics_are_those_of_its_seeds_stored_predictions(study):
    seeds = runs(study.client, "seed", arm="lupiet-3d")
    tests = [
        pl.read_parquet(artifact(study.client, s.info.run_id, "predictions.parquet")).filter(split="test")
        for s in seeds
    ]
    scores = [average_precision_score(test["label"], test["probability"]) for test in tests]
    averaged = np.mean([test["probability"] for test in tests], axis=0)

    metrics = study.arms["lupiet-3d"].data.metrics
    assert [seed.data.metrics["test/aupr"] for seed in seeds] == pytest.approx(scores)
    assert (metrics["test/aupr"], metrics["test/aupr_std"]) == pytest.approx((np.mean(scores), np.std(scores, ddof=1)))
    assert metrics["test/auroc_ensemble"] == pytest.approx(roc_auc_score(tests[0]["label"], averaged))
    assert len(study.client.get_metric_history(seeds[0].info.run_id, "train/loss")) == 4


def test_the_searches_settings_reach_the_arms_and_no_trial_has_a_test_metric(study):
    best = {run.info.run_name: run.data.params for run in runs(study.client, "search")}
    assert study.arms["lupiet-3d"].data.params["tau"] == best["search lupiet-3d"]["best.tau"]
    assert study.arms["teacher-3d"].data.params["model.filters"] == best["search architecture"]["best.filters"]
    for run in [*runs(study.client, "trial"), *runs(study.client, "search")]:
        assert "validation/auroc" in run.data.metrics
        assert not [name for name in run.data.metrics if "test" in name]


def test_the_challenger_is_the_early_arm_that_wins_on_validation(study):
    scores = {name: study.arms[name].data.metrics["validation/auroc_ensemble"] for name in EARLY_ARMS}
    version = study.client.get_model_version_by_alias("icu", "challenger")

    assert scores[version.tags["lupiet.arm"]] == max(scores.values())
    assert list(study.client.get_registered_model("icu").aliases) == ["challenger"]
    assert len(study.client.search_model_versions("name = 'icu.lupiet-3d'")) == 2
    assert all(fact in version.description for fact in ("24h", version.tags["lupiet.data_digest"], "95% interval"))


def test_the_challenger_reproduces_its_logged_auroc_in_a_new_process_from_the_raw_tables(study):
    script = """
import mlflow, pandas as pd
from sklearn.metrics import roc_auc_score
stays = pd.read_csv("study-stays.csv").query("split == 'test'")
rows = pd.read_csv("study-notes.csv").merge(stays[["case_id", "start"]])
scored = mlflow.pyfunc.load_model("models:/icu@challenger").predict(rows).merge(stays)
import lupiet_mlflow, sys
assert "/code/" in lupiet_mlflow.__file__ and not {"accelerate", "optuna", "datasets"} & set(sys.modules)
print(roc_auc_score(scored.label, scored.probability))
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert printed.returncode == 0, printed.stderr
    assert float(printed.stdout) == pytest.approx(study.arms[study.outcome.winner].data.metrics["test/auroc_ensemble"])


@pytest.mark.parametrize("uri", ["icu@challenger", "icu.linear/1", "icu.mixed-48h-3d/1", "icu.transfer-3d/2"])
def test_no_document_after_the_window_changes_a_prediction(study, uri):
    notes, stays = cohort(12, seed=5)
    model, late = (
        mlflow.pyfunc.load_model(f"models:/{uri}"),
        pl.col("time").dt.hour().is_in([14]) | (pl.int_range(pl.len()) % 4 == 3),
    )
    rewritten = notes.with_columns(text=pl.when(late).then(pl.lit("failing " * 9)).otherwise("text"))
    at_the_end = stays.select("case_id", time=pl.col("start") + timedelta(hours=24), text=pl.lit("failing"))

    expected = model.predict(request(notes, stays))

    for changed in (notes.filter(~late), rewritten, pl.concat([notes, at_the_end])):
        pd.testing.assert_frame_equal(model.predict(request(changed, stays)), expected)


def test_a_case_with_nothing_in_its_window_has_no_score_and_an_open_window_is_marked(study):
    notes, stays = cohort(3, seed=5)
    model = mlflow.pyfunc.load_model("models:/icu@challenger")

    answers = model.predict(request(notes[2:], stays), {"as_of": str(stays["start"][2] + timedelta(hours=2))})

    assert answers.case_id.tolist() == stays["case_id"].to_list()
    assert answers.probability.isna().tolist() == answers.prediction.isna().tolist() == [True, False, False]
    assert answers.reason.tolist() == ["no text in window 24h", None, None]
    assert answers.window_open.tolist() == [False, False, True]
    assert answers.probability[2] == pytest.approx(model.predict(request(notes[8:9], stays)).probability[0], abs=1e-6)
    in_column = request(notes[2:], stays).assign(**{"As of": stays["start"][2] + timedelta(hours=2)})
    assert model.predict(in_column).equals(answers)
    with pytest.raises(DataError, match="no column 'start'"):
        model.predict(notes.to_pandas())


def test_the_studys_artifacts(study):
    def stored(name):
        return artifact(study.client, study.outcome.run_id, name)

    results = pl.read_csv(stored("results.csv"))
    assert dict(results.select("arm", "test/auroc").rows()) == pytest.approx(
        {name: run.data.metrics["test/auroc"] for name, run in study.arms.items()}, abs=1e-6
    )
    assert yaml.safe_load(stored("config.yaml").read_text())["metric"] == "auroc"
    assert json.loads(stored("profile.json").read_text())["cases"] == {
        "train": 72,
        "validation": 40,
        "test": 48,
        "unlabelled": 0,
    }
    assert "torch==" in stored("environment.txt").read_text()
    dataset = study.client.get_run(study.outcome.run_id).inputs.dataset_inputs[0].dataset
    assert dataset.digest == study.arms["linear"].data.tags["lupiet.data_digest"]
    page = stored("report.html").read_text()
    assert all(text in page for text in (study.outcome.verdict, "give the outcome away", "By subgroup", "Calibration"))


def test_the_report_is_rebuilt_from_the_store_alone(study, tmp_path, monkeypatch):
    monkeypatch.setenv("LUPIET_CACHE", str(tmp_path / "empty"))
    original = artifact(study.client, study.outcome.run_id, "report.html").read_text()
    assert lupiet.report(str(study.config), output=tmp_path / "again.html").run_id == study.outcome.run_id
    assert original.partition("<svg")[0] == (tmp_path / "again.html").read_text().partition("<svg")[0]


def test_predict_writes_what_the_pyfunc_answers_and_the_phrases_behind_it(study, tmp_path):
    notes, stays = cohort(8, seed=5, early=1)
    notes.rename(str.upper).write_csv(tmp_path / "notes.csv")
    pl.concat([stays, stays[:1].with_columns(case_id=pl.lit("=1+1"))]).write_parquet(tmp_path / "stays.parquet")

    outcome = lupiet.predict(
        "models:/icu.linear/1",
        tmp_path / "notes.csv",
        tmp_path / "out.csv",
        cases=tmp_path / "stays.parquet",
        explain=True,
    )

    written = pl.read_csv(tmp_path / "out.csv")
    expected = mlflow.pyfunc.load_model("models:/icu.linear/1").predict(request(notes, stays))
    assert (outcome.cases, outcome.unanswered, written["case_id"][-1]) == (9, 1, "'=1+1")
    assert written["probability"][:8].to_list() == pytest.approx(expected.probability.tolist())
    assert [phrases.partition(" (")[0] for phrases in written["phrases"][:2]] == ["stable", "failing"]


def test_evaluate_scores_the_test_set_of_its_own_data_and_all_strangers_of_any_other(study, tmp_path):
    own = lupiet.evaluate("models:/icu@challenger", study.config).metrics
    assert own["test/auroc"] == pytest.approx(study.outcome.metrics["test/auroc_ensemble"])

    tables = [pl.concat(pair) for pair in zip(cohort(36), cohort(20, seed=9), strict=True)]
    other = lupiet.evaluate("models:/icu.baseline/1", write_study(tmp_path, tables, name="elsewhere")).metrics
    assert (other["cases/known"], other["cases/scored"]) == (24, 12 + 20)
    assert other["test/auroc_low"] < other["test/auroc"] < other["test/auroc_high"]


def test_no_name_or_id_reaches_the_store_even_from_a_failing_run(study, tmp_path):
    notes, stays = cohort()
    broken = notes.with_columns(
        time=pl.when(pl.col("text").str.contains(NAME)).then("text").otherwise(pl.col("time").cast(str))
    )
    with pytest.raises(DataError, match="row 98"):
        lupiet.study(write_study(tmp_path, (broken, stays)))
    with pytest.raises(DataError, match="row 98"):
        lupiet.predict(
            "models:/icu@challenger", tmp_path / "study-notes.csv", tmp_path / "out.csv", tmp_path / "study-stays.csv"
        )

    assert NAME in (study.folder / "study-notes.csv").read_text()
    assert planted_in_store(study.folder) == set()
    assert not list(study.folder.glob("mlruns/**/*.pkl"))


def test_a_case_that_the_table_of_cases_lacks_gets_a_reason_and_no_answer(study, tmp_path):
    notes, stays = cohort(6, seed=3)
    notes.write_csv(tmp_path / "notes.csv")
    stays[1:].write_csv(tmp_path / "stays.csv")

    lupiet.predict(study.outcome.model_uri, tmp_path / "notes.csv", tmp_path / "out.parquet", tmp_path / "stays.csv")

    unanswered = pl.read_parquet(tmp_path / "out.parquet").filter(pl.col("probability").is_null())
    assert unanswered.select("case_id", "reason").rows() == [(stays["case_id"][0], "not in the table of cases")]
    with pytest.raises(ModelError, match=r"newest version is 1\. `lupiet promote` makes a champion"):
        lupiet.predict("models:/icu@champion", tmp_path / "notes.csv")
