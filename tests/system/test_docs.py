"""The docs' own commands and code, run as they stand on small synthetic files."""

import re
import shlex
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

import lupiet_mlflow as lupiet
from lupiet_mlflow.cli import app
from lupiet_mlflow.methods import METHODS
from tests.charts import charts
from tests.cohorts import ROOT, TINY, cohort, runs, write_study
from tests.sources import mimic_with_notes

QUICK = {
    "study": TINY,
    "pretrain": {"model": {"filters": 16, "embedding_dim": 8}, "training": {"epochs": 2}},
    "phenotype": {"repeats": 1, "tuning_folds": 2},
}


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


def follow(heading):
    """Runs a section of the tutorial. Each config is written where the page shows it, and made quick."""
    section = next(part for part in (ROOT / "docs/tutorial.md").read_text().split("\n## ") if part.startswith(heading))
    for language, block in re.findall(r"```(sh|yaml)\n(.*?)```", section, re.S):
        if language == "yaml":
            config = yaml.safe_load(block)
            quick = QUICK["study" if "window" in config else "phenotype" if "encoder" in config else "pretrain"]
            Path(block.split()[1]).write_text(yaml.safe_dump(config | quick))
        else:
            for line in block.splitlines():
                assert CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False).exit_code == 0, line


def test_from_an_export_to_a_champion_and_the_same_from_python(client):
    notes, stays = cohort(600)
    notes.rename({"case_id": "hadm_id", "time": "charttime"}).write_csv("notes.csv")
    stays.drop("split").rename(
        {"case_id": "hadm_id", "group": "subject_id", "start": "intime", "label": "died"}
    ).write_csv("stays.csv")

    follow("From a hospital")
    exec(blocks((ROOT / "docs/tutorial.md").read_text(), "python")[0], {})

    assert len(Path("scores.csv").read_text().splitlines()) == 601
    assert len(runs(client, "study")) == 2


def test_the_mortality_table(client, corpora, tmp_path):
    mimic_with_notes(corpora / "mimic3_demo", tmp_path / "mimic-iii")
    follow("The paper's mortality table")
    assert len(runs(client, "arm")) == 9


def test_an_encoder_and_a_phenotype(client):
    coded, codes = charts(200, seed=1)
    for name, table in (("coded", coded), ("codes", codes), ("charts", charts(60, seed=1)[0])):
        table.write_csv(f"{name}.csv")
    follow("An encoder")
    assert "asthma_probability" in Path("phenotypes.csv").read_text()


@pytest.mark.usefixtures("client")
def test_the_contributors_method(tmp_path, monkeypatch):
    exec(blocks((ROOT / "docs/contributing.md").read_text(), "python")[0], module := {})
    monkeypatch.setitem(METHODS, "born_again", module["arms"])

    outcome = lupiet.study(write_study(tmp_path, methods=["born_again"]))

    assert (outcome.winner, outcome.trainings) == ("born_again-3d", 3)
