"""Both kinds of report, in a real browser with no network."""

import json
import shutil

import pytest

from pipeline.report.writing import write_report
from tests.pipeline.cli.test_sweep import BROWSER_FLAGS
from tests.pipeline.report.folders import CROWDED, SCRIPT, run_into, sweep_into

PLOT_TEXT = """image => new DOMParser()
    .parseFromString(atob(image.src.split(',')[1]), 'image/svg+xml').documentElement.textContent"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)


def opened(browser, folder):
    """The page, and the text in each of its plots, once it is seen to be whole and inert."""
    write_report(folder)
    alone = shutil.copy(folder / "report.html", folder.parent / "alone.html")
    page, asked, faults = browser.new_context(offline=True).new_page(), [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("console", lambda message: faults.append(message.text))
    page.goto(alone.as_uri())
    assert [url for url in asked if not url.startswith("data:")] == [alone.as_uri()]
    assert not faults
    assert page.locator("script").count() == 0
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 600)")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    figures = page.locator("figure").all()
    return page, {f.get_attribute("id"): f.locator("img").evaluate(PLOT_TEXT) for f in figures}


def test_a_sweeps_report_leads_with_the_answer_and_keeps_names_as_text(browser, tmp_path):
    study = {
        "name": SCRIPT,
        "base": CROWDED,
        "variants": {"_packed\x01": {"scheduler.placement": "worst_fit"}, SCRIPT: {}},
        "repetitions": 3,
        "published": {"source": SCRIPT, "values": {SCRIPT: {"acceptance_ratio": 0.1234}}},
    }
    page, plots = opened(browser, sweep_into(tmp_path / "out", study))
    assert (page.title(), page.inner_text("h1")) == (f"{SCRIPT} - gpuacs", SCRIPT)
    assert page.inner_text("#answer").startswith(f"“{SCRIPT}” has the highest acceptance")
    assert page.locator("tbody tr").first.locator("td").all_inner_texts()[:2] == ["1", SCRIPT]
    assert page.get_by_role("cell", name="12.34", exact=True).is_visible()
    assert list(plots) == ["published", "bars", "trade-off", "distributions-1"]
    assert all(SCRIPT in text for text in plots.values())
    assert "_packed" in plots["trade-off"]  # Matplotlib is apt to drop such labels
    assert "Accepted (%)" in plots["bars"]


def test_a_runs_report_has_its_plots_and_keeps_names_as_text(browser, tmp_path):
    request = {
        "id": "<script>$^$</script>",
        "walltime": 10,
        "containers": [{"name": name, "cpu": 20} for name in "ab"],
        "links": [{"source": "a", "target": "b", "bandwidth": "100Mbps"}],
    }
    (tmp_path / "w.json").write_text(json.dumps({"requests": [request, request | {"id": "b"}]}))
    scenario = {"datacenter.k": 2, "workload.trace": tmp_path / "w.json"}
    page, plots = opened(browser, run_into(tmp_path / "out", scenario))
    assert "The mean delay was 5 s, and the longest 10 s." in page.inner_text("#answer")
    assert list(plots) == ["over-time", "gantt", "servers", "link-load"]
    assert request["id"] in plots["gantt"]
    assert all("Time (s)" in text for text in plots.values())
