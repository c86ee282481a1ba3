"""A real `mlflow models serve`."""

import os
import sys
from pathlib import Path

import mlflow
import polars as pl
import pytest
import requests

import lupiet_mlflow as lupiet
from tests.cohorts import NAME, cohort, request, write_study
from tests.processes import MLFLOW, free_port, listening, run

ROWS = request(*cohort(2, seed=5)).assign(case_id=["007"] * 4 + ["7"] * 4).astype(str)


@pytest.fixture(scope="module")
def served(workplace, tmp_path_factory):
    """The address, and the probabilities that the model gives `ROWS` in Python."""
    folder, port = tmp_path_factory.mktemp("served"), free_port()
    with workplace(folder):
        uri = lupiet.study(write_study(folder)).model_uri
        expected = mlflow.pyfunc.load_model(uri).predict(ROWS).probability.tolist()
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        command = [*MLFLOW, "models", "serve", "-m", uri, "--env-manager", "local", "--port", port]
        with listening(port, *command, env=os.environ | {"PATH": path}) as address:
            yield f"{address}/invocations", expected


def post(served, rows, **body):
    return requests.post(served[0], json={"dataframe_records": rows.to_dict("records"), **body})


def zoned(column):
    times = pl.Series(ROWS[column]).str.to_datetime(time_zone="UTC").dt.convert_time_zone("Asia/Kolkata")
    return times.dt.strftime("%FT%T%:z").to_list()


@pytest.mark.parametrize(
    "send",
    [
        lambda served: post(served, ROWS),
        lambda served: post(served, ROWS.assign(case_id=[1] * 4 + [2] * 4, unused="x")),
        lambda served: post(served, ROWS.assign(time=zoned("time"), start=zoned("start"))),
        lambda served: requests.post(served[0], ROWS.to_csv(index=False), headers={"Content-Type": "text/csv"}),
        lambda served: requests.post(
            served[0], ROWS.rename(columns=str.upper).to_csv(index=False), headers={"Content-Type": "text/csv"}
        ),
        lambda served: post(served, ROWS.rename(columns={"case_id": "Case ID", "time": "TIME"})),
        lambda served: requests.post(served[0], json={"inputs": ROWS.to_dict("list")}),
        lambda served: requests.post(served[0], json={"instances": ROWS.to_dict("records")}),
        lambda served: requests.post(served[0], json={"dataframe_split": ROWS.to_dict("split")}),
    ],
    ids=["json", "numeric ids", "zoned times", "csv", "respelt csv", "respelt", "inputs", "instances", "split"],
)
def test_each_form_of_a_request_gets_the_same_answer(served, send):
    answers = send(served).json()["predictions"]
    assert [answer["probability"] for answer in answers] == pytest.approx(served[1])


@pytest.mark.parametrize("name", ["as_of", "AsOf", "asOf", "AS-OF", "As Of"])
def test_as_of_is_applied_however_it_is_spelt(served, name):
    expected = post(served, ROWS[:1]).json()["predictions"][0]["probability"]
    moment = "2030-01-13 10:00"
    rows = ROWS[:4].assign(**{name: moment})
    for response in (
        post(served, rows),
        post(served, ROWS[:4], params={name: moment}),
        requests.post(served[0], json={"inputs": rows.to_dict("list")}),
        requests.post(served[0], json={"instances": rows.to_dict("records")}),
    ):
        assert response.json()["predictions"][0]["probability"] == pytest.approx(expected)
    assert expected != pytest.approx(served[1][0])
    assert "takes only the params as_of" in post(served, ROWS, params={"as_at": moment}).json()["message"]


def test_an_empty_window_is_null_with_a_reason(served):
    empty, scored = post(served, ROWS[2:], params={"as_of": "2030-01-14 21:00"}).json()["predictions"]
    assert empty == {
        "case_id": "007",
        "prediction": None,
        "probability": None,
        "reason": "no text in window 24h",
        "window_open": False,
    }
    assert scored["window_open"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (ROWS.drop(columns="start"), "no column 'start'"),
        (ROWS.assign(time=NAME), "row 1 (and 7 more): column 'time' is not a date"),
        (ROWS.assign(time=zoned("time")), "times with a zone"),
        (ROWS.assign(case_id=None), "column 'case_id' is empty"),
    ],
    ids=["column", "time", "zones", "id"],
)
def test_bad_content_gets_a_400_that_names_the_cause_and_not_the_note(served, rows, cause):
    response = post(served, rows.assign(text=f"Seen: {NAME}"))
    assert response.status_code == 400
    assert cause in response.json()["message"]
    assert NAME not in response.text


ONLY_THESE = """if True:
    import sys
    from importlib import metadata
    from packaging.requirements import Requirement
    from packaging.utils import canonicalize_name

    listed, waiting = set(), [Requirement(line.strip()) for line in open(f"{sys.argv[1]}/requirements.txt")]
    while waiting:
        if (name := canonicalize_name(waiting.pop().name)) not in listed:
            listed.add(name)
            needs = map(Requirement, metadata.requires(name) or ())
            waiting += [need for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
    for module, names in metadata.packages_distributions().items():
        if not listed & set(map(canonicalize_name, names)) and module not in (*sys.modules, "lupiet_mlflow"):
            sys.modules[module] = None

    import mlflow, pandas
    print(mlflow.pyfunc.load_model(sys.argv[1]).predict(pandas.read_csv(sys.argv[2])).probability.notna().sum())
    print(sys.modules["lupiet_mlflow"].__file__)
"""


@pytest.mark.parametrize("reads_vectors", [False, True])
@pytest.mark.slow
def test_a_model_runs_on_its_own_code_and_listed_requirements_alone(client, tmp_path, tiny_transformer, reads_vectors):
    model = {"model": {"type": "document_lstm", "encoder": str(tiny_transformer)}} if reads_vectors else {}
    uri = lupiet.study(write_study(tmp_path, **model)).model_uri
    folder = mlflow.artifacts.download_artifacts(uri, dst_path=str(tmp_path / "model"))
    ROWS.assign(case_id=list("aaaabbbb"), text="<p>" + ROWS.text).to_csv("request.csv")

    done = run(sys.executable, "-I", "-c", ONLY_THESE, folder, "request.csv")

    assert done.stdout.split() == ["2", str(Path(folder, "code/lupiet_mlflow/__init__.py"))], done.stderr
