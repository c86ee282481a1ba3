"""Every export of one cohort gives the clean table's data, and its risks."""

import mlflow
import polars as pl
import pytest
import yaml

import lupiet_mlflow as lupiet
from lupiet_mlflow.errors import ConfigError
from tests.cohorts import cohort, prepared, prepared_tables, request, write_study
from tests.exports import EXPORTS, LINES, in_lines

NOTES, STAYS = cohort(48)
NOTES = NOTES.with_columns(pl.col("text") + '\nCafé-au-lait, 3" wide. BP <90 & HR >120, 38.4 °C')


@pytest.mark.parametrize("form", EXPORTS)
def test_an_export_has_the_clean_digest(tmp_path, form):
    clean = prepared_tables(tmp_path, NOTES, STAYS).manifest.digest
    assert prepared(cases=tmp_path / "stays.csv", **EXPORTS[form](NOTES, tmp_path)).manifest.digest == clean


def test_an_export_gets_the_clean_risks(client, tmp_path):
    uri = lupiet.train(write_study(tmp_path, (NOTES, STAYS)), method="linear").model_uri

    def risks(documents, encoding=None, columns=None):
        lupiet.predict(uri, documents, "risks.csv", "study-stays.csv", encoding=encoding)
        return pl.read_csv("risks.csv")["probability"].to_list()

    clean = risks("study-notes.csv")
    assert len(set(clean)) == len(STAYS)
    for form, write in EXPORTS.items():
        (folder := tmp_path / form).mkdir()
        assert risks(**write(NOTES, folder)) == clean, form
    with pytest.raises(ConfigError, match="not be among the inputs"):
        lupiet.predict(uri, "partitioned/export", "partitioned/export/risks.csv")


def test_a_served_model_takes_lines_or_whole_notes(client, tmp_path):
    config = write_study(tmp_path, (in_lines(NOTES), STAYS), data={"columns": LINES})
    model = mlflow.pyfunc.load_model(lupiet.train(config, method="linear").model_uri)

    whole, lines = (model.predict(request(notes, STAYS)).sort_values("case_id") for notes in (NOTES, in_lines(NOTES)))

    assert lines["probability"].to_list() == pytest.approx(whole["probability"].to_list())
    with pytest.raises(mlflow.MlflowException, match="no column 'NOTE_ID' to join its lines by"):
        model.predict(request(in_lines(NOTES), STAYS).drop(columns="NOTE_ID"))


def test_init_maps_the_lines_and_keeps_the_encoding(tmp_path):
    clean = prepared_tables(tmp_path, NOTES, STAYS).manifest.digest
    (tmp_path / "lines.csv").write_text(in_lines(NOTES).write_csv(), encoding="utf-16")

    done = lupiet.init([tmp_path / "lines.csv", tmp_path / "stays.csv"], tmp_path / "study.yaml", "{documents: utf-16}")

    assert done["columns"].items() >= LINES.items()
    data = yaml.safe_load((tmp_path / "study.yaml").read_text())["data"]
    assert prepared(**data | {key: tmp_path / data[key] for key in ("documents", "cases")}).manifest.digest == clean
