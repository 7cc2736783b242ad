"""Each kind of report in a real browser with no network, on a phone and on a desk."""

import html
import re
import shutil

import numpy as np
import polars as pl
import pytest

from pipeline.report.writing import write_report
from tests.pipeline.cli.test_sweep import BROWSER_FLAGS
from tests.pipeline.report import figures
from tests.pipeline.report.folders import CROWDED, SCRIPT, run_into, sweep_into
from tests.pipeline.store.folders import tune

ODD_NAMES = [SCRIPT, "constructor", "\"]+'\\"]
TABLES = """() => [...document.querySelectorAll('table')].map(table => ({
    title: table.parentNode.previousElementSibling?.textContent,
    text: table.closest('section').querySelector('p')?.textContent,
    rows: [...table.rows].map(row => [...row.cells].map(cell => cell.textContent))}))"""
# The marks that can be pointed at, with the data that they were drawn from.
PLOTS = """() => [...document.querySelectorAll('figure')].map(figure => ({
    name: figure.id, title: figure.querySelector('h3').textContent,
    panels: [...figure.querySelectorAll('.panels > div')].map(panel => ({
        ...Object.fromEntries([...panel.querySelectorAll('.role-axis-title text')].map(
            title => [title.__data__.angle ? 'y' : 'x', title.textContent])),
        marks: [...panel.querySelectorAll('.role-mark > *')].map(mark => mark.__data__)
            .filter(item => item.tooltip && item.mark.marktype != 'rule')
            .map(item => ({...item.datum}))}))}))"""
UNREADABLE = """() => [...document.querySelectorAll('td, th, figure text')].filter(each => {
    const box = each.getBoundingClientRect();
    if (!box.width || each.closest('details:not([open])') || each.__data__?.opacity === 0) return;
    return box.left < 0 || box.right > innerWidth || Math.max(box.height, box.width) < 11;
}).map(each => each.textContent)"""


def log():
    """Two weeks of jobs, which a site ran with longer waits than a replay gives."""
    dice, count = np.random.default_rng(1), 300
    submit = np.sort(dice.integers(0, 14 * 86400, count)) * (np.arange(count) > 0)
    return pl.DataFrame(
        {
            "id": [SCRIPT, *map(str, range(1, count))],
            "submit": submit,
            "recorded_start": submit + dice.integers(0, 9 * 86400, count),
            "runtime": dice.integers(60, 30_000, count),
            "cpu": dice.choice([1, 2, 3, 8], count),
            "user": dice.choice(ODD_NAMES, count),
            "partition": dice.choice(["short", "long"], count),
        }
    )


def a_run(folder):
    workload = {"trace": log(), "split": "ring"}
    datacenter = {"topology": "tree", "fanout": [2, 2], "server.cpu": 4}
    return figures.Run(run_into(folder, {"datacenter": datacenter, "workload": workload}))


def a_logs_sweep(folder):
    policies = {}, {"scheduler.queue": "spf"}, {"scheduler.dispatch": "strict"}
    base = {"workload.trace": log(), "datacenter": {"topology": "pool", "server.cpu": 16}}
    study = {"name": SCRIPT, "base": base, "variants": dict(zip(ODD_NAMES, policies, strict=True))}
    return figures.Sweep(sweep_into(folder, study), is_exact=True)


def three_settings(folder):
    grid = {
        "scheduler.placement": ["best_fit", "topsis"],
        "scheduler.queue": ["fcfs", "spf"],
        "workload.requests": [300, 400],
    }
    base = CROWDED | {"scheduler.dispatch": "greedy"}
    return figures.Sweep(sweep_into(folder, {"base": base, "grid": grid, "repetitions": 3}))


def a_tuning(folder):
    search = {"scheduler.weights.cpu": [0, 1], "scheduler.placement": {"choice": ["ahp", "topsis"]}}
    goals = {"maximize": "acceptance_ratio", "constraints": {"utility": {"min": 0.5}}}
    tune({"base": CROWDED, "tune": goals | {"search": search, "trials": 6, "confirm": 2}}, folder)
    return figures.Tuning(folder)


EXPECTED_PLOTS = {
    a_run: "waits waits-by-arrival waits-by-size over-time gantt servers link-load",
    a_logs_sweep: "bars waits-by-size mean-and-tail waits-1",
    three_settings: "bars lines-1 mean-and-tail trade-off waits-1 waits-2 use",
    a_tuning: "bars search searched-values goals trade-off use",
}


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)


def opened(browser, folder, width):
    """The report as MLflow shows it: alone, in a frame that may only run scripts."""
    write_report(folder)
    context = browser.new_context(offline=True, viewport={"width": width, "height": 800})
    page, faults = context.new_page(), []
    page.on("request", lambda request: faults.append(request.url))
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    report = html.escape((folder / "report.html").read_text("utf-8"))
    style = "position: fixed; inset: 0; width: 100%; height: 100%; border: 0"
    page.set_content(f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{report}"></iframe>')
    page.frames[1].wait_for_selector("body[data-drawn]", timeout=90_000)
    return page, page.frames[1], faults


def check_tables(frame, expected):
    for table in frame.evaluate(TABLES):
        head, *body = table["rows"]
        first = head.pop(at := int(head[0] == "Rank"))
        rows = {row.pop(at): dict(zip(head, row, strict=True)) for row in body}
        if isinstance(expected, figures.Run):
            expected.check_table(first, rows)
        elif first == "Configuration":
            expected.condition = table["title"] if table["title"].startswith("requests=") else ""
            expected.check_ranking(rows)
        elif first in ("Setting", "Trial"):
            (expected.check_values if first == "Setting" else expected.check_trials)(rows)
        else:
            named = re.findall("“(.*?)”", table["text"])  # before and after, or only the baseline
            expected.check_groups(first, rows, named[0], named[-1])


def check_plots(frame, expected):
    plots = frame.evaluate(PLOTS)
    for plot in plots:
        expected.condition = plot["title"].partition(": ")[2]
        for panel in plot["panels"]:
            assert panel["marks"]
            getattr(expected, re.sub(r"-\d+$", "", plot["name"]).replace("-", "_"))(panel)
    return [plot["name"] for plot in plots]


def check_controls(frame):
    """Sorting, hiding a series and pointing, in the report of the log's sweep."""
    ranking = frame.locator("table").first
    ranking.get_by_role("button", name="Longest delay").click()
    assert ranking.locator("td:first-child").all_text_contents() != ["1", "2", "3"]
    longest = ranking.locator("td:nth-child(7)").evaluate_all(
        "all => all.map(c => +c.dataset.value)"
    )
    assert longest == sorted(longest)
    points = frame.locator("#mean-and-tail .mark-symbol path")
    frame.locator("#mean-and-tail").get_by_role("button", name=ODD_NAMES[2]).click()
    points.nth(2).wait_for(state="detached")
    points.first.hover()
    assert frame.locator("#vg-tooltip-element").inner_text().startswith(f"{SCRIPT}\nmean delay: ")
    assert (frame.title(), frame.inner_text("h1")) == (f"{SCRIPT} - gpuacs", SCRIPT)


def check_zoom(page, frame):
    panel = frame.locator("#over-time .panels > div").first
    panel.hover()
    before = panel.locator(".role-axis-label").first.text_content()
    page.keyboard.down("Control")
    page.mouse.wheel(0, -1000)
    page.keyboard.up("Control")
    panel.locator(".role-axis-label").first.filter(has_not_text=before).wait_for()


@pytest.mark.parametrize("make", EXPECTED_PLOTS)
def test_every_figure_is_that_of_the_files_and_can_be_read(browser, tmp_path, make):
    expected = make(tmp_path)
    page, frame, faults = opened(browser, tmp_path, 390)
    check_tables(frame, expected)
    names = check_plots(frame, expected)
    assert names == EXPECTED_PLOTS[make].split()
    assert {path.stem for path in (tmp_path / "plots").iterdir()} == set(names)
    inks = []
    for width, scheme in ((390, "dark"), (1280, "light")):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        frame.locator(f"#{names[0]} .panels").evaluate(
            "async (panels, least) => { while (panels.querySelector('svg').clientWidth < least) "
            "await new Promise(requestAnimationFrame) }",
            width / 3,
        )
        assert frame.evaluate("document.documentElement.scrollWidth") <= width
        assert frame.evaluate(UNREADABLE) == []
        inks.append(frame.locator("figure text").first.evaluate("t => getComputedStyle(t).fill"))
    assert inks == ["rgb(230, 233, 237)", "rgb(27, 31, 36)"]
    if make is a_logs_sweep:
        check_controls(frame)
    if make is a_run:
        check_zoom(page, frame)
        assert frame.locator(".warning ~ #answer").count() == 1
    assert not faults
    page.context.close()
