"""The saved views of the MLflow UI: installing those of `dashboards/views`, and linking to them."""

import shlex
from string import Template
from typing import Any

import yaml

from lupiet_mlflow.reporting.page import DASHBOARDS
from lupiet_mlflow.tracking.private_api import save_view, saved_views
from lupiet_mlflow.tracking.runs import Run
from lupiet_mlflow.tracking.store import store_uri, without_password

LOCAL_UI = "http://127.0.0.1:5000"
_PREFIX = "lupiet-"
_CHART_DEFAULTS = {"scaleType": "linear", "xAxisKey": "step", "lineSmoothness": 0, "runsCountToCompare": 100}


def install_views(run: Run, metric: str, *views: str) -> None:
    for view in views:
        saved = _view(view, metric)
        state = _state(saved, lowest_first=metric == "brier")
        save_view(run.client, run.experiment_id, _PREFIX + view, saved["name"], state)


def links(run: Run, address: str) -> dict[str, str]:
    """To the run's report, and to each view that its experiment has."""
    runs = f"{address.rstrip('/')}/#/experiments/{run.experiment_id}/runs"
    views = [key.removeprefix(_PREFIX) for key in saved_views(run.client, run.experiment_id) if key.startswith(_PREFIX)]
    query = "workflowType=machine_learning&viewStateShareKey=lupiet-{}&compareRunsMode={}"
    return {"report": f"{runs}/{run.id}/artifacts/report.html"} | {
        v: f"{runs}?{query.format(v, _view(v)['opens_as'])}" for v in views
    }


def how_to_open(run: Run, *pages: str) -> str:
    uri = without_password(store_uri())
    served = uri.startswith(("http://", "https://"))
    found = links(run, uri if served else LOCAL_UI)
    start = (
        "Open:"
        if served
        else f"Start the UI with `lupiet ui`, or with:\n  mlflow ui --backend-store-uri {shlex.quote(uri)}"
    )
    return "\n".join([start, *(f"  {page}: {found[page]}" for page in pages)])


def _view(name: str, metric: str = "auroc") -> dict[str, Any]:
    text = (DASHBOARDS / "views" / f"{name}.yaml").read_text(encoding="utf-8")
    return dict(yaml.safe_load(Template(text).substitute(metric=metric)))


def _state(view: dict[str, Any], lowest_first: bool) -> dict[str, Any]:
    sections = view["charts"]
    return {
        "searchFilter": view["filter"],
        "orderByKey": view["order_by"],
        "orderByAsc": lowest_first,
        "selectedColumns": view["columns"],
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,
        "compareRunSections": [
            {"uuid": title, "name": title, "display": True, "isReordered": True, "columns": 2, "cardHeight": 340}
            for title in sections
        ],
        "compareRunCharts": [
            _CHART_DEFAULTS
            | chart
            | {"uuid": f"{title} {n}", "metricSectionId": title, "deleted": False, "isGenerated": False}
            for title, charts in sections.items()
            for n, chart in enumerate(charts)
        ],
    }
