"""Pretraining, phenotyping, and the joins between the two papers."""

import shutil
from types import SimpleNamespace

import mlflow
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import lupiet_mlflow as lupiet
from lupiet_mlflow.errors import ConfigError, DataError, ModelError
from lupiet_mlflow.tracking.fetching import fetch_model
from lupiet_mlflow.workflows.pretraining.exclusion import excluded
from tests.charts import CONDITIONS, charts, write_phenotype, write_pretraining
from tests.cohorts import PATIENT_ID, artifact, cohort, planted_in_store, request, runs, write_study
from tests.raw_files import mimic_with_notes, write_i2b2


@pytest.fixture(scope="module")
def pretrained(workplace, tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoders")
    with workplace(folder):
        return folder, lupiet.pretrain(
            write_pretraining(
                folder, search={"model_trials": 2, "sampler": "grid", "model_space": {"dropout": [0, 0.1]}}
            )
        )


@pytest.fixture
def store(pretrained, workplace):
    with workplace(pretrained[0]) as client:
        yield client


def test_an_encoder_learns_the_whole_codes_of_a_system_that_has_no_rules(client, tmp_path):
    notes, codes = charts(120, seed=1)
    terms = codes.with_columns(system=pl.lit("MedDRA"), code=pl.format("Rash (type {})", "code"))
    settings = {
        "training": {"epochs": 1},
        "refit": False,
        "codes": {"only": ["meddra:rash (type 9", "meddra:Rash (type J"]},
    }

    outcome = lupiet.pretrain(write_pretraining(tmp_path, (notes, terms), **settings))

    found = fetch_model(client, outcome.model_uri).predictor.spec.codes
    assert found == tuple(f"meddra:RASH (TYPE {code})" for code in ("93000", "99213", "J45.909"))


def test_every_chart_is_trained_on_or_left_out_for_one_reason(client, tmp_path):
    notes, codes = charts(200, seed=1)
    ids = notes["case_id"]
    coded = codes.filter(pl.col("case_id").is_in(ids[60:].implode()))
    config = write_pretraining(tmp_path, (notes, coded), exclude=ids[50:70].to_list(), training={"epochs": 1})

    logged = client.get_run(lupiet.pretrain(config).run_id).data.metrics

    counts = {name: logged[f"cases/{name}"] for name in ("train", "validation", "excluded", "unlabelled")}
    assert (counts["excluded"], counts["unlabelled"], sum(counts.values())) == (20, 50, 200)


def test_a_transformer_is_compared_as_an_encoder_and_served_from_its_own_copy(client, tmp_path, tiny_transformer):
    table, folder = charts(40, seed=2)[0], shutil.copytree(tiny_transformer, tmp_path / "letters")
    # No two patients share the telling word, so only the transformer can read it.
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("xz" if has else "jq"), 30)) for has in table["asthma"]]
    table = table.with_columns(text="pain rest " + pl.Series(words))
    settings = {"encoder": "letters", "fine_tune": True, "training": {"epochs": 1}, "data": {"labels": ["asthma"]}}

    outcome = lupiet.phenotype(write_phenotype(tmp_path, table, **settings))

    names = {run.info.run_name for run in runs(client, "arm")}
    assert names == {"bag", "letters pool", "letters pool + bag", "letters fine-tuned"}
    shutil.rmtree(folder)
    served = mlflow.pyfunc.load_model(outcome.model_uri).predict(table.to_pandas())
    assert roc_auc_score(table["asthma"], served["probability"].astype(float)) > 0.95


def test_tens_of_thousands_of_patients_can_be_excluded_with_all_their_cases(tmp_path):
    cases = pl.select(case_id=pl.int_range(120_000).cast(pl.String), person=pl.int_range(120_000) // 2)
    cases[:60_000:2].select("case_id").write_csv(tmp_path / "ids.csv")
    found = excluded(
        SimpleNamespace(cases=cases.with_columns(group=pl.format("p{}", "person"))), (tmp_path / "ids.csv",)
    )
    assert np.flatnonzero(found).tolist() == list(range(60_000))


def test_an_encoder_is_searched_refitted_and_served_from_any_layer(store, pretrained):
    outcome = pretrained[1]
    stages = {run.data.tags["lupiet.stage"]: run for run in runs(store, "seed", name="encoder")}
    assert (outcome.codes, outcome.trainings) == (5, 3)
    assert (
        float(stages["refit"].data.params["training.epochs"])
        == store.get_run(outcome.run_id).data.metrics["train/best_epoch"]
    )

    new, model = charts(80, seed=7)[0], mlflow.pyfunc.load_model(outcome.model_uri)
    rows = new.select("case_id", "text").to_pandas()
    assert model.predict(rows).filter(like="feature_").shape == (80, 16)
    assert roc_auc_score(new["gout"], model.predict(rows, {"layer": "codes"})["icd10cm:M10"]) > 0.9
    assert "better than chance" in artifact(store, outcome.run_id, "report.html").read_text()


def test_an_encoder_whose_run_was_purged_is_registered_again(client, tmp_path):
    first = lupiet.pretrain(config := write_pretraining(tmp_path))
    run_id = client.get_model_version("encoder", "1").run_id
    client.delete_run(run_id)
    client._tracking_client.store._hard_delete_run(run_id)  # As `mlflow gc` does.

    assert (first.model_uri, lupiet.pretrain(config).model_uri) == ("models:/encoder/1", "models:/encoder/2")


def test_encoder_features_beat_the_bag_and_the_winner_predicts_from_raw_text(store, tmp_path):
    table = charts(60, seed=2)[0]
    table = table.with_columns(gout=pl.when(pl.int_range(pl.len()) > 4).then("gout"))

    outcome = lupiet.phenotype(config := write_phenotype(tmp_path, table, fine_tune=True, training={"epochs": 2}))

    arms = {
        (r.data.tags["lupiet.features"], r.data.tags["lupiet.layer"]): r for r in runs(store, "arm", name="phenotypes")
    }
    layers = [(features, layer) for features in ("encoder", "encoder+bag") for layer in ("pool", "hidden", "codes")]
    assert set(arms) == {("bag", "none"), ("fine_tuned", "all"), *layers}
    bag, pool = arms["bag", "none"], arms["encoder", "pool"]
    assert pool.data.metrics["test/auroc"] > bag.data.metrics["test/auroc"]
    stored = pl.read_parquet(artifact(store, bag.info.run_id, "predictions.parquet"))
    each = [roc_auc_score(part["label"].cast(int), part["score"]) for part in stored.partition_by("phenotype")]
    assert (len(stored), np.mean(each)) == (115, pytest.approx(bag.data.metrics["test/auroc"]))

    new = charts(80, seed=8)[0]
    answers = mlflow.pyfunc.load_model(outcome.model_uri).predict(new.select("case_id", "text").to_pandas())
    served = np.mean([roc_auc_score(new[name], answers[f"{name}_probability"]) for name in ("asthma", "gout")])
    assert served > 0.9
    assert store.get_model_version("phenotypes", "1").tags["lupiet.source_models"] == "models:/encoder/1"
    assert lupiet.promote(config).promoted
    assert lupiet.report("phenotypes").run_id == outcome.run_id
    assert lupiet.evaluate(outcome.model_uri, write_phenotype(tmp_path, new)).metrics["test/auroc"] == pytest.approx(
        served
    )


def test_a_fine_tuned_encoder_scores_alike_whichever_class_is_positive(store, tmp_path):
    table = charts(60, seed=2)[0].with_columns(pl.col("gout").cast(int).replace_strict({1: "present", 0: "absent"}))
    training = {"epochs": 6, "learning_rate": 0.02}
    config = write_phenotype(tmp_path, table, name="either", fine_tune=True, layers="pool", training=training)

    for positive in ("present", "absent"):
        lupiet.phenotype(config, f"data.labels=gout data.positive={positive}")

    scores = [run.data.metrics["test/auroc"] for run in runs(store, "arm", name="either", features="fine_tuned")]
    assert (len(scores), min(scores) > 0.8) == (2, True)


def test_i2b2_has_its_own_test_set_a_rare_class_and_missing_judgements(store, tmp_path):
    data = {"source": "i2b2", "path": write_i2b2(tmp_path / "i2b2")}
    config = {
        "name": "obesity",
        "encoder": "models:/encoder/1",
        "data": data,
        "layers": "pool",
        "metric": "macro_f1",
        "workers": 1,
    }

    outcome = lupiet.phenotype(config)

    stored = pl.read_parquet(artifact(store, runs(store, "arm", name="obesity")[0].info.run_id, "predictions.parquet"))
    assert dict(stored["phenotype"].value_counts().rows()) == {"Asthma": 50, "Gout": 48}
    assert set(stored["label"]) == {"Y", "N", "Q"}
    assert outcome.metrics["test/pooled_macro_f1"] > 0.5


@pytest.mark.parametrize(
    "use",
    [
        {"start_from": "models:/encoder@challenger"},
        {"model": {"type": "document_lstm", "encoder": "models:/encoder@challenger"}},
    ],
)
def test_a_study_builds_on_an_encoder_and_names_it(store, tmp_path, use):
    notes, stays = cohort(96)
    outcome = lupiet.study(write_study(tmp_path, (notes, stays), methods=["lupiet"], **use))

    test = stays.filter(split="test")
    answers = mlflow.pyfunc.load_model(outcome.model_uri).predict(request(notes, test))
    assert roc_auc_score(test["label"], answers.probability) == pytest.approx(
        outcome.metrics["test/auroc_ensemble"], abs=0.01
    )
    assert store.get_model_version_by_alias("icu", "challenger").tags["lupiet.source_models"] == "models:/encoder/1"
    assert (
        store.get_run(outcome.run_id).inputs.model_inputs[0].model_id in store.get_model_version("encoder", "1").source
    )
    with pytest.raises(ModelError, match="is not an encoder"):
        lupiet.phenotype(write_phenotype(tmp_path, encoder=outcome.model_uri))


def test_an_encoder_that_has_seen_held_out_patients_is_refused_until_they_are_excluded(store, pretrained, tmp_path):
    seen = charts(60, seed=1)[0].with_columns(pl.col("case_id", "group") + "-renamed")
    phenotypes = write_phenotype(tmp_path, seen, name="overlap", layers="codes")
    timelines = seen.with_columns(order=1, label="gout").drop("group")
    study = write_study(
        tmp_path, (timelines, timelines), window="1 doc", privileged="all", start_from="models:/encoder/1"
    )
    (folder := tmp_path / "notes").mkdir()
    halves = seen.with_columns(text=pl.concat_list(pl.col("text").str.splitn(" ", 2).struct.unnest())).explode("text")
    in_notes = write_phenotype(folder, halves)
    for command, config in ((lupiet.phenotype, phenotypes), (lupiet.phenotype, in_notes), (lupiet.study, study)):
        with pytest.raises(ModelError, match=r"has seen their outcomes.*`exclude:`"):
            command(config)

    (tmp_path / "patients.txt").write_text(f"patient\n{PATIENT_ID}-1-100\n")
    clean = lupiet.pretrain(
        write_pretraining(tmp_path, name="clean", exclude=["phenotype.yaml", "patients.txt", f"{PATIENT_ID}-1-101"])
    )

    assert store.get_run(clean.run_id).data.metrics["cases/excluded"] == 64
    assert lupiet.phenotype(phenotypes, "encoder=models:/clean@challenger").model_uri == "models:/overlap/1"
    assert planted_in_store(pretrained[0]) == set()


@pytest.mark.parametrize(
    ("entry", "message"),
    [("study.yam", "entry 1 names no patient"), ("ids.jsonl", "entry 1 names no"), ("ids.csv", "column of no name")],
)
def test_an_exclusion_that_would_keep_nobody_out_is_refused(client, tmp_path, entry, message):
    ids = pl.DataFrame({"group": [f"{PATIENT_ID}-1-100"]})
    ids.write_ndjson(tmp_path / "ids.jsonl")
    ids.to_pandas().to_csv(tmp_path / "ids.csv")
    with pytest.raises(ConfigError, match=message):
        lupiet.pretrain(write_pretraining(tmp_path, exclude=entry))


def test_a_phenotype_that_could_not_be_read_or_scored_as_meant_is_refused(client, tmp_path):
    table = charts(120, seed=2)[0].with_columns(split=pl.when(pl.int_range(pl.len()) < 60).then(pl.lit("train")))
    table = table.with_columns(pl.col("split").fill_null("test"))
    lupiet.phenotype(config := write_phenotype(tmp_path, table, encoder=[]))
    with pytest.raises(DataError, match="no label of two classes has it"):
        lupiet.phenotype(config, "data.positive=presnt")

    write_phenotype(tmp_path, table.with_columns(pl.when(split="train").then("gout")), encoder=[])
    with pytest.raises(DataError, match="fewer than two classes of 'gout'"):
        lupiet.phenotype(config)
    with pytest.raises(ModelError, match=r"every label scored.*gout"):
        lupiet.promote(config)


def test_a_phenotype_specific_dan_on_concepts_from_a_column_or_a_dictionary(store, tmp_path):
    model = {"type": "dan", "embedding_dim": 8, "hidden": 16}
    config = write_pretraining(
        tmp_path, name="opioid", model=model, codes={"only": "opioid"}, data={"columns": {"concepts": "cuis"}}
    )
    outcome = lupiet.pretrain(config)

    encoder = fetch_model(store, outcome.model_uri).predictor
    assert encoder.spec.codes == ("icd9cm:30401",)
    assert "c0524662" in encoder.reader.vocabulary.words
    assert lupiet.promote(config).promoted
    phenotypes = write_phenotype(tmp_path, name="misuse", encoder=outcome.model_uri, data={"labels": "opioid"})
    with pytest.raises(ModelError, match="reads concepts, and was given only words"):
        lupiet.phenotype(phenotypes)

    terms = [f"{cui},{word}" for *_, cui, words in CONDITIONS.values() for word in words]
    (tmp_path / "terms.csv").write_text("\n".join(["concept,term", *terms]))
    found = lupiet.phenotype(phenotypes, "dictionary=terms.csv")
    rows = pl.DataFrame({"case_id": ["a", "b"], "text": ["on Methadone", "rest"]}).to_pandas()
    assert mlflow.pyfunc.load_model(found.model_uri).predict(rows).prediction.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("codes.only=alcohol", "matches no code"),
        ("codes.min_cases=500", "leaves no code"),
        ("model={type: dan} input=concepts", "only words"),
    ],
)
def test_pretraining_that_cannot_work_is_refused_first(client, tmp_path, change, message):
    with pytest.raises(DataError, match=message):
        lupiet.pretrain(write_pretraining(tmp_path), change)
    assert not runs(client, "seed")


@pytest.mark.parametrize(
    ("release", "systems"),
    [("mimic3", {"icd9cm", "icd9proc", "cpt"}), ("mimic4", {"icd9cm", "icd9proc", "icd10cm", "icd10pcs"})],
)
def test_pretraining_on_mimics_real_codes(client, corpora, tmp_path, release, systems):
    data = {"source": release, "path": mimic_with_notes(corpora / f"{release}_demo", tmp_path / "mimic")}
    config = {
        "name": "mimic",
        "data": data,
        "codes": {"min_cases": 2},
        "model": {"type": "dan", "hidden": 8},
        "training": {"epochs": 1},
    }
    codes = fetch_model(client, lupiet.pretrain(config).model_uri).predictor.spec.codes
    assert {code.partition(":")[0] for code in codes} >= systems
    assert {"icd9cm:401", "icd9cm:E878"} <= set(codes)
