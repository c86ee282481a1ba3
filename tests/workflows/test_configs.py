from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lupiet_mlflow as lupiet
from lupiet_mlflow.errors import ConfigError
from lupiet_mlflow.workflows.config_files import parse_overrides, read_config
from lupiet_mlflow.workflows.study.config import DEMO, StudyConfig
from tests.cohorts import cohort

CONFIG = "name: 007\ndata:\n  documents: notes.csv\n  positive: no\nwindow: 3/10\nprivileged: all\ntraining:\n"


def read(tmp_path, text, overrides=""):
    (tmp_path / "study.yaml").write_bytes(text.encode())
    return read_config(tmp_path / "study.yaml", overrides).checked(StudyConfig)


def test_values_stay_as_typed_and_paths_start_from_the_file(tmp_path):
    config = read(tmp_path, "\ufeff" + CONFIG.replace("\n", "\r\n"), "training.learning_rate=1e-4")
    assert (config.name, config.data.positive, config.training.learning_rate) == ("007", "no", 1e-4)
    assert config.data.documents == tmp_path / "notes.csv"


def test_an_override_runs_up_to_the_next_key():
    parsed = parse_overrides(["window=2 docs privileged=[5 docs, all]  seeds = 3", "model={type: dan}"])
    assert parsed == {"window": "2 docs", "privileged": ["5 docs", "all"], "seeds": "3", "model": {"type": "dan"}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CONFIG + "  epoch: 3\n", "training: unknown key 'epoch'. Did you mean 'epochs'"),
        (CONFIG + "seeds: many\n", "seeds: it should be a valid integer.* It is 'many'"),
        (CONFIG + "model: {type: multirescn}\n", "model.type: .*Did you mean 'multirescnn'"),
        (CONFIG + "methods: [lupeit]\n", "Did you mean 'lupiet'"),
        (CONFIG + "window: 24h\n", "line 8: .*'window' is given twice"),
        (CONFIG + "\tepochs: 3\n", "line 8: .*Indent with spaces"),
        (CONFIG.replace("window: 3/10\n", ""), "the key 'window' is missing"),
        (CONFIG.replace("all", "3d"), "3/10 and 3d are of different kinds"),
        (CONFIG.replace("007", "a/b"), "name: 'a/b' must be"),
        (
            CONFIG + "search: {model_space: {dropout: {low: 0.5, high: 0.2}}}\n",
            "dropout: the range from 0.5 to 0.2 is empty",
        ),
        (CONFIG + "seeds: !!python/object/apply:os.getcwd []\n", "not valid YAML"),
        (CONFIG.replace("positive: no", "exclude: {Case ID: [1]}"), "since the config is logged"),
        (CONFIG + "search: {model_space: {kernel_sizes: {low: 3, high: 7}}}\n", "has no range"),
        ("- a list\n", "is not a config"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_bad_config_gets_the_file_the_key_and_the_fix(tmp_path, text, message):
    with pytest.raises(ConfigError, match=f"study.yaml.*{message}"):
        read(tmp_path, text)


KEYS = st.sampled_from(
    [*StudyConfig.model_fields, "data.source", "data.cases", "model.type", "search.model_space.filters", "seeds.x"]
)
VALUES = (
    st.text("[]{}:,'\"!&*-~ 01.ehd/", max_size=12)
    | st.text(max_size=6)
    | st.sampled_from(["tables", "null", "{low: 1}", "[[]]", "1e999"])
)


@settings(max_examples=400)
@given(st.lists(st.tuples(KEYS, VALUES).map("=".join) | VALUES, max_size=3).map(" ".join))
def test_any_override_is_taken_or_refused_with_a_message(text):
    try:
        config = read_config(DEMO, text).checked(StudyConfig)
    except ConfigError:
        return
    assert config.window[0].size < config.privileged[0].size


def test_init_writes_a_config_that_prepares(client, tmp_path):
    notes, stays = cohort()
    notes.rename({"case_id": "HADM_ID", "time": "Chart Time", "text": "Narrative"}).write_csv(
        "notes: 2030.csv", separator=";"
    )
    stays = stays.drop("split", "ward").with_columns(sex=pl.lit("f"))
    stays.rename({"case_id": "hadm_id", "group": "MRN", "start": "admitted_at", "label": "died"}).write_parquet(
        "stays.parquet"
    )

    guessed = lupiet.init(["stays.parquet", "notes: 2030.csv"])["columns"]

    assert guessed == {
        "case_id": "HADM_ID",
        "group": "MRN",
        "start": "admitted_at",
        "time": "Chart Time",
        "label": "died",
        "text": "Narrative",
    }
    assert sum(lupiet.prepare("study.yaml").cases.values()) == 160
    with pytest.raises(ConfigError, match="exists already"):
        lupiet.init(["stays.parquet"])


@pytest.mark.usefixtures("client")
def test_init_reads_an_ehrs_column_names_and_takes_no_ward_for_the_outcome():
    notes, stays = cohort()
    names = {"case_id": "PAT_ENC_CSN_ID", "group": "Pat MRN", "start": "ICU Admit Dt/Tm", "time": "Note Date/Time"}
    notes.rename(names, strict=False).with_columns(pl.lit("Nursing").alias("Note Type")).write_csv("notes.csv")
    stays.drop("split", "label").rename(names, strict=False).write_csv("stays.csv")

    assert lupiet.init(["notes.csv", "stays.csv"])["columns"] == names | {"text": "text"}
    lines = ("label: FILL_IN", "# end_time: your_column", '# exclude: {"Note Type":')
    assert [line for line in lines if line not in Path("study.yaml").read_text()] == []
    with pytest.raises(ConfigError, match=r"data\.columns\.label still says FILL_IN"):
        read_config("study.yaml").checked(StudyConfig)


def test_a_name_that_breaks_yaml_is_to_be_quoted(tmp_path):
    (config := tmp_path / "study.yaml").write_text("data:\n  columns: {label: Died?, text: note}\n")
    with pytest.raises(ConfigError, match=r"line 2: .* in quotes"):
        read_config(config)


def guesses(**columns):
    """What `init` makes of notes that have these columns in place of `time`."""
    notes, stays = cohort(24)
    notes = notes.join(stays.drop("split", "ward"), on="case_id").with_columns(**columns).drop("time", "start")
    notes.write_csv("notes.csv")
    Path("study.yaml").unlink(missing_ok=True)
    return lupiet.init(["notes.csv"])["columns"]


@pytest.mark.usefixtures("client")
def test_init_takes_the_time_that_is_a_documents_own_or_leaves_the_choice():
    time, start = pl.col("time"), pl.col("start")
    assert guesses(birth_date=start.dt.offset_by("-60y").dt.date(), note_date=time.dt.date())["time"] == "note_date"
    found = guesses(admit_date=start, note_dttm=time, signed_dttm=time)
    assert [found[role] for role in ("start", "time", "available_time")] == ["admit_date", "note_dttm", "signed_dttm"]
    assert guesses(CONTACT_DATE=start.dt.date(), ENTRY_INSTANT_DTTM=time)["time"] == "ENTRY_INSTANT_DTTM"
    assert guesses(CHARTDATE=time.dt.date(), CHARTTIME=time)["time"] == "CHARTTIME"

    assert "time" not in guesses(CONTACT_DATE=time.dt.date(), ENTRY_INSTANT_DTTM=time)
    assert "Choose among: CONTACT_DATE, ENTRY_INSTANT_DTTM" in Path("study.yaml").read_text()

    for name in ("note_seq", "Nr"):
        found = guesses(birth_date=start.dt.date(), **{name: pl.int_range(pl.len()) % 4 + 1})
        assert (found["order"], "time" in found) == (name, False)


def test_another_commands_config_is_sent_there():
    with pytest.raises(ConfigError, match="Run `lupiet pretrain`"):
        read_config({"name": "a", "data": {"codes": "codes.csv"}, "exclude": "b.yaml"}).checked(StudyConfig)
