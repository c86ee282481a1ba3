"""Alerts, scores in use, subgroups and reports, on one study of a synthetic ward."""

import json
import re
from datetime import timedelta
from types import SimpleNamespace

import mlflow
import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import logit
from sklearn import metrics as reference

import lupiet_mlflow as lupiet
from lupiet_mlflow.cohort.existing_scores import scores_at
from lupiet_mlflow.cohort.windows import parse_window
from lupiet_mlflow.errors import ConfigError, DataError, ModelError
from tests.cohorts import artifact, cohort, planted_in_store, prepared, prepared_tables, runs, write_study
from tests.wards import DATA, OLDEST, RARE_SITE, ward, write_ward


@pytest.fixture(scope="module")
def done(workplace, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ward")
    config = write_ward(
        folder, methods="baseline", seeds=2, alert={"sensitivity": 0.8}, training={"epochs": 6, "learning_rate": 0.02}
    )
    with workplace(folder):
        return folder, config, lupiet.study(config)


@pytest.fixture
def study(done, workplace):
    folder, config, outcome = done
    with workplace(folder) as client:
        tables = {"documents": folder / "study-notes.csv", "cases": folder / "study-stays.csv"}
        splits = prepared(**tables, **DATA, splits={"test": 0.3}).cases.select("case_id", "split")
        yield SimpleNamespace(folder=folder, config=config, outcome=outcome, client=client, splits=splits)


def served(study, uri):
    notes, stays = ward()
    answers = mlflow.pyfunc.load_model(uri).predict(notes.join(stays.select("case_id", "start", "age"), on="case_id"))
    return stays.join(pl.from_pandas(answers), on="case_id").join(study.splits, on="case_id")


def page(study, run_id, name="report.html"):
    return artifact(study.client, run_id, name).read_text()


def test_the_study_runs_test_metrics_are_those_of_the_served_answers(study):
    answers, logged = served(study, study.outcome.model_uri), study.client.get_run(study.outcome.run_id).data.metrics
    labels, alerts, risks = (
        answers.filter(split="test")[name].to_numpy() for name in ("label", "prediction", "probability")
    )
    threshold, hits = logged["threshold"], np.mean(alerts * labels)
    expected = {
        "auroc": reference.roc_auc_score(labels, risks),
        "aupr": reference.average_precision_score(labels, risks),
        "brier": reference.brier_score_loss(labels, risks),
        "accuracy": reference.accuracy_score(labels, alerts),
        "macro_f1": reference.f1_score(labels, alerts, average="macro"),
        "sensitivity": reference.recall_score(labels, alerts),
        "specificity": reference.recall_score(labels, alerts, pos_label=0),
        "ppv": reference.precision_score(labels, alerts),
        "alert_rate": alerts.mean(),
        "net_benefit": hits - (alerts.mean() - hits) * threshold / (1 - threshold),
        "calibration_slope": sm.Logit(labels, sm.add_constant(logit(risks))).fit(disp=False).params[1],
        "calibration_intercept": sm.Logit(labels, np.ones(len(labels)), offset=logit(risks)).fit(disp=False).params[0],
    }

    assert study.outcome.winner == "baseline"
    assert {name: logged[f"test/{name}"] for name in expected} == pytest.approx(expected, abs=1e-5)
    assert alerts.tolist() == (risks >= threshold).tolist()
    assert 0.8 <= answers.filter(split="validation", label=1)["prediction"].mean() < 0.95
    model = study.client.get_logged_model(study.client.get_model_version("icu", "1").source.removeprefix("models:/"))
    assert [own.value for own in model.metrics if own.key == "test/auroc"] == [logged["test/auroc"]]


def test_a_case_that_ended_in_its_window_has_no_risk_unless_that_was_not_yet_known(study, capsys):
    (notes, stays), uri = ward(), study.outcome.model_uri
    ended = stays.filter(pl.col("left") <= pl.col("start") + timedelta(hours=24)).join(notes, on="case_id", how="semi")

    answers = lupiet.predict(uri, notes, cases=stays).predictions
    served = mlflow.pyfunc.load_model(uri).predict(notes.join(stays, on="case_id").drop("label"))

    assert set(answers.filter(reason="ended before 24h closed")["case_id"]) == set(ended["case_id"]) != set()
    assert set(answers.drop_nulls("probability")["case_id"]) == set(study.splits["case_id"])
    assert set(served.dropna(subset="probability")["case_id"]) == set(study.splits["case_id"])

    stay = ended[0]
    before = lupiet.predict(uri, notes, cases=stay, as_of=stay["left"].item() - timedelta(seconds=1)).predictions
    assert before.drop_nulls("probability").select("case_id", "window_open").rows() == [(stay["case_id"].item(), True)]
    assert "may still change for 1;" in capsys.readouterr().err


def test_the_lead_over_a_score_has_its_cases_and_interval_and_promote_says_what_alerts_are_worth(study, capsys):
    scored = served(study, study.outcome.model_uri).filter(split="test").drop_nulls("news2")
    report = page(study, study.outcome.run_id)
    assert f"On the {len(scored)} cases that have “news2”" in report
    assert re.search(r"a difference in points of [+-]\d+ \([+-]\d+ to [+-]\d+\)", report)

    lupiet.promote(study.config, dry_run=True)
    assert "useful than alerting on all cases or on none" in capsys.readouterr().err


def test_a_score_is_an_arm_that_is_ranked_as_given_and_never_registered(study):
    (arm,) = runs(study.client, "arm", method="score", command_run=study.outcome.run_id)
    test = served(study, study.outcome.model_uri).filter(split="test").drop_nulls("news2")

    assert arm.data.metrics["test/auroc"] == pytest.approx(reference.roc_auc_score(test["label"], test["news2"]))
    assert not study.client.list_artifacts(arm.info.run_id)
    assert not [model for model in study.client.search_registered_models() if "news2" in model.name]
    gain = reference.roc_auc_score(test["label"], test["probability"]) - arm.data.metrics["test/auroc"]
    assert f"{gain:+.3f}" in page(study, study.outcome.run_id)
    assert "score-news2" in page(study, study.outcome.run_id, "results.csv")


def test_the_report_opens_with_what_was_registered_and_the_checklist_marks_what_is_left(study):
    report, checklist = (page(study, study.outcome.run_id, name) for name in ("report.html", "tripod_ai.html"))
    opening = (
        "models:/icu/1 predicts “label”",
        "version 1 of icu",
        "its AUROC is",
        "alerts for each 100",
        "“news2”",
        'id="verdict"',
    )
    assert [report.index(text) for text in opening] == sorted(report.index(text) for text in opening)
    assert "Network: MultiResCNN, 2 seeds together" in report
    assert len(re.findall(r'class="label[^"]*">\d+[a-g]?\. ', checklist)) == 52
    assert re.search(r"17\. Ethics</td><td[^>]*>AUTHOR TO WRITE", checklist)
    assert "to catch 80% of events" in checklist


def test_subgroups_have_their_own_figures_and_small_ones_are_nowhere_in_the_store(study):
    subgroups = json.loads(page(study, study.outcome.run_id, "record.json"))["models"]["24h"]["appraisal"]["subgroups"]
    south = served(study, study.outcome.model_uri).filter(split="test", site="South")

    assert [own["value"].lower() for own in subgroups["site"]] == ["north", "south"]
    assert subgroups["site"][1]["figures"]["sensitivity"]["value"] == pytest.approx(
        reference.recall_score(south["label"], south["prediction"])
    )
    assert [re.sub(r"[\d.]+", "N", own["value"]) for own in subgroups["age"]] == [
        "under N",
        *["N to under N"] * 2,
        "N and over",
    ]
    assert "hidden" in page(study, study.outcome.run_id)
    stored = [path for path in study.folder.glob("mlruns/**/*") if path.is_file() and "code" not in path.parts]
    assert not [path for path in stored if re.search(f"{RARE_SITE}|[ :[]{OLDEST}\\b".encode(), path.read_bytes())]
    assert {tuple(pl.read_parquet(path).columns) for path in stored if path.suffix == ".parquet"} == {
        ("row", "group", "split", "label", "prediction", "probability")
    }
    assert planted_in_store(study.folder) == set()


def test_the_registry_says_what_to_send_and_its_made_up_request_gets_a_risk(study):
    version, model = study.client.get_model_version("icu", "1"), mlflow.pyfunc.load_model("models:/icu/1")
    signature, body = model.metadata.signature, json.loads(re.search(r"-d '(.*?)'", version.description, re.S)[1])
    answer = model.predict(body["dataframe_records"])

    assert (
        sorted(signature.inputs.required_input_names())
        == sorted(signature.inputs.input_names())
        == ["age", "case_id", "start", "text", "time"]
    )
    assert (signature.outputs.input_names(), 0 < answer.probability[0] < 1) == (list(answer.columns), True)
    assert all(text in version.description for text in ("24h after `start`", "catch 80% of events", "`age`: a number"))
    dataset = study.client.get_run(study.outcome.run_id).inputs.dataset_inputs[0].dataset
    assert {"left", "news2", "age"} < {column["name"] for column in json.loads(dataset.schema)["mlflow_colspec"]}
    assert all(own.description for own in study.client.search_registered_models())
    logged = study.client.get_logged_model(version.source.removeprefix("models:/"))
    assert (logged.name, json.loads(logged.tags["mlflow.modelVersions"])) == ("icu", [{"name": "icu", "version": "1"}])


def test_a_curve_has_a_point_for_each_epoch_and_ends_at_the_kept_models_score(study):
    (seed, *_) = runs(study.client, "seed", arm="baseline")
    each, kept, loss = (
        [
            (own.step, own.value)
            for own in sorted(study.client.get_metric_history(seed.info.run_id, name), key=lambda own: own.step)
        ]
        for name in ("epoch/auroc", "validation/auroc", "train/loss")
    )
    assert [step for step, _ in each] == [step for step, _ in kept] == [step for step, _ in loss]
    assert [value for _, value in kept] == pytest.approx(np.maximum.accumulate([value for _, value in each]))
    assert seed.data.metrics["validation/auroc"] == kept[-1][1]


def test_evaluate_logs_the_same_report_for_another_cohort(study, tmp_path):
    outcome = lupiet.evaluate("models:/icu/1", write_ward(tmp_path, ward(400, seed=1), "other.yaml"))

    ours, theirs = (re.findall("<h2>(.*?)</h2>", page(study, own.run_id)) for own in (study.outcome, outcome))
    assert theirs[:7] == ours[:7]
    assert {"Against the scores in use", "By subgroup: site"} < set(theirs)
    assert (
        outcome.metrics["test/sensitivity_low"]
        < outcome.metrics["test/sensitivity"]
        < outcome.metrics["test/sensitivity_high"]
    )
    assert "The model was not updated" in page(study, outcome.run_id, "tripod_ai.html")
    before = page(study, outcome.run_id)
    assert page(study, lupiet.report(outcome.run_id).run_id) == before


def test_promote_gates_on_alerts_calibration_and_the_worst_subgroup(study):
    for gate, message in (
        ("{floors: {sensitivity: 0.99}}", "floor on sensitivity"),
        ("{ranges: {calibration_slope: [5, 6]}}", "range of calibration_slope"),
        ("{subgroup_floors: {auroc: 0.99}}", r"worst subgroup's auroc \((age|site) "),
    ):
        with pytest.raises(ModelError, match=message):
            lupiet.promote(study.config, f"promotion={gate}", version=1)
    with pytest.raises(ConfigError, match="set to catch 80% of events, and the config says alert on 10%"):
        lupiet.promote(study.config, "alert={rate: 0.1}", version=1)
    assert lupiet.promote(study.config, "promotion={floors: {net_benefit: 0.01}}", version=1).promoted


def test_another_alert_or_score_retrains_nothing_and_an_aim_out_of_reach_names_the_nearest(study):
    with pytest.raises(ConfigError, match="cannot be right in 99% of alerts") as error:
        lupiet.study(study.config, "alert={ppv: 0.99}")
    assert str(study.client.get_model_version_by_alias("icu", "challenger").version) == "1"

    nearest = re.search(r"alert: (\{.*?\})", str(error.value))[1]
    changed = lupiet.study(study.config, f"alert={nearest} data.compare_with=[] data.subgroups=[]")

    before, after = served(study, study.outcome.model_uri), served(study, changed.model_uri)
    assert (changed.trainings, changed.model_uri) == (0, "models:/icu/2")
    assert after["probability"].equals(before["probability"])
    assert after["prediction"].equals((after["probability"] >= changed.metrics["threshold"]).cast(int))
    assert changed.metrics["validation/ppv"] >= float(nearest[6:-1])


def test_test_cases_shape_neither_the_threshold_nor_anything_else_in_a_model(client, tmp_path):
    notes, stays = ward(400)
    stays = stays.with_columns(group="case_id", split=pl.Series(["train", "train", "validation", "test"] * 100))
    is_test = pl.col("case_id").is_in(stays.filter(split="test")["case_id"].implode())
    changed = (
        notes.with_columns(text=pl.when(is_test).then(pl.col("text") + " failing fast").otherwise("text")),
        stays.with_columns(
            label=pl.when(is_test).then(1 - pl.col("label")).otherwise("label"), age=pl.col("age") + is_test
        ),
    )
    first, second = (
        mlflow.pyfunc.load_model(
            lupiet.study(write_ward(tmp_path, tables, data={"splits": {}}, alert={"rate": 0.2})).model_uri
        )
        .unwrap_python_model()
        .predictor
        for tables in ((notes, stays), changed)
    )
    assert first.spec.threshold == second.spec.threshold
    assert (first.folder / "reference.json").read_text() == (second.folder / "reference.json").read_text()


def test_a_model_of_features_alone_and_one_that_does_harm_are_said_to_be_so(client, tmp_path):
    notes, stays = ward(600)
    stays = stays.with_columns(label=pl.int_range(600) % 2).with_columns(age=pl.col("age") + 200 * pl.col("label"))
    # With enough events in validation, the simpler of two equal arms wins.
    settings = {"data": {"splits": {"validation": 0.5, "test": 0.3}}, "methods": "baseline", "training": {"epochs": 1}}
    outcome = lupiet.study(write_ward(tmp_path, (notes, stays), **settings))
    assert outcome.winner == "features"
    assert "It reads only its features" in client.get_model_version("icu", "1").description

    other = ward(300, seed=1)
    backwards = other[0], other[1].with_columns(age=pl.col("age") + 200 * (1 - pl.col("label")))
    report = artifact(
        client, lupiet.evaluate(outcome.model_uri, write_ward(tmp_path, backwards)).run_id, "report.html"
    ).read_text()
    assert all(text in report for text in ("LESS useful", "ranks these cases backwards"))


def test_a_score_on_each_document_counts_as_it_last_stood_in_each_window(tmp_path):
    notes, stays = cohort(24)
    repeated = pl.when(pl.int_range(pl.len()) % 4 == 1).then(pl.col("text").shift()).otherwise("text")
    notes = notes.with_columns(text=repeated, NEWS=pl.Series(["1", "2,5", None, "9"] * 24))
    data = prepared_tables(tmp_path, notes, stays, ["6h", "24h", "48h"], compare_with="news")

    assert [set(scores_at(data, parse_window(w))["NEWS"]) for w in ("6h", "24h", "48h")] == [{1}, {2.5}, {2.5}]
    assert data.manifest.digest == prepared_tables(tmp_path, notes, stays, ["6h", "24h", "48h"]).manifest.digest


@pytest.mark.parametrize(
    ("classes", "settings", "message"),
    [
        ("abc", {"alert": {"rate": 0.1}}, "alert needs an outcome of two classes"),
        ("abc", {"data": {"compare_with": "score"}}, "compare_with needs an outcome of two classes"),
        ("01", {"alert": {"sensitivity": 80}}, "alert.sensitivity: it should be less than or equal to 1"),
        ("01", {"data": {"compare_with": "ward"}}, "row 2 .*'ward' is not a plain number"),
        ("01", {"data": {"compare_with": "scor"}}, "no column 'scor'.*score"),
        ("01", {"data": {"compare_with": "empty"}}, "has a value for 0 of the"),
        ("01", {"data": {"compare_with": "score", "features": "score"}}, "in both features and compare_with"),
        ("01", {"data": {"subgroups": "group"}}, "'group' is the group"),
        ("01", {"data": {"subgroups": "born"}}, "'born' holds times"),
    ],
)
def test_what_cannot_work_is_refused_before_any_training(client, tmp_path, classes, settings, message):
    notes, stays = cohort(classes=tuple(classes))
    stays = stays.with_columns(score=pl.int_range(pl.len()) % 7, empty=None, born="start")
    with pytest.raises((ConfigError, DataError), match=message):
        lupiet.study(write_study(tmp_path, (notes, stays), **settings))
    assert not runs(client, "seed")
