import polars as pl
import pytest

from lupiet_mlflow.errors import DataError
from tests.cohorts import NAME, cohort, prepared_tables


def classes(folder, values, **data):
    notes, stays = cohort(60)
    stays = stays.with_columns(label=pl.Series([values[case % len(values)] for case in range(60)]))
    return set(prepared_tables(folder, notes, stays, **data).cases["label"])


@pytest.mark.parametrize("values", [["0.25", "0.5", "1"], ["1,5", "2"], ["1e-3", "0"], ["12%", "50%"]])
def test_fractions_are_refused_unless_they_are_listed_as_classes(tmp_path, values):
    with pytest.raises(DataError, match=r"column 'label' is a fraction.*data\.classes"):
        classes(tmp_path, values)
    assert classes(tmp_path, values, classes=values) == set(values)


@pytest.mark.parametrize(
    "values", [["0", "1", "."], ["0.0", "1.0", "None"], ["False", "True", "None"], ["no", "yes", "?"], ["0", "1", "-"]]
)
def test_a_mark_among_answers_is_a_missing_label_or_a_class_as_the_config_says(tmp_path, values):
    with pytest.raises(DataError, match=r"row 4 \(and 19 more\).*missing_labels: \[.*classes: \["):
        classes(tmp_path, values)
    assert classes(tmp_path, values, missing_labels=values[2]) == {"0", "1", None}
    assert len(classes(tmp_path, values, classes=values) - {None}) == 3


@pytest.mark.parametrize("values", [["None", "Mild", "Severe"], ["Y", "N", "Q"], ["+", "-"], ["0", "1", "2"]])
def test_names_are_classes(tmp_path, values):
    assert classes(tmp_path, values) == set(values)


def test_a_stray_value_is_refused_without_being_quoted(tmp_path):
    for data in ({}, {"classes": ["0", "1"]}):
        with pytest.raises(DataError, match="row 4") as error:
            classes(tmp_path, ["0", "1", NAME], **data)
        assert NAME not in str(error.value)
