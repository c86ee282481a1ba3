from datetime import date

import numpy as np
import polars as pl

from lupiet_mlflow.cohort.partitions import CrossValidation, fold_partitions, own_partition
from lupiet_mlflow.cohort.windows import parse_window
from tests.cohorts import cohort, prepared_tables


def splits(folder, notes, stays, **options):
    return prepared_tables(folder, notes, stays.drop("split"), **options).cases


def test_a_growing_export_moves_nobody_and_parts_no_patient(tmp_path):
    small, large = (splits(tmp_path, *cohort(cases)) for cases in (600, 900))

    assert small.join(large, on=["case_id", "split"]).height == 600
    assert large.group_by("group").agg(pl.n_unique("split"))["split"].max() == 1
    assert 0.75 < (large["split"] == "train").mean() < 0.85


def test_a_small_cohort_is_stratified(tmp_path):
    notes, stays = cohort(60)
    stays = stays.drop("group").with_columns(label=pl.int_range(pl.len()) % 6 == 0)
    counts = splits(tmp_path, notes, stays).group_by("split", "label").len()
    assert sorted(counts.rows()) == [
        *(("test", "0", 5), ("test", "1", 1), ("train", "0", 40), ("train", "1", 8)),
        *(("validation", "0", 5), ("validation", "1", 1)),
    ]


def test_validation_is_carved_from_training_when_only_a_test_split_is_given(tmp_path):
    notes, stays = cohort(240)
    stays = stays.with_columns(pl.col("split").replace({"validation": "Training", "test": "held_out"}))
    cases = prepared_tables(tmp_path, notes, stays).cases
    assert set(cases.filter(split="test")["case_id"]) == set(stays.filter(split="held_out")["case_id"])
    assert 10 <= len(cases.filter(split="validation")) <= 30


def test_a_split_by_time_keeps_the_future_out_of_training(tmp_path):
    notes, stays = cohort(60)
    by_time = {"by": "time", "validation_from": date(2030, 2, 13), "test_from": date(2030, 3, 1)}

    cases = splits(tmp_path, notes, stays, splits=by_time)

    days = {side: cases.filter(split=side)["start"].dt.date() for side in ("train", "validation", "test")}
    assert days["train"].max() == date(2030, 2, 12)
    # The cases on both first days belong to patients who were first seen the day before.
    assert (days["validation"].min(), days["test"].min()) == (date(2030, 2, 14), date(2030, 3, 2))
    assert len(cases) == 58


def test_no_unlabelled_case_of_a_held_out_patient_is_trained_on(tmp_path):
    notes, stays = cohort(96)
    unlabelled = pl.int_range(pl.len()).is_in([0, 12, 24])
    stays = stays.with_columns(pl.when(~unlabelled).then(pl.col("label", "split")))
    data = prepared_tables(tmp_path, notes, stays)

    assert data.cases["case_id"].gather(own_partition(data).rows["unlabelled"]).to_list() == [stays["case_id"][24]]


def test_cross_validation_tests_each_case_once_a_repeat_and_parts_no_patient(tmp_path):
    data = prepared_tables(tmp_path, *cohort(96))
    people = data.cases["person"].to_numpy()

    folds = fold_partitions(data, CrossValidation(folds=4, repeats=2), [parse_window("24h")])

    for repeat in (folds[:4], folds[4:]):
        assert sorted(np.concatenate([fold.rows["test"] for fold in repeat])) == list(range(96))
    assert not np.array_equal(folds[0].rows["test"], folds[4].rows["test"])
    for fold in folds:
        sides = [set(people[rows]) for rows in fold.rows.values()]
        assert sum(map(len, sides)) == len(set.union(*sides))


def test_many_small_classes_still_give_a_tenth_to_each_side(tmp_path):
    notes, stays = cohort(600)
    cases = splits(tmp_path, notes, stays.drop("group").with_columns(label=pl.int_range(pl.len()) % 200))
    assert all(40 < len(cases.filter(split=side)) < 80 for side in ("validation", "test"))


def test_a_split_by_time_shares_out_the_labelled_cases(tmp_path):
    notes, stays = cohort(150)
    stays = stays.drop("group").with_columns(pl.when(pl.int_range(pl.len()) < 100).then("label"))
    labelled = splits(tmp_path, notes, stays, splits={"by": "time"}).drop_nulls("label")
    assert dict(labelled["split"].value_counts().rows()) == {"train": 80, "validation": 10, "test": 10}
