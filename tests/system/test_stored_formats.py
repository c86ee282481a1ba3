"""What format 1 stored must open in every later version. The fixtures are never made again."""

import json
import shutil

import polars as pl
import pytest

from lupiet_mlflow.data.prepared import PreparedData
from lupiet_mlflow.data.tables import open_table
from lupiet_mlflow.errors import ModelError
from lupiet_mlflow.inference.loading import load_predictor
from lupiet_mlflow.reporting.record import SearchRecord, StudyRecord
from lupiet_mlflow.reporting.results import results_frame
from lupiet_mlflow.reporting.surface import surface
from tests.cohorts import ROOT, texts_by_case

STORED = ROOT / "tests/fixtures/format1"


@pytest.mark.parametrize("model", ["multirescnn", "linear", "hybrid", "phenotype", "phenotype/encoder"])
def test_a_model_gives_the_answers_that_it_gave(model):
    found = pl.concat(load_predictor(STORED / model).predict(open_table(STORED / "request.csv", ["text"])))
    expected = pl.read_csv(STORED / f"{model.replace('/', '-')}.csv").select(pl.selectors.float())
    assert found.select(expected.columns).to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-5)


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
    assert "lupiet-3d" in surface(search)


def test_a_model_from_a_later_format_is_refused(tmp_path):
    spec = shutil.copytree(STORED / "linear", tmp_path / "later") / "predictor.json"
    spec.write_text(json.dumps(json.loads(spec.read_text()) | {"format": 99}))
    with pytest.raises(ModelError, match="Upgrade"):
        load_predictor(spec.parent)
