"""Small synthetic cohorts, and ways to look at what a command stored."""

import random
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
import yaml
from pydantic import TypeAdapter

from lupiet_mlflow.cohort.preparation import prepare_data
from lupiet_mlflow.cohort.windows import parse_window
from lupiet_mlflow.sources import AnySource

ROOT = Path(__file__).parents[1]
START = datetime(2030, 1, 13, 8)
NAME, CASE_ID, PATIENT_ID = "Zebulon Quackenbush", "stay-7731", "patient-4417"
FILLER = [
    "pain",
    "fever",
    "cough",
    "rest",
    "fluids",
    "walking",
    "sleep",
    "diet",
    "family",
    "plan",
    "labs",
    "chest",
    "wound",
    "oxygen",
]
TINY = {
    "model": {"embedding_dim": 8, "filters": 8, "kernel_sizes": [3]},
    "training": {"epochs": 4, "learning_rate": 0.02, "batch_size": 32},
    "search": {"distillation_trials": 0},
    "seeds": 1,
}


def cohort(cases=160, early=0.85, classes=("0", "1"), seed=0):
    """Notes at hours 1, 12, 30 and 60. The later two state the label; `early` is how often hour 12 does."""
    rng, notes, stays = random.Random(seed), [], []
    cues = dict(zip(classes, ["stable", "failing", "bleeding", "seizing"], strict=False))
    for number in range(cases):
        case, label = f"{CASE_ID}-{seed}-{number:03}", classes[number % len(classes)]
        start = START + timedelta(days=number)
        split = ["test", "validation", "train", "train"][number // 12 % 4]
        stays.append((case, f"{PATIENT_ID}-{seed}-{number // 2}", start, label, split, "ab"[number // 4 % 2]))
        hinted = label if rng.random() < early else rng.choice(classes)
        for hour, cue in ((1, ""), (12, cues[hinted]), (30, cues[label]), (60, cues[label])):
            words = [*rng.choices(FILLER, k=12), cue, *[NAME] * (number in (24, 25)) * 3]
            notes.append((case, start + timedelta(hours=hour), " ".join(words).strip()))
    return (
        pl.DataFrame(notes, ["case_id", "time", "text"], orient="row"),
        pl.DataFrame(stays, ["case_id", "group", "start", "label", "split", "ward"], orient="row"),
    )


def write_study(folder, tables=None, file="study.yaml", **settings):
    notes, stays = tables or cohort()
    stem = Path(file).stem
    notes.write_csv(folder / f"{stem}-notes.csv")
    stays.write_csv(folder / f"{stem}-stays.csv")
    data = {"documents": f"{stem}-notes.csv", "cases": f"{stem}-stays.csv"} | settings.pop("data", {})
    config = {"name": "icu", "data": data, "window": "24h", "privileged": "3d", "methods": ["baseline"]}
    return write_config(folder / file, config | TINY | settings)


def write_config(path, config):
    path.write_text(yaml.safe_dump(config))
    return path


def prepared(window="24h", for_training=False, **data):
    source = TypeAdapter(AnySource).validate_python(data)
    windows = [parse_window(w) for w in ([window] if isinstance(window, str) else window)]
    return prepare_data(source, windows, for_training=for_training)


def prepared_tables(folder, notes, stays, window="24h", **data):
    notes.write_csv(folder / "notes.csv")
    stays.write_csv(folder / "stays.csv")
    return prepared(window, documents=folder / "notes.csv", cases=folder / "stays.csv", **data)


def texts_by_case(data, window="all"):
    """Each case's documents inside a window, in reading order."""
    texts = [text for batch in data.texts() for text in batch]
    spans = zip(data.cases["case_id"], data.first_documents, data.counts(parse_window(window)), strict=True)
    return {case: texts[first : first + count] for case, first, count in spans}


def request(notes, stays):
    return notes.join(stays.select("case_id", "start"), on="case_id", maintain_order="left").to_pandas()


def runs(client, kind=None, **tags):
    tags |= {"kind": kind} if kind else {}
    query = " and ".join(f"tags.`lupiet.{name}` = '{value}'" for name, value in tags.items())
    return client.search_runs([e.experiment_id for e in client.search_experiments()], query)


def artifact(client, run_id, name):
    return Path(client.get_run(run_id).info.artifact_uri.removeprefix("file://")) / name


def planted_in_store(folder):
    """Which of the planted name and ids any byte of the store holds, Parquet files unpacked."""
    found = set()
    for path in [*folder.glob("mlflow.db*"), *(p for p in (folder / "mlruns").rglob("*") if p.is_file())]:
        content = pl.read_parquet(path).write_csv().encode() if path.suffix == ".parquet" else path.read_bytes()
        found |= {s for s in (*NAME.split(), CASE_ID, PATIENT_ID) if s.lower().encode() in content.lower()}
    return found
