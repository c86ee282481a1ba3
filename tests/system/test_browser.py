"""The real MLflow UI and the report, in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import lupiet_mlflow as lupiet
from lupiet_mlflow.tracking.lookup import reported_run
from lupiet_mlflow.tracking.views import links
from tests.cohorts import artifact, cohort, write_study
from tests.processes import LUPIET, free_port, listening

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed.")
HOSTILE = "<img src=x onerror=document.title='run'>"
expect.set_options(timeout=40_000)


@pytest.fixture(scope="module")
def ui(workplace, tmp_path_factory):
    """The links that `lupiet ui` gives for a study, and its report's file."""
    folder, port = tmp_path_factory.mktemp("ui"), free_port()
    with workplace(folder) as client:
        tables = cohort(classes=(HOSTILE, "well"))
        outcome = lupiet.study(
            write_study(folder, tables, methods=["baseline", "lupiet"], search={"distillation_trials": 3})
        )
        with listening(port, *LUPIET, "ui", "--port", port) as address:
            yield links(reported_run(client, None), address) | {
                "file": artifact(client, outcome.run_id, "report.html").as_uri()
            }


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": 2200, "height": 1000})
        page.route(lambda url: not url.startswith(("http://127.0.0.1", "file:", "blob:")), lambda route: route.abort())
        yield page
        browser.close()


def test_the_report_loads_nothing_and_keeps_class_names_as_text(ui, page):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(ui["file"])

    expect(page.locator("#verdict")).to_contain_text("The registered model is")
    expect(page.get_by_text(f"class {HOSTILE}")).to_be_visible()
    assert (requested, page.title(), page.locator("svg").count()) == ([ui["file"]], "icu", 4)


def test_the_report_renders_inside_mlflow(ui, page):
    page.goto(ui["report"])
    expect(page.frame_locator("iframe").first.locator("#verdict")).to_be_visible()


@pytest.mark.parametrize(
    ("view", "shown", "charts"),
    [
        ("arms", ["baseline", "lupiet-3d", "teacher-3d"], 0),
        ("curves", ["baseline seed 0", "teacher-3d seed 0"], 2),
        ("search", ["lupiet-3d trial 0", "lupiet-3d trial 2"], 2),
    ],
)
def test_each_saved_view_shows_its_runs(ui, page, view, shown, charts):
    page.goto(ui[view])

    for name in shown:
        expect(page.get_by_role("link", name=name, exact=True)).to_be_visible()
    expect(page.get_by_role("link", name="search lupiet-3d", exact=True)).to_have_count(0)
    if charts:
        expect(page.locator(".js-plotly-plot").nth(charts - 1)).to_be_visible()
    else:
        expect(page.get_by_role("columnheader", name="test/auroc_ensemble").first).to_be_visible()
