from mlflow.exceptions import MlflowException

from lupiet_mlflow.tracking.runs import create_run, flatten
from lupiet_mlflow.tracking.store import every_page, without_password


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
