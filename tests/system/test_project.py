"""The project's files agree with each other and with the code."""

import re
import runpy
import sys
import tomllib
import zipfile

import pytest
import yaml
from packaging.requirements import Requirement

from lupiet_mlflow.workflows.config_files import read_config
from lupiet_mlflow.workflows.phenotyping.config import PhenotypeConfig
from lupiet_mlflow.workflows.pretraining.config import PretrainConfig
from lupiet_mlflow.workflows.study.config import StudyConfig
from tests.cohorts import ROOT
from tests.processes import run


def test_conda_yaml_has_the_packages_requirements_at_the_tested_versions():
    needed = [
        Requirement(line) for line in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    ]
    pins = dict(re.findall(r"^([\w-]+)==(.+)$", (ROOT / "constraints.txt").read_text(), re.M))

    assert yaml.safe_load((ROOT / "conda.yaml").read_text())["dependencies"][-1]["pip"] == [
        f"{r.name}=={pins[r.name]}" for r in needed
    ]
    # So the tests run at the lowest versions that the package admits.
    assert [r.name for r in needed if f">={pins[r.name]}" not in map(str, r.specifier)] == []


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("examples/**/*.yaml")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_every_example_loads_and_fits_the_editors_schema(path):
    import jsonschema

    raw = read_config(path)
    kind = StudyConfig if "window" in raw.values else PhenotypeConfig if "encoder" in raw.values else PretrainConfig
    assert raw.checked(kind).name == raw.values["name"]
    # Editors read YAML 1.2, in which 1e-4 is a number.
    jsonschema.validate(yaml.safe_load(re.sub(r"\b(\d)e-", r"\1.0e-", path.read_text())), kind.model_json_schema())


def test_the_config_reference_is_up_to_date():
    for path, text in runpy.run_path(str(ROOT / "scripts/generate_reference.py"))["files"]().items():
        assert path.read_text(encoding="utf-8") == text, "Run scripts/generate_reference.py."


def test_every_link_in_the_docs_leads_to_a_file():
    links = [
        (page, link)
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    ]
    assert [link for page, link in links if not (page.parent / link).exists()] == []


def test_the_wheel_holds_the_dashboards_and_nothing_beside_the_package(tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT, check=True)
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    assert {"lupiet_mlflow/dashboards/report.html", "lupiet_mlflow/dashboards/views/arms.yaml"} <= set(names)
    assert all(name.startswith("lupiet_mlflow") for name in names)
