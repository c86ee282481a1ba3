import polars as pl
import pytest

import lupiet_mlflow as lupiet
from lupiet_mlflow.errors import ConfigError, ModelError
from lupiet_mlflow.tracking.commands import command_run
from tests.cohorts import cohort, planted_in_store, write_study


def champion(client):
    return str(client.get_registered_model("icu").aliases.get("champion"))


def registry(client):
    return champion(client), [version.tags for version in client.search_model_versions("name = 'icu'")]


def register(folder, tables=None, **settings):
    return lupiet.study(write_study(folder, tables or cohort(400), "other.yaml", **{"methods": "linear"} | settings))


@pytest.fixture
def config(client, tmp_path):
    """Version 1 is registered, and is good."""
    register(tmp_path)
    return write_study(tmp_path, cohort(400))


def test_promotion_records_who_when_and_why_and_rolls_back(client, tmp_path, config):
    assert not lupiet.promote(config, dry_run=True).promoted
    assert champion(client) == "None"

    first = lupiet.promote(config, reason="The first model.")
    register(tmp_path, methods="baseline")
    lupiet.promote(config, "promotion.margin=0.2")

    tags = client.get_model_version("icu", "1").tags
    assert (tags["lupiet.promotion_reason"], tags["lupiet.promotion_run"]) == ("The first model.", first.run_id)
    assert {"lupiet.promoted_by", "lupiet.promoted_at"} <= tags.keys()
    assert client.get_run(first.run_id).data.metrics["test_set_uses"] == 2
    assert champion(client) == "2"
    assert lupiet.promote(config, rollback=True).model_uri == "models:/icu/1"
    with pytest.raises(ModelError, match="no earlier champion"):
        lupiet.promote(config, rollback=True)
    assert (champion(client), planted_in_store(tmp_path)) == ("1", set())


def test_a_refusal_names_its_check_and_changes_nothing(client, tmp_path, config):
    lupiet.promote(config)
    notes, stays = cohort(400)
    held_out = pl.col("split") == "test"
    register(
        tmp_path,
        (notes, stays.with_columns(label=pl.when(held_out).then("label").otherwise(1 - pl.col("label").cast(int)))),
    )
    register(tmp_path, window="13h")
    register(tmp_path, cohort(400, classes=("well", "ill")))
    lupiet.train(config, method="teacher")
    teacher = client.get_model_version("icu.teacher-3d", "1")
    client.create_model_version("icu", teacher.source)
    register(tmp_path, methods="baseline")
    before = registry(client)

    for version, change, message in (
        (2, "", "beats chance.*no worse than the champion"),
        (3, "", "on window 13h, and the config's window is 24h"),
        (4, "", "other classes"),
        (5, "", "is a teacher"),
        (6, "promotion={margin: 1, floors: {auroc: 0.999}}", "floor on auroc"),
        (7, "", "There is no model models:/icu/7"),
    ):
        with pytest.raises(ModelError, match=message):
            lupiet.promote(config, change, version=version)
    assert registry(client) == before


def test_patients_whom_a_model_was_trained_on_are_left_out_whatever_their_ids_and_split(client, tmp_path, config):
    notes, stays = (table.with_columns(pl.col("^(case_id|group)$") + "x") for table in cohort(400))
    everyone = write_study(tmp_path, (notes, stays.with_columns(split=pl.lit("test"))), "moved.yaml")

    metrics = client.get_run(lupiet.promote(everyone).run_id).data.metrics

    unseen = len(stays.filter(split="test"))
    assert (metrics["cases/scored"], metrics["cases/known"]) == (unseen, 400 - unseen)


@pytest.mark.parametrize(
    ("guard", "waiver", "message"),
    [
        ({"exclude": {"kind": "summary"}}, "data.exclude={}", "filters documents by"),
        ({"columns": {"available_time": "signed"}}, "data.columns={available_time: null}", "only from its 'signed'"),
    ],
)
def test_a_model_is_not_scored_on_documents_that_it_never_reads_in_service(client, tmp_path, guard, waiver, message):
    notes, stays = cohort(400)
    kind = pl.when(pl.int_range(pl.len()) % 4 == 3).then(pl.lit("Summary"))
    tables = notes.with_columns(kind=kind, signed="time"), stays
    model = register(tmp_path, tables, data=guard).model_uri
    bare = write_study(tmp_path, tables)

    with pytest.raises(ConfigError, match=message):
        lupiet.evaluate(model, bare)
    with pytest.raises(ConfigError, match=message):
        lupiet.promote(bare, waiver)
    assert lupiet.evaluate(model, bare, waiver).metrics["cases/scored"] > 0
    assert lupiet.promote(tmp_path / "other.yaml").promoted


def test_using_a_model_does_not_wait_for_a_training_and_is_not_ended_by_one(client, tmp_path, config):
    with command_run("predict", "icu") as scoring, command_run("study", "icu"):
        assert client.get_run(scoring.id).info.status == "RUNNING"
        assert lupiet.evaluate("models:/icu/1", config).metrics["cases/scored"] > 0
        assert lupiet.promote(config).promoted


def test_a_stage_is_refused_since_its_meaning_changes(config):
    with pytest.raises(ModelError, match="names no version or alias"):
        lupiet.evaluate("models:/icu/Production", config)


def test_unlabelled_cases_count_as_known_only_to_models_that_trained_on_them(client, tmp_path):
    notes, stays = cohort(400)
    later = (pl.int_range(pl.len()) >= 300) & (pl.col("split") == "train")
    tables = notes, stays.with_columns(pl.when(~later).then("label"))
    register(tmp_path, tables, methods=["linear", "lupiet_plus"], lupiet_plus={"students": "linear"})
    labelled = write_study(tmp_path, (notes, stays.filter(later | (pl.col("split") == "test"))))

    linear, plus = (lupiet.evaluate(f"models:/icu.{arm}/1", labelled) for arm in ("linear", "lupiet_plus-linear"))

    assert (linear.metrics["cases/known"], plus.metrics["cases/known"]) == (0, len(stays.filter(later)))
