"""The other shapes of a study: windows, shares, folds, classes, models and sources."""

import shutil
from unittest import mock

import mlflow
import polars as pl
import pytest
from sklearn.metrics import f1_score, roc_auc_score

import lupiet_mlflow as lupiet
from lupiet_mlflow.errors import DataError
from lupiet_mlflow.workflows.study import inputs
from tests.cohorts import FILLER, TINY, artifact, cohort, request, runs, write_study
from tests.raw_files import mimic_with_notes, write_erisk, write_meds_labels


def served(uri, notes, stays):
    test = stays.filter(split="test")
    return mlflow.pyfunc.load_model(uri).predict(request(notes, test)).merge(test.to_pandas())


def test_early_windows_share_teachers_and_each_has_a_challenger(client, tmp_path):
    outcome = lupiet.study(write_study(tmp_path, window=["24h", "6h"], methods=["lupiet"]))

    assert outcome.trainings == 3
    assert outcome.model_uris == {"24h": "models:/icu/1", "6h": "models:/icu-6h/1"}
    assert client.get_model_version_by_alias("icu-6h", "challenger").tags["lupiet.arm"] == "lupiet-3d-at-6h"


def test_a_learning_curve_holds_the_teacher_to_the_same_share(client, tmp_path):
    outcome = lupiet.study(write_study(tmp_path, train_fractions=[0.25], methods=["lupiet"]))

    arms = {run.info.run_name: run for run in runs(client, "arm")}
    sizes = {name: int(run.data.params["train_cases"]) for name, run in arms.items()}
    assert sizes == {"lupiet-3d": 72, "teacher-3d": 72, "lupiet-3d-25pct": 18, "teacher-3d-25pct": 18}
    assert arms["lupiet-3d-25pct"].data.tags["lupiet.teacher_runs"] == arms["teacher-3d-25pct"].info.run_id
    assert outcome.winner == "lupiet-3d"
    assert "Learning curves" in artifact(client, outcome.run_id, "report.html").read_text()


def test_cross_validation_reports_the_mean_of_its_folds_and_registers_none_of_them(client, tmp_path):
    outcome = lupiet.study(write_study(tmp_path, cross_validation={"folds": 3, "repeats": 2}))

    folds = [run.data.metrics["test/auroc"] for run in runs(client, "arm") if "lupiet.fold" in run.data.tags]
    assert len(folds) == 6
    assert outcome.metrics["cross_validation/auroc"] == pytest.approx(sum(folds) / 6)
    assert len(client.search_model_versions()) == 2


def test_the_positive_class_is_the_same_in_every_fold(client, tmp_path):
    notes, stays = cohort(classes=("home", "ward"))
    stays = stays.with_columns(label=pl.Series(["home", "ward"] * (len(stays) // 2)).shuffle(seed=0))

    with mock.patch.object(inputs, "number_labels", wraps=inputs.number_labels) as numbering:
        lupiet.study(write_study(tmp_path, (notes, stays), methods="linear", cross_validation={"folds": 5}))

    assert len({inputs.number_labels(*call.args)[1] for call in numbering.call_args_list}) == 1
    assert len({inputs.number_labels(*call.args[:2], None)[1] for call in numbering.call_args_list}) == 2


def test_named_classes_with_one_unseen_in_training(client, tmp_path):
    notes, stays = cohort(classes=("<b>well</b>", "=cmd()", "50%_&"))
    stays = stays.with_columns(label=pl.when(pl.int_range(pl.len()) == 0).then(pl.lit("rare")).otherwise("label"))

    outcome = lupiet.study(write_study(tmp_path, (notes, stays), methods=["lupiet", "lupiet_plus"]))

    answers = served(outcome.model_uri, notes, stays)
    assert answers.filter(like="probability_").shape[1] == 3
    assert f1_score(answers.label, answers.prediction, average="macro") == pytest.approx(
        outcome.metrics["test/macro_f1_ensemble"]
    )
    assert lupiet.report(outcome.run_id).verdict == outcome.verdict
    page = artifact(client, outcome.run_id, "report.html").read_text()
    assert "&lt;b&gt;well" in page
    assert "<b>well" not in page


@pytest.mark.parametrize("kind", ["document_lstm", "transformer"])
def test_a_transformers_challenger_is_whole_in_itself(client, tmp_path, tiny_transformer, kind):
    encoder = shutil.copytree(tiny_transformer, tmp_path / "bert")
    tables = cohort(96)
    training = {"epochs": 2, "learning_rate": 0.01}
    config = write_study(
        tmp_path, tables, model={"type": kind, "encoder": "bert"}, methods=["lupiet", "transfer"], training=training
    )

    outcome = lupiet.study(config)
    shutil.rmtree(encoder)

    answers = served(outcome.model_uri, *tables)
    assert roc_auc_score(answers.label, answers.probability) == pytest.approx(
        outcome.metrics["test/auroc_ensemble"], abs=0.01
    )


@pytest.mark.parametrize("frozen", [True, False])
def test_word_vectors_are_frozen_or_trained(client, tmp_path, frozen):
    from lupiet_mlflow.tracking.fetching import fetch_model

    (tmp_path / "vectors.txt").write_text("".join(f"{word} {n} 0.5 -1\n" for n, word in enumerate(FILLER)))
    model = {"filters": 4, "freeze_embeddings": frozen}
    outcome = lupiet.study(write_study(tmp_path, model=model, vocabulary={"vectors": "vectors.txt"}))

    saved = fetch_model(client, outcome.model_uri).predictor
    fever = saved.members[0].embedding.weight[saved.readers["words"].vocabulary.words.index("fever")]
    assert (fever.tolist() == [1, 0.5, -1]) == frozen
    assert client.get_run(outcome.run_id).data.metrics["vocabulary/vector_coverage"] == pytest.approx(14 / 17)


def study_of(data, window="24h", privileged="3d"):
    return lupiet.study(
        {"name": "source", "data": data, "window": window, "privileged": privileged, "methods": "lupiet"} | TINY
    )


@pytest.mark.parametrize(("release", "protocol"), [("mimic3", "safe"), ("mimic3", "paper"), ("mimic4", "safe")])
def test_a_study_of_mimic_serves_its_raw_notes(client, corpora, tmp_path, release, protocol):
    folder = mimic_with_notes(corpora / f"{release}_demo", tmp_path / "mimic")
    outcome = study_of({"source": release, "path": folder, "task": "long_stay", "protocol": protocol})

    notes = pl.read_csv(
        next(folder.glob("NOTEEVENTS.csv" if release == "mimic3" else "note/radiology.csv")), infer_schema=False
    )[:3]
    answers = mlflow.pyfunc.load_model(outcome.model_uri).predict(
        notes.with_columns(intime=pl.first("charttime")).to_pandas()
    )
    assert 0 < answers.probability.item() < 1
    assert ("lupiet.retrospective" in client.get_model_version("source", "1").tags) == (protocol == "paper")


def test_a_study_of_meds(client, corpora, tmp_path):
    folder = corpora / "mimic4_demo_meds"
    shutil.copytree(
        folder / "data", tmp_path / "meds/data", copy_function=shutil.copyfile
    )  # Without its splits: it has no training shard.
    labels = write_meds_labels(folder, tmp_path / "labels.parquet")

    outcome = study_of({"source": "meds", "path": tmp_path / "meds", "labels": labels})

    metrics = client.get_run(outcome.run_id).data.metrics
    assert sum(metrics[f"cases/{split}"] for split in ("train", "validation", "test")) == len(pl.read_parquet(labels))


def test_a_study_of_erisk_is_retrospective_and_reads_all_that_it_is_given(client, tmp_path):
    outcome = study_of({"source": "erisk", "path": write_erisk(tmp_path / "erisk")}, "3/10", "all")

    model = mlflow.pyfunc.load_model(outcome.model_uri)
    posts = pl.DataFrame(
        {"ID": "a", "TEXT": FILLER[:10], "DATE": [f"2020-01-{day}" for day in range(10, 20)]}
    ).to_pandas()
    assert model.predict(posts).probability.item() != model.predict(posts[:9]).probability.item()
    assert client.get_model_version("source", "1").tags["lupiet.retrospective"] == "true"


def test_a_study_of_a_hugging_face_dataset(client, tmp_path):
    import datasets

    notes, stays = cohort()
    datasets.Dataset.from_polars(notes.join(stays, on="case_id")).save_to_disk(tmp_path / "hf")
    assert study_of({"source": "huggingface", "path": "hf"}).metrics["test/auroc"] > 0.6


def test_the_real_star_corpus_gives_the_known_linear_scores(client, corpora):
    data = {name: corpora / f"star/{name}.parquet" for name in ("documents", "cases")}
    config = {
        "name": "star",
        "data": data,
        "window": "60s",
        "privileged": "all",
        "model": {"type": "linear"},
        "workers": 1,
    }
    early, teacher = (
        lupiet.train(config | {"methods": "baseline"}, method=m).metrics["test/auroc"] for m in ("linear", "teacher")
    )
    assert (early, teacher) == pytest.approx((0.715, 0.81), abs=0.02)


def test_a_request_needs_the_column_that_training_filtered_on_in_any_letter_case(client, tmp_path):
    notes, stays = cohort()
    notes = notes.with_columns(kind=pl.Series(["nursing"] * (len(notes) - 1) + ["summary"]))
    model = mlflow.pyfunc.load_model(
        lupiet.study(write_study(tmp_path, (notes, stays), data={"exclude": {"kind": "summary"}})).model_uri
    )
    summaries = notes[:4].with_columns(kind=pl.lit("Summary"), text=pl.lit("failing"))

    with_summaries = request(pl.concat([notes[:4], summaries]), stays).rename(columns=str.upper)

    assert model.predict(with_summaries).equals(model.predict(request(notes[:4], stays)))
    with pytest.raises(DataError, match="no column 'kind'"):
        model.predict(with_summaries.drop(columns="KIND"))


def test_lupiet_plus_blends_teachers_of_every_kind_for_a_transformer_student(client, tmp_path, tiny_transformer):
    notes, stays = cohort()
    plus = {"teachers": ["linear", "hybrid", "model"], "students": "model", "folds": 2, "stages": []}
    model = {"type": "transformer", "encoder": str(tiny_transformer)}
    config = write_study(tmp_path, (notes, stays), model=model, lupiet_plus=plus, training={"epochs": 1})

    outcome = lupiet.train(config, method="lupiet_plus")

    (seed,) = runs(client, "seed")
    assert seed.data.params["teacher_models"] == "hybrid, linear, transformer"
    assert outcome.trainings == 1 + 3 * (
        1 + 2 * 3
    )  # For the student and its folds: the early teacher, and 3 on 48h and 3d.
    answers = served(outcome.model_uri, notes, stays)
    assert roc_auc_score(answers.label.astype(int), answers.probability) == pytest.approx(
        outcome.metrics["test/auroc"], abs=1e-3
    )
