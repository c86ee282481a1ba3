"""Features beside the text, from a config to a served model."""

from types import SimpleNamespace

import mlflow
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import lupiet_mlflow as lupiet
from lupiet_mlflow.errors import ConfigError, DataError
from lupiet_mlflow.text.feature_reader import Feature
from tests.cohorts import artifact, cohort, prepared, prepared_tables, runs, write_study

OLDEST, RARE_WARD = 117.4321, "isolation-7"


def tables():
    """The early text says nothing. Age says much, and one patient is far the oldest, on a ward of their own."""
    notes, stays = cohort(240, early=0)
    ages = 50 + 20 * stays["label"].cast(int).to_numpy() + np.random.default_rng(0).normal(0, 8, 240).round(1)
    place = pl.int_range(pl.len())
    return notes, stays.with_columns(
        age=pl.when(place == 25).then(OLDEST).when(place % 11 != 0).then(ages),
        ward=pl.when(place == 25).then(pl.lit(RARE_WARD)).otherwise("ward"),
    )


@pytest.fixture(scope="module")
def done(workplace, tmp_path_factory):
    folder, methods = tmp_path_factory.mktemp("features"), ["linear", "baseline", "lupiet", "transfer", "lupiet_plus"]
    plus = {"folds": 2, "students": ["linear", "hybrid"]}
    config = write_study(folder, tables(), methods=methods, lupiet_plus=plus, data={"features": ["Age", "ward"]})
    with workplace(folder):
        return folder, config, lupiet.study(config)


@pytest.fixture
def study(done, workplace):
    folder, config, outcome = done
    with workplace(folder) as client:
        arms = {run.info.run_name: run.data for run in runs(client, "arm")}
        yield SimpleNamespace(folder=folder, config=config, outcome=outcome, client=client, arms=arms)


def test_every_arm_reads_the_features_and_one_reads_nothing_else(study):
    assert study.arms["features"].params["model.terms"] == "none"
    assert {name for name, arm in study.arms.items() if arm.metrics["test/auroc"] < 0.85} == set()


@pytest.mark.parametrize("arm", ["features", "baseline", "lupiet_plus", "lupiet_plus-linear"])
def test_a_served_model_scores_as_in_the_study_with_features_from_either_table(study, arm, tmp_path):
    notes, stays = tables()
    test, uri = stays.filter(split="test"), f"models:/icu.{arm}/1"
    test.write_csv(tmp_path / "cases.csv")
    notes.write_csv(tmp_path / "notes.csv")

    lupiet.predict(uri, tmp_path / "notes.csv", tmp_path / "out.parquet", cases=tmp_path / "cases.csv", explain=True)
    served = mlflow.pyfunc.load_model(uri).predict(test.join(notes, on="case_id", maintain_order="left").to_pandas())

    written = pl.read_parquet(tmp_path / "out.parquet").head(len(test))
    np.testing.assert_allclose(served["probability"].astype(float), written["probability"], atol=1e-6)
    expected = study.arms[arm].metrics["test/auroc"]
    assert roc_auc_score(test["label"].cast(int), written["probability"]) == pytest.approx(expected)


def test_a_request_may_have_missing_and_unseen_values_but_no_missing_column_or_stray_text(study):
    model, (notes, stays) = mlflow.pyfunc.load_model(study.outcome.model_uri), tables()
    rows = stays.head(3).join(notes, on="case_id").to_pandas()

    assert model.predict(rows.assign(age=None, ward="new"))["probability"].notna().all()
    with pytest.raises(Exception, match="has no column 'age'"):
        model.predict(rows.drop(columns="age"))
    with pytest.raises(Exception, match="column 'age' is not a plain number") as refusal:
        model.predict(rows.assign(age="over 89"))
    assert "over 89" not in str(refusal.value)


def test_the_report_has_each_features_own_auroc_and_doubts_a_high_one(study):
    page = artifact(study.client, study.outcome.run_id, "report.html").read_text()
    assert "Each feature by itself" in page
    assert "The feature “age” has an AUROC of 0.9" in page
    assert "The feature “ward”" not in page


def test_no_value_of_one_patient_reaches_the_store(study):
    stored = [*study.folder.glob("mlflow.db*"), *(p for p in (study.folder / "mlruns").rglob("*") if p.is_file())]
    assert any(path.name == "features.json" for path in stored)
    assert not [path for path in stored if b"117.4" in path.read_bytes() or RARE_WARD.encode() in path.read_bytes()]


def test_evaluate_needs_the_models_features(study):
    scored = lupiet.evaluate(study.outcome.model_uri, study.config)
    assert scored.metrics["test/auroc"] == pytest.approx(study.outcome.metrics["test/auroc_ensemble"])
    with pytest.raises(ConfigError, match="reads the feature 'age'"):
        lupiet.evaluate(study.outcome.model_uri, study.config, "data.features=[ward]")


@pytest.mark.parametrize(
    ("feature", "values", "message"),
    [
        ("label", None, "is the label, which would give the outcome away"),
        ("start", None, "is the start"),
        ("group", None, "is the group"),
        ("patient_id", pl.col("group"), "names patients"),
        ("seen", pl.col("start").dt.date(), "holds times"),
        ("seen", pl.col("start").dt.strftime("%d/%m/%Y %H:%M"), "holds times"),
        ("seen", pl.col("start").dt.strftime("%d%b%Y:%H:%M:%S"), "holds times"),
        ("age", pl.col("age").cast(pl.String).fill_null("> 89"), "row 2 .*is not a plain number.*categories"),
        ("seen", pl.col("start").dt.strftime("%Y%m%d").cast(int), "holds times"),
        ("seen", pl.col("start").dt.epoch("s"), "holds times"),
        ("DischargeDate", pl.lit(47_500), "is a time"),
        ("age", pl.lit("1,250"), "is not a plain number"),
        ("age", pl.format("{} years", "age"), "is not a plain number"),
        ("aeg", None, "no column 'aeg'"),
    ],
)
def test_a_column_that_cannot_be_a_feature_is_refused_by_name(tmp_path, feature, values, message):
    notes, stays = tables()
    with pytest.raises(DataError, match=message):
        prepared_tables(
            tmp_path, notes, stays if values is None else stays.with_columns(values.alias(feature)), features=feature
        )


def test_a_feature_that_only_a_later_row_gives_is_refused(tmp_path):
    notes, stays = tables()
    rows = notes.join(stays, on="case_id").with_columns(icu=pl.when(pl.int_range(pl.len()) % 4 == 3).then("label"))
    rows.write_csv(tmp_path / "notes.csv")
    assert "feature:age" in prepared(documents=tmp_path / "notes.csv", features="age").cases.columns
    with pytest.raises(DataError, match=r"column 'icu' is empty, and filled in on another row"):
        prepared(documents=tmp_path / "notes.csv", features="icu")


@pytest.mark.parametrize(
    ("values", "knots"),
    [
        ([0.0] * 99 + [117.4], (0,)),
        ([0.0] * 95 + [1.0] * 5, (0, 1)),
        ([0.0] * 95 + [1.0, 2.0, 3.0, 4.0, 90.0], (0, 20)),
    ],
)
def test_each_knot_rests_on_five_patients(values, knots):
    assert Feature.fit(pl.DataFrame({"person": range(100), "dose": values}), "dose", "dose").knots == knots


def test_features_as_other_programs_write_them_give_the_same_data(tmp_path):
    notes, stays = tables()
    stays = stays.with_columns(smokes=(pl.col("age") > 60).cast(int), bed=pl.int_range(pl.len()) % 7, excess=-0.125)
    other = stays.with_columns(
        pl.col("age").cast(pl.String).str.replace(".", ",", literal=True).fill_null("NA"),
        pl.col("ward").str.to_uppercase() + " ",
        pl.col("smokes").cast(bool),
        pl.col("bed").cast(float),
        excess=pl.lit("−0,125"),
    )
    names = ["age", "ward", "smokes", "bed", "excess"]
    clean = prepared_tables(tmp_path, notes, stays, features=names, categories="bed").manifest
    assert (
        prepared_tables(tmp_path, notes, other, features=names[::-1], categories="bed").manifest.digest == clean.digest
    )
    assert clean.layout.numbers == ("feature:age", "feature:excess", "feature:smokes")
    assert prepared_tables(tmp_path, notes, stays.with_columns(age=1), features=names).manifest.digest != clean.digest


def test_a_number_is_a_curve_through_group_means_and_an_unknown_value_is_the_mean():
    cases = pl.DataFrame({"person": range(10), "age": np.arange(10.0), "sex": ["f"] * 5 + ["m"] * 4 + ["x"]})
    age, sex = (Feature.fit(cases, role, role) for role in ("age", "sex"))

    assert (age.knots, sex.categories) == ((2, 7), ("f",))
    expected = [[0.5, -0.5, -1, 0], [0, 0, 0, 0], [-0.5, 0.5, 1, 0], [0, 0, 0, 1]]
    np.testing.assert_allclose(age.columns(pl.Series([-50.0, 4.5, 7.0, None])), expected, atol=1e-9)
    assert sex.columns(pl.Series(["f", "new", None])).tolist() == [[0.5, 0], [0, 0], [0, 1]]
    with pytest.raises(DataError, match="no value that 5 training patients share"):
        Feature.fit(cases.with_columns(sex=pl.col("person").cast(pl.String)), "sex", "sex")
