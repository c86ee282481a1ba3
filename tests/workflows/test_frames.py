"""Working from Python: frames in and out, and a caller that is left as it was."""

import json
import logging
import pickle
import random
import subprocess
import sys
from types import SimpleNamespace

import datasets
import mlflow
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from sklearn.metrics import roc_auc_score

import lupiet_mlflow as lupiet
from lupiet_mlflow.errors import ConfigError, DataError
from tests.charts import charts
from tests.cohorts import NAME, TINY, cohort, planted_in_store, prepared, prepared_tables, write_study


def numbered():
    """With whole numbers for the cases' ids, and for the labels."""
    notes, stays = cohort()
    number = pl.col("case_id").str.extract(r"(\d+)$").cast(int)
    return notes.with_columns(number), stays.with_columns(number, pl.col("label").cast(int))


def config(notes, stays, **settings):
    tables = {"documents": notes, "cases": stays}
    return {"name": "icu", "data": tables, "window": "24h", "methods": ["linear", "baseline"]} | TINY | settings


def state():
    loggers = [logging.getLogger(name).level for name in ("mlflow", "optuna")]
    generators = random.getstate(), pickle.dumps(np.random.get_state()), torch.get_rng_state().tolist()  # noqa: NPY002
    return generators, loggers, torch.get_num_threads(), datasets.is_progress_bar_enabled(), mlflow.active_run()


@pytest.fixture(scope="module")
def done(workplace, tmp_path_factory):
    folder, (notes, stays) = tmp_path_factory.mktemp("frames"), numbered()
    with workplace(folder) as client, mlflow.start_run() as own:
        datasets.enable_progress_bars()
        logging.getLogger("mlflow").setLevel(logging.INFO)
        before = state()
        outcome = lupiet.study(config(notes.to_pandas(), stays.to_pandas(), threads=2))
        after, callers_run = state(), client.get_run(own.info.run_id)
    return SimpleNamespace(folder=folder, outcome=outcome, before=before, after=after, callers_run=callers_run)


def test_the_callers_run_seeds_threads_and_logging_are_as_they_were(done):
    assert done.before == done.after
    assert (done.callers_run.info.status, done.callers_run.data.metrics) == ("RUNNING", {})


def test_held_out_answers_join_to_the_users_table_and_are_those_of_the_served_model(done, workplace):
    outcome, (notes, stays) = done.outcome, numbered()
    with workplace(done.folder):
        served = lupiet.predict(outcome.model_uri, notes.to_pandas(), cases=stays)

    test = outcome.predictions.filter(split="test").join(stays, on="case_id").join(served.predictions, on="case_id")
    assert outcome.predictions.columns == ["case_id", "split", "label", "prediction", "probability"]
    assert (len(test), test["label"].to_list()) == (len(stays.filter(split="test")), test["label_right"].to_list())
    assert test["probability"].to_list() == pytest.approx(test["probability_right"].to_list(), abs=1e-5)
    assert roc_auc_score(test["label"], test["probability"]) == pytest.approx(outcome.metrics["test/auroc"])
    assert outcome.results.filter("challenger")["arm"].to_list() == [outcome.winner]
    assert (served.output, list(done.folder.glob("*.csv")), planted_in_store(done.folder)) == (None, [], set())


def test_an_outcome_is_a_dict_that_shows_its_verdict_and_no_id(done):
    outcome = done.outcome
    assert json.loads(json.dumps(outcome)) == outcome
    assert pickle.loads(pickle.dumps(outcome)).predictions.equals(outcome.predictions)
    assert all(text in outcome._repr_html_() for text in (outcome.model_uri, "<table", outcome.verdict[:20]))


def test_the_other_commands_take_frames_too(done, workplace):
    uri, (notes, stays) = done.outcome.model_uri, numbered()
    with workplace(done.folder):
        scored = lupiet.evaluate(uri, config(notes, stays))
        watched = lupiet.monitor(uri, notes, stays.to_pandas())
        begun = lupiet.init([stays, notes.to_pandas()])
        cases = lupiet.prepare(begun.config, {"data.documents": notes, "data.cases": stays}).results
        with pytest.raises(ConfigError, match="as in cases=stays"):
            lupiet.predict(uri, notes, stays)
        with pytest.raises(DataError, match=r"^documents names no file or folder"):
            lupiet.predict(uri, f"{NAME} has a fever.")
        padded = [table.with_columns(pl.col("case_id").cast(str).str.pad_end(9)) for table in (notes, stays)]
        answers = lupiet.predict(uri, padded[0], cases=padded[1]).predictions

    assert answers["case_id"].equals(padded[1]["case_id"])
    expected = done.outcome.predictions.filter(split="test")
    assert scored.predictions["case_id"].to_list() == expected["case_id"].to_list()
    assert (watched.drifted, len(watched.results)) == (False, len(watched.checks))
    assert sorted(cases["case_id"]) == sorted(stays["case_id"])


FORMS = {
    "polars": lambda table: table,
    "lazy": pl.DataFrame.lazy,
    "pandas": pl.DataFrame.to_pandas,
    "arrow": pl.DataFrame.to_arrow,
    "objects": lambda table: table.to_pandas().astype(object),
    "nullable": lambda table: table.to_pandas().convert_dtypes(),
    "backed by arrow": lambda table: table.to_pandas(use_pyarrow_extension_array=True),
    "categories": lambda table: table.to_pandas().astype("category"),
    "indexed": lambda table: table.to_pandas().set_index("case_id").sample(frac=1, random_state=0),
    "with odd columns": lambda table: table.to_pandas().assign(
        mixed=[1, "a"] * (len(table) // 2),
        lists=[[1], {}] * (len(table) // 2),
        month=pd.Period("2030-01"),
        huge=2**70,
        wide=np.longdouble(1),
    ),
    "polars objects": lambda table: table.with_columns(
        pl.Series("case_id", table["case_id"].to_list(), pl.Object), huge=pl.lit(1, pl.Int128)
    ),
    "dataset": lambda table: datasets.Dataset.from_polars(table).shuffle(0),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_kind_of_frame_has_the_digest_of_its_file(tmp_path, form):
    notes, stays = numbered()
    stays = stays.with_columns(pl.when(pl.col("case_id") % 7 > 0).then("label"))

    found = prepared(documents=FORMS[form](notes), cases=FORMS[form](stays))

    assert found.manifest.digest == prepared_tables(tmp_path, notes, stays).manifest.digest


def test_a_dataset_dict_brings_its_splits_and_class_names(tmp_path):
    notes, stays = cohort(classes=("alive", "died"))
    rows = notes.join(stays, on="case_id")
    parts = {name: datasets.Dataset.from_polars(own.drop("split")) for (name,), own in rows.group_by("split")}

    found = prepared(documents=datasets.DatasetDict(parts).class_encode_column("label"))

    assert found.manifest.digest == prepared_tables(tmp_path, notes, stays).manifest.digest


def test_a_frame_that_was_changed_in_place_is_read_again():
    notes, stays = (table.to_pandas() for table in numbered())
    before = prepared(documents=notes, cases=stays)
    assert prepared(documents=notes, cases=stays).folder == before.folder

    notes.loc[5, "text"] = notes.loc[5, "text"][::-1]

    assert prepared(documents=notes, cases=stays).manifest.digest != before.manifest.digest


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda notes: notes["text"], r"data.documents: this must be a path or.*It is a Series"),
        (lambda notes: notes.lazy().cast({"text": int}), "cannot be collected"),
        (lambda notes: notes.clear(), "the documents DataFrame has no rows"),
        (lambda notes: notes.drop("text"), "the documents DataFrame has no column 'text'"),
        (lambda notes: pd.concat([notes.to_pandas(), notes.to_pandas()["text"]], axis=1), "two columns named 'text'"),
        (lambda notes: notes.with_columns(time=pl.lit("soon")), "the documents DataFrame, row 1 .*column 'time'"),
    ],
)
def test_a_bad_frame_is_refused_by_name_and_none_of_it_is_stored(client, tmp_path, change, message):
    notes, stays = cohort()
    with pytest.raises((ConfigError, DataError), match=message):
        lupiet.prepare(config(change(notes), stays))
    assert planted_in_store(tmp_path) == set()


def test_an_encoder_and_a_phenotype_from_frames(client):
    (coded, codes), (labelled, _) = charts(120, seed=1), charts(60, seed=1)
    small = {"model": {"filters": 16, "embedding_dim": 8}, "training": {"epochs": 2}}
    data = {"documents": coded.to_pandas(), "codes": codes}
    encoder = lupiet.pretrain({"name": "coder", "data": data, "exclude": labelled.select("case_id")} | small)
    data, quick = {"documents": labelled, "labels": "asthma"}, {"repeats": 1, "tuning_folds": 2}
    found = lupiet.phenotype({"name": "asthma", "data": data, "encoder": encoder.model_uri} | quick)

    assert not set(encoder.predictions["case_id"]) & set(labelled["case_id"])
    assert set(found.predictions["case_id"]) == set(labelled.drop_nulls("asthma")["case_id"])
    assert lupiet.cache_forget(encoder.predictions[:1, :1]).models == ["models:/asthma/1", "models:/coder/1"]


@pytest.mark.slow
def test_a_script_with_no_main_guard_runs_once_with_several_workers(client, tmp_path):
    write_study(tmp_path, workers=2, seeds=2)
    script = "import lupiet_mlflow as lupiet\nprint('begun')\nprint(lupiet.study('study.yaml').trainings)\n"
    (tmp_path / "script.py").write_text(script)

    ended = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)

    assert ended.stdout.split() == ["begun", "2"]
