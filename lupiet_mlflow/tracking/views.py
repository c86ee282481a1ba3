"""The MLflow UI: where it is, and how to start it."""

import shlex

from lupiet_mlflow.tracking.store import store_uri, without_password

LOCAL_UI = "http://127.0.0.1:5000"


def view_link(address: str, experiment_id: str, view: str = "arms") -> str:
    return f"{address.rstrip('/')}/#/experiments/{experiment_id}/runs?workflowType=machine_learning"


def how_to_open(experiment_id: str, view: str = "arms") -> str:
    uri = without_password(store_uri())
    if uri.startswith(("http://", "https://")):
        return f"Compare the runs at {view_link(uri, experiment_id, view)}"
    return (
        f"To compare the runs, start the UI:  mlflow ui --backend-store-uri {shlex.quote(uri)}\n"
        f"and open {view_link(LOCAL_UI, experiment_id, view)}"
    )


def links(address: str, experiment_id: str, run_id: str) -> dict[str, str]:
    report = (
        f"{address.rstrip('/')}/#/experiments/{experiment_id}/runs/{run_id}/artifacts/report.html"
    )
    return {"report": report} | {
        view: view_link(address, experiment_id, view) for view in ("arms", "curves", "search")
    }
