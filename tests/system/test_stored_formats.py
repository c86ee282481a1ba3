"""What earlier formats stored must open in every later version. The fixtures are never made again."""

import json
import shutil
from datetime import date
from importlib import import_module

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lupiet_mlflow.cohort.prepared import PreparedData
from lupiet_mlflow.errors import ModelError
from lupiet_mlflow.evaluation.predictions import Predictions
from lupiet_mlflow.files.formats import open_table
from lupiet_mlflow.files.tables import frame_table
from lupiet_mlflow.inference.fingerprints import doubtful_people, known_people
from lupiet_mlflow.inference.loading import load_predictor
from lupiet_mlflow.monitoring.reference import Reference
from lupiet_mlflow.reporting.files import write_report
from lupiet_mlflow.reporting.record import SearchRecord, StudyRecord
from lupiet_mlflow.reporting.results import results_frame
from lupiet_mlflow.reporting.surface import surface
from tests.cohorts import ROOT, prepared_tables, texts_by_case

STORED = ROOT / "tests/fixtures/format1"


def study_in(stored):
    study = StudyRecord.model_validate_json((stored / "record.json").read_bytes())
    frames = {arm.name: pl.read_parquet(stored / f"{arm.name}.parquet") for arm in study.arms}
    return study, {name: [Predictions.from_frame(own, study.classes, study.alert)] for name, own in frames.items()}


@pytest.mark.parametrize("model", ["multirescnn", "linear", "hybrid", "phenotype", "phenotype/encoder"])
def test_a_model_gives_the_answers_that_it_gave(model):
    found = pl.concat(load_predictor(STORED / model).predict(open_table(STORED / "request.csv", ["text"])))
    expected = pl.read_csv(STORED / f"{model.replace('/', '-')}.csv").select(pl.selectors.float())
    assert found.select(expected.columns).to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-5)


def test_a_model_and_a_record_of_format_2_open_whole():
    stored = STORED.with_name("format2")
    found = next(load_predictor(stored / "hybrid").predict(open_table(STORED / "request.csv", ["text"])))
    assert (found["probability"] - pl.read_csv(stored / "hybrid.csv")["probability"]).abs().max() < 1e-5
    study = StudyRecord.model_validate_json((stored / "record.json").read_bytes())
    assert (study.format, results_frame(study)["arm"].to_list()) == (2, ["lupiet_plus", "lupiet_plus_control"])


def test_a_model_and_a_report_of_format_3_keep_their_threshold_and_subgroups(tmp_path):
    stored, request = STORED.with_name("format3"), pl.read_csv(STORED / "request.csv").with_columns(ward=pl.lit("a"))
    model, expected = load_predictor(stored / "linear"), pl.read_csv(stored / "linear.csv")
    found = next(model.predict(frame_table("request", request)))
    assert (found["probability"] - expected["probability"]).abs().max() < 1e-5
    assert found["prediction"].equals(expected["prediction"])

    study, seeds = study_in(stored)
    assert seeds["linear"][0].threshold == pytest.approx(model.spec.threshold)
    assert "By subgroup" in write_report(tmp_path, study, seeds).html()
    with pytest.raises(ModelError, match="an earlier release made it"):
        Reference.load(model.folder, "models:/icu/1")


def test_a_model_and_a_report_of_format_4_keep_their_moments_and_reference(tmp_path):
    stored = STORED.with_name("format4")
    model = load_predictor(stored / "moments")
    found = next(model.predict(open_table(stored / "request.csv", ["text"]), trajectory=True))
    assert_frame_equal(found.drop("reason"), pl.read_csv(stored / "moments.csv").drop("reason"), abs_tol=1e-5)
    assert "feature age" in [trait.name for trait in Reference.load(model.folder, "models:/icu/1").traits]

    page = write_report(tmp_path, *study_in(stored)).html()
    assert all(part in page for part in ("By subgroup", "case-days"))


def test_prepared_data_opens_whole():
    data = PreparedData(STORED / "prepared")
    stored = {row["case_id"]: row["text"] for part in data.dataset().values() for row in part}
    assert (data.manifest.format, len(stored)) == (1, 48)
    assert stored == texts_by_case(data)


def test_a_search_and_a_study_open_whole():
    search = SearchRecord.model_validate_json((STORED / "search.json").read_bytes())
    study = StudyRecord.model_validate_json((STORED / "record.json").read_bytes())
    assert study.searches == (search,)
    assert results_frame(study)["arm"].to_list() == ["linear", "lupiet-3d", "teacher-3d"]
    assert "lupiet-3d" in surface(search).title


def test_a_model_keeps_its_reading_of_words_and_takes_the_corrected_one_of_dates():
    notes, model = pl.read_csv(STORED / "request.csv")[:2], load_predictor(STORED / "multirescnn")

    def risk(notes):
        return next(model.predict(frame_table("notes", notes)))["probability"].item()

    assert risk(notes.with_columns(pl.col("text").str.replace_all(" ", "+ <"))) == risk(notes)
    assert risk(notes.with_columns(time=pl.Series([notes["time"][0], "2030-01-14 00:00"]))) == risk(notes[:1])
    assert risk(notes) != risk(notes[:1])


def test_a_model_recognises_its_training_patients_in_the_same_text_or_doubts_them_all(tmp_path):
    model, stored = load_predictor(STORED / "linear"), PreparedData(STORED / "prepared")
    texts = pl.DataFrame(list(texts_by_case(stored).items()), ["case_id", "text"], orient="row").explode("text")
    stays = stored.cases.select("case_id", "group", "label", "split", "start")
    notes = texts.join(stays.select("case_id", "start"), on="case_id").select(
        "case_id", "text", time=pl.col("start") + stored.documents["elapsed"]
    )

    same = prepared_tables(tmp_path, notes, stays)
    assert same.manifest.digest == stored.manifest.digest
    assert same.folder != stored.folder
    assert known_people(model, same).tolist() == (same.cases["split"] != "test").to_list()
    assert not doubtful_people(model, same).any()

    undated = notes.with_columns(time=pl.when(pl.int_range(pl.len()) % 4 == 1).then(date(1900, 1, 1)).otherwise("time"))
    assert doubtful_people(model, prepared_tables(tmp_path, undated, stays)).all()
    in_html = pl.when(pl.col("case_id") == stays["case_id"][0]).then("<p>" + pl.col("text")).otherwise("text")
    rewritten = prepared_tables(tmp_path, notes.with_columns(text=in_html), stays)
    assert doubtful_people(model, rewritten).tolist() == (rewritten.cases["group"] == stays["group"][0]).to_list()


def test_a_model_from_a_later_format_is_refused(tmp_path):
    spec = shutil.copytree(STORED / "linear", tmp_path / "later") / "predictor.json"
    spec.write_text(json.dumps(json.loads(spec.read_text()) | {"format": 99}))
    with pytest.raises(ModelError, match="Upgrade"):
        load_predictor(spec.parent)


def test_what_a_stored_models_own_pyfunc_imports_is_still_there():
    for module, name in {
        "data.tables": "frame_table",
        "errors": "DataError",
        "inference.loading": "load_predictor",
        "tracking.serving": "ServedModel",
    }.items():
        assert callable(getattr(import_module(f"lupiet_mlflow.{module}"), name))
