"""What is in the cache or the store is checked before it is trusted, wherever it now lies."""

import os
import shutil
import tempfile
from pathlib import Path

import datasets
import polars as pl
import pytest

import lupiet_mlflow as lupiet
from lupiet_mlflow.errors import ModelError
from tests.cohorts import cohort, runs, write_study
from tests.processes import LUPIET, run


def test_mapping_the_dataset_changes_no_score(client, tmp_path):
    outcome = lupiet.study(config := write_study(tmp_path, methods="linear"))

    for word in ("nothing", "at", "all"):
        dataset = datasets.load_from_disk(lupiet.prepare(config).dataset)
        dataset.map(lambda case, word=word: {"text": [word] * len(case["text"])})

    assert lupiet.evaluate(outcome.model_uri, config).metrics["test/auroc"] == outcome.metrics["test/auroc"]


def cut(content):
    return content[: len(content) // 2]


def zeroed(content):
    return cut(content).ljust(len(content), b"\0")


@pytest.mark.parametrize(
    ("files", "damage", "retrains"),
    [
        ("jobs/*/weights.safetensors", cut, True),
        ("jobs/*/weights.safetensors", zeroed, True),
        ("jobs/*/history.json", lambda content: content.replace(b'"auroc": 0.', b'"auroc": 0.0'), True),
        ("jobs/*/logits*.npy", zeroed, False),
        ("tokens/*/ids.bin", zeroed, False),
        ("vocabularies/*/*", cut, False),
        ("prepared/*/dataset/*/*.arrow", zeroed, False),
        ("prepared/*/*.parquet", cut, False),
        ("models/*/*.safetensors", zeroed, False),
        ("**/*.sha256", cut, True),
    ],
)
def test_what_is_damaged_in_the_cache_is_made_again(client, tmp_path, files, damage, retrains):
    first = lupiet.study(config := write_study(tmp_path, cohort(96), methods="lupiet"))
    expected = lupiet.evaluate(first.model_uri, config).metrics
    found = list((tmp_path / "cache/v1").glob(files))
    assert found
    for path in found:
        path.write_bytes(damage(path.read_bytes()))

    again = lupiet.study(config, "name=again")

    assert (again.metrics, again.trainings > 0) == (first.metrics, retrains)
    assert [lupiet.evaluate(outcome.model_uri, config).metrics for outcome in (first, again)] == [expected] * 2


@pytest.mark.parametrize("damage", [cut, zeroed, None])
def test_a_model_whose_files_are_damaged_is_refused_until_they_are_restored(client, tmp_path, damage):
    outcome = lupiet.study(config := write_study(tmp_path, cohort(96), methods="linear"))
    shutil.copytree(tmp_path / "mlruns", tmp_path / "backup")
    for path in list((tmp_path / "mlruns").rglob("*.safetensors" if damage else "MLmodel")):
        path.write_bytes(damage(path.read_bytes())) if damage else shutil.rmtree(path.parent)

    with pytest.raises(ModelError, match=r"damaged|not where the store says"):
        lupiet.evaluate(outcome.model_uri, config)

    shutil.copytree(tmp_path / "backup", tmp_path / "mlruns", dirs_exist_ok=True)
    assert lupiet.evaluate(outcome.model_uri, config).metrics["test/auroc"] == outcome.metrics["test/auroc"]


def test_a_project_works_after_its_folder_is_moved_or_copied(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    first, moved, copied = (tmp_path / name for name in ("first", "moved here é", "copied"))
    first.mkdir()
    write_study(first, cohort(96), methods="linear")

    def lupiet_in(folder, *arguments):
        done = run(*LUPIET, *arguments, cwd=folder)
        assert done.returncode == 0, done.stderr

    lupiet_in(first, "study", "study.yaml")
    first.rename(moved)
    lupiet_in(moved, "predict", "models:/icu@challenger", "study-notes.csv", "--cases", "study-stays.csv")
    shutil.copytree(moved, copied)
    files = set(moved.rglob("*"))
    lupiet_in(copied, "study", "study.yaml", "--set", "window=13h")

    assert (first.exists(), set(moved.rglob("*"))) == (False, files)
    assert len(list(copied.rglob("report.html"))) == len(list(moved.rglob("report.html"))) + 1


def test_nothing_is_left_in_the_shared_temporary_folder_or_taken_from_the_working_one(client, tmp_path, monkeypatch):
    (shared := tmp_path / "shared").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(shared))
    locks, open_file = [], os.open
    monkeypatch.setattr(os, "open", lambda path, *a, **k: locks.append(str(path)) or open_file(path, *a, **k))
    Path("uv.lock").write_text("a private index")
    Path("pyproject.toml").write_text("[project]")

    lupiet.train(write_study(tmp_path), method="linear")

    assert {Path(path).is_relative_to(tmp_path / "cache") for path in locks if path.endswith(".lock")} == {True}
    assert not list((tmp_path / "mlruns").rglob("uv.lock"))
    assert "MLFLOW_UV_AUTO_DETECT" not in os.environ
    assert {run.data.tags["lupiet.device"] for run in runs(client)} == {"cpu"}


def short_cases(cases):
    notes, stays = cohort(cases)
    return notes.with_columns(pl.col("text").str.head(24)), stays


def test_short_cases_are_recognised_in_a_grown_export_and_otherwise_the_user_is_asked(client, tmp_path, monkeypatch):
    uri = lupiet.study(write_study(tmp_path, short_cases(96), methods="linear")).model_uri
    grown = write_study(tmp_path, short_cases(192), "grown.yaml")

    found = lupiet.evaluate(uri, grown).metrics
    assert (found["cases/known"], found["cases/scored"]) == (72, 120)

    monkeypatch.setenv("LUPIET_CACHE", str(tmp_path / "another machine"))
    for command in (lambda: lupiet.evaluate(uri, grown), lambda: lupiet.promote(grown)):
        with pytest.raises(ModelError, match=r"nothing shows whether.*new_patients: true"):
            command()
    assert lupiet.evaluate(uri, grown, "data.new_patients=true").metrics["cases/scored"] == 192
    assert lupiet.evaluate(uri, tmp_path / "study.yaml").metrics["cases/scored"] == 24


def test_a_long_case_is_recognised_in_an_export_of_only_its_first_short_notes(client, tmp_path):
    notes, stays = cohort(96)
    uri = lupiet.study(write_study(tmp_path, (notes, stays), methods="linear")).model_uri
    first_day = notes.filter(pl.int_range(pl.len()) % 4 < 2)

    found = lupiet.evaluate(uri, write_study(tmp_path, (first_day, stays.drop("split")), "cut.yaml")).metrics

    assert (found["cases/known"], found["cases/scored"]) == (72, 24)
