"""The real MLflow UI and the reports, in headless Chromium."""

import shutil
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

import lupiet_mlflow as lupiet
from lupiet_mlflow.tracking.lookup import reported_run
from lupiet_mlflow.tracking.views import links
from tests.charts import write_phenotype, write_pretraining
from tests.cohorts import artifact, cohort, write_study
from tests.processes import LUPIET, free_port, listening
from tests.wards import ward, write_ward

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed.")]
HOSTILE = "<img src=x onerror=document.title='run'>"
expect.set_options(timeout=40_000)
MEASURE = """() => ({
    tooWide: [...document.querySelectorAll("html, .table")].filter(e => e.scrollWidth > e.clientWidth + 1).length,
    smallestText: Math.min(99, ...[...document.querySelectorAll("svg text")].map(
        e => parseFloat(getComputedStyle(e).fontSize) * Math.hypot(e.getScreenCTM().a, e.getScreenCTM().b))),
})"""


@pytest.fixture(scope="module")
def ui(workplace, tmp_path_factory):
    """Two studies in one experiment, of which the first is promoted and monitored, and one of each other job."""
    folder, port = tmp_path_factory.mktemp("ui"), free_port()
    with workplace(folder) as client:
        settings = {"methods": ["baseline", "lupiet"], "search": {"distillation_trials": 3}, "window": ["24h", "12h"]}
        config = write_ward(folder, ward(600), training={"epochs": 5, "learning_rate": 0.02}, **settings)
        outcomes = {"ward": lupiet.study(config)}
        lupiet.promote(config)
        outcomes["monitor"] = lupiet.monitor("models:/icu@champion", "study-notes.csv", "study-stays.csv")
        classes = write_study(folder, cohort(classes=(HOSTILE, "well", "ill")), "classes.yaml", methods="linear")
        outcomes["classes"] = lupiet.study(classes)
        outcomes["pretraining"] = lupiet.pretrain(write_pretraining(folder))
        outcomes["phenotype"] = lupiet.phenotype(write_phenotype(folder, layers="pool"))
        with listening(port, *LUPIET, "ui", "--port", port) as address:
            yield SimpleNamespace(
                address=address,
                links={
                    name: links(reported_run(client, outcomes[name].run_id), address) for name in ("ward", "classes")
                },
                files={name: artifact(client, own.run_id, "report.html").as_uri() for name, own in outcomes.items()},
            )


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.route(lambda url: not url.startswith(("http://127.0.0.1", "file:", "blob:")), lambda route: route.abort())
    yield page
    page.close()


@pytest.mark.parametrize(
    ("report", "opening", "sections"),
    [
        (
            "ward",
            "models:/icu-12h/1 predicts",
            ["At 12h: By subgroup: site", "At 24h: Against the scores in use", "Searches"],
        ),
        ("classes", "models:/icu/2 predicts “label”, which has 3 classes", ["Each class", "The cohort"]),
        ("pretraining", "models:/encoder/1", ["Training", "The cohort"]),
        ("phenotype", "models:/phenotypes/1 finds “asthma”, “gout”", ["Each label", "The cohort"]),
        ("monitor", "No drift was found", ["Checks"]),
    ],
)
def test_each_report_loads_nothing_and_is_legible_at_any_width(ui, page, report, opening, sections):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(ui.files[report])

    headings = page.locator("h2").all_inner_texts()
    assert opening in page.locator(".box").first.inner_text()
    assert (set(sections) - set(headings), headings[-1], requested) == (set(), sections[-1], [ui.files[report]])
    for width in (
        380,
        480,
        510,
        800,
        1280,
    ):  # MLflow's pane is 380 px wide in a window of 800, and 510 in one of 1,280.
        page.set_viewport_size({"width": width, "height": 900})
        measured = page.evaluate(MEASURE)
        assert (width, measured["tooWide"], measured["smallestText"] >= 11) == (width, 0, True)


def test_a_class_name_stays_text(ui, page):
    page.goto(ui.files["classes"])
    expect(page.get_by_text(f"class {HOSTILE}")).to_be_visible()
    assert page.title() == "icu"


def test_the_report_renders_inside_mlflows_pages_for_models(ui, page):
    page.goto(ui.links["ward"]["report"])
    expect(page.frame_locator("iframe").first.locator("#summary")).to_contain_text("models:/icu/1")
    expect(page.get_by_role("link", name="Playground")).to_have_count(0)


@pytest.mark.parametrize(
    ("study", "view", "shown", "marks"),
    [
        ("ward", "arms", ["score-news2", "teacher-3d"], ["place", "icu/1", "test/auroc_ensemble"]),
        ("classes", "arms", ["linear"], ["place", "icu/2"]),
        ("ward", "search", ["lupiet-3d trial 0", "lupiet-3d trial 2"], ["validation/auroc", "yes"]),
        ("ward", "curves", ["baseline seed 0", "teacher-3d seed 0"], []),
        ("ward", "monitoring", ["icu batch 1"], []),
    ],
)
def test_each_saved_view_shows_its_own_studys_runs(ui, page, study, view, shown, marks):
    page.goto(ui.links[study][view])

    for name in shown:
        expect(page.get_by_role("link", name=name, exact=True)).to_have_count(1)
    expect(page.get_by_role("link", name="linear" if study == "ward" else "baseline", exact=True)).to_have_count(0)
    for mark in marks:
        expect(page.locator(".ag-root").get_by_text(mark, exact=True).first).to_be_in_viewport()
    if view == "arms":
        expect(page.locator('.ag-center-cols-container [row-index="0"]')).to_contain_text(marks[1])
    if not marks:
        expect(page.locator(".js-plotly-plot").first).to_be_visible()


def test_the_champions_page_has_its_card_and_leads_to_a_model_that_is_registered(ui, page):
    page.goto(f"{ui.address}/#/models/icu/versions/1?workflowType=machine_learning")
    for text in ("champion", "Operating point", "Required columns", "made-up-1", "Inputs (5)", "Outputs (4)"):
        expect(page.get_by_text(text).first).to_be_attached()

    page.locator('a[href*="/models/m-"]').first.click()
    expect(page.get_by_text("v1", exact=True).first).to_be_visible()
