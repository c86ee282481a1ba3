import polars as pl
import pytest

import lupiet_mlflow as lupiet
from lupiet_mlflow.errors import ModelError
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
