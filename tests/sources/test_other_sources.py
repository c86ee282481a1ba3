from datetime import timedelta

import datasets
import huggingface_hub
import polars as pl
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.xml import parse_xml
from tests.cohorts import START, cohort, prepared, prepared_tables, texts_by_case
from tests.raw_files import write_erisk


def test_erisk_follows_its_own_chunks(tmp_path):
    data = prepared("3/10", source="erisk", path=write_erisk(tmp_path / "erisk", 12))

    posts = texts_by_case(data, "3/10")["subject4"]
    assert [post.partition("\n")[0] for post in posts] == ["post 1 0", "post 2 0", "post 2 1", "post 3 0"]
    assert posts[0].endswith("& more")
    assert data.cases.filter(label="1")["case_id"].sort().to_list() == ["subject1", "subject10", "subject4", "subject7"]
    assert data.manifest.retrospective


def test_broken_xml_is_placed_without_naming_its_subject(tmp_path):
    folder = write_erisk(tmp_path / "erisk", 12)
    (folder / "chunk4/subject0_4.xml").write_text("<INDIVIDUAL>\n<TEXT>private & broken</TEXT>")
    with pytest.raises(DataError, match="chunk4, XML file number 1 in name order, line 2") as error:
        prepared("3/10", source="erisk", path=folder)
    assert "subject0" not in str(error.value)


def test_an_entity_bomb_is_refused(tmp_path):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    (tmp_path / "a.xml").write_text(f'<!DOCTYPE a [<!ENTITY e0 "ha">{entities}]><a>&e10;</a>')
    with pytest.raises(DataError, match="broken XML"):
        parse_xml(tmp_path / "a.xml", "a.xml")


@settings(max_examples=40)
@given(start=st.integers(0, 200), length=st.integers(0, 40), inserted=st.binary(max_size=6))
def test_a_damaged_erisk_file_is_read_or_refused(tmp_path_factory, start, length, inserted):
    folder = write_erisk(tmp_path_factory.mktemp("erisk"), 6)
    whole = (path := folder / "chunk2/subject1_2.xml").read_bytes()
    path.write_bytes(whole[:start] + inserted + whole[start + length :])
    try:
        subjects = set(prepared("3/10", source="erisk", path=folder).cases["case_id"])
    except DataError:
        return
    assert subjects >= {f"subject{n}" for n in range(6)}


def test_meds_shows_the_early_model_events_up_to_and_including_the_prediction_time(tmp_path):
    moments = [START - timedelta(days=400), START, START + timedelta(microseconds=1), START + timedelta(days=3), None]
    events = pl.DataFrame({"time": moments, "text_value": ["old", "at", "after", "late", "static"], "code": "NOTE"})
    subjects = pl.DataFrame({"subject_id": [1, 2, 3], "split": ["train", "tuning", "held_out"]})
    for folder in ("data/train", "metadata"):
        (tmp_path / folder).mkdir(parents=True)
    subjects.drop("split").join(events, how="cross").write_parquet(tmp_path / "data/train/0.parquet")
    subjects.write_parquet(tmp_path / "metadata/subject_splits.parquet")
    labels = pl.DataFrame({"prediction_time": [START, START + timedelta(days=2)], "boolean_value": [False, True]})
    subjects.drop("split").join(labels, how="cross").write_parquet(tmp_path / "labels.parquet")

    data = prepared("24h", source="meds", path=tmp_path, labels=tmp_path / "labels.parquet")

    first, second = sorted(data.cases.filter(group="2", split="validation")["case_id"])
    assert texts_by_case(data, "24h")[first] == ["old", "at"]
    assert texts_by_case(data, "24h")[second] == texts_by_case(data, "3d")[first] == ["old", "at", "after"]
    with pytest.raises(DataError, match="no row has 'NOTES' in column 'code'"):
        prepared("24h", source="meds", path=tmp_path, labels=tmp_path / "labels.parquet", exclude={"Code": "NOTES"})


@pytest.fixture
def one_table(tmp_path):
    notes, stays = cohort(48)
    notes, stays = (t.with_columns(pl.col("case_id").str.tail(3)) for t in (notes, stays))
    return notes.join(stays, on="case_id"), prepared_tables(tmp_path, notes, stays).manifest.digest


def test_a_saved_dataset_with_a_row_for_each_case(tmp_path, one_table):
    table, digest = one_table
    cases = table.group_by("case_id", "group", "start", "split", pl.col("label").cast(int)).agg("time", "text")
    parts = {split: datasets.Dataset.from_polars(part.drop("split")) for (split,), part in cases.group_by("split")}
    datasets.DatasetDict(parts).cast_column("label", datasets.ClassLabel(names=["no", "yes"])).save_to_disk(
        tmp_path / "hf"
    )

    assert prepared(source="huggingface", path=str(tmp_path / "hf")).manifest.digest == digest


def test_a_datasets_class_numbers_are_names_in_text_files_too(tmp_path, one_table):
    (folder := tmp_path / "hub").mkdir()
    features = [{"name": "label", "dtype": {"class_label": {"names": {"0": "well", "1": "sick"}}}}]
    (folder / "README.md").write_text(f"---\n{yaml.safe_dump({'dataset_info': {'features': features}})}---\n")
    hidden = pl.col("case_id") == one_table[0].filter(split="train")["case_id"][0]
    table = one_table[0].with_columns(label=pl.when(hidden).then(pl.lit("-1")).otherwise("label"))
    for (split,), part in table.group_by("split"):
        part.drop("split").write_ndjson(folder / f"{split}.json")

    assert set(prepared(source="huggingface", path=str(folder)).cases["label"]) == {"well", "sick", None}


def test_a_dataset_by_name_keeps_its_ids_as_text(tmp_path, one_table, monkeypatch):
    table, digest = one_table
    (tmp_path / "snapshot").mkdir()
    for (split,), part in table.group_by("split"):
        part.drop("split").write_csv(tmp_path / f"snapshot/{split}.csv")
    monkeypatch.setattr(
        huggingface_hub, "snapshot_download", lambda name, **_: {"ward/notes": tmp_path / "snapshot"}[name]
    )

    assert prepared(source="huggingface", path="ward/notes").manifest.digest == digest
    with pytest.raises(DataError, match="'ward/other' is no folder"):
        prepared(source="huggingface", path="ward/other")
