import time
from unittest import mock

from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import TEMPORARILY_UNAVAILABLE

from lupiet_mlflow.tracking.runs import Run, create_run, flatten
from lupiet_mlflow.tracking.store import despite_drops, every_page, without_password


def test_a_run_whose_creation_was_cut_off_after_it_arrived_is_not_doubled(client, monkeypatch):
    create = client.create_run

    def cut_off(*arguments, **options):
        create(*arguments, **options)
        raise MlflowException("API request failed with exception ('Connection aborted.', ...)")

    monkeypatch.setattr(client, "create_run", cut_off)
    run_id = create_run(client, "0", "once", {})

    assert [run.info.run_id for run in client.search_runs(["0"])] == [run_id]


def test_a_search_is_followed_past_its_first_page(client):
    made = {create_run(client, "0", "run", {}) for _ in range(5)}
    found = every_page(lambda **page: client.search_runs(["0"], max_results=2, **page))
    assert {run.info.run_id for run in found} == made


def test_a_value_too_long_for_mlflow_is_cut_and_logged(client):
    run_id, params = create_run(client, "0", "run", {}), flatten({"codes": {"only": ["icd10cm:F11"] * 2000}})
    client.log_param(run_id, *params.popitem())
    assert len(client.get_run(run_id).data.params["codes.only"]) == 5000


def test_a_password_is_hidden_even_if_it_holds_an_at_sign():
    assert without_password("failed: postgresql://me:p@ss@db/x now") == "failed: postgresql://me:***@db/x now"


def test_a_column_name_that_mlflow_would_refuse_stays_out_of_a_params_key():
    assert list(flatten({"data": {"dates": {"Note time (local)": False}}})) == ["data.dates"]


def test_a_write_is_repeated_after_a_wait_when_the_servers_database_is_busy(monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    write = mock.Mock(side_effect=[MlflowException("locked", TEMPORARILY_UNAVAILABLE)] * 2 + ["done"])
    assert (despite_drops(write), waits) == ("done", [0.5, 2])


def test_runs_are_counted_in_deleted_experiments_too(client):
    create_run(client, experiment := client.create_experiment("old"), "run", {"mark": "this"})
    client.delete_experiment(experiment)
    assert Run(client, "0", "any", {}, {}).count_tagged("mark", "this") == 1
