"""The manual is whole, and its examples give what it says. tests/manual runs every one."""

import re

import pytest

import gpuacs
import pipeline
from gpuacs import Scenario, simulate
from gpuacs.results.metrics import METRICS
from gpuacs.scenario.combinations import REFUSALS
from gpuacs.scenario.sources import as_scenario, shipped
from gpuacs.text import yaml12
from pipeline.study.model import read_study
from tests.conftest import ROOT
from tests.manual.pages import PAGES, name_of, prose_of


def example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)[1]


def test_the_scenario():
    assert as_scenario(yaml12.load(example("scenarios.md", "yaml"))) != Scenario()


def test_the_study():
    assert read_study(yaml12.load(example("studies.md", "yaml")), []).runs == 3 * 10


def test_the_workload_file(tmp_path):
    (tmp_path / "workload.yaml").write_text(example("workloads.md", "yaml"))
    assert simulate({"workload.trace": tmp_path / "workload.yaml"}).summary["makespan"] == 80


def test_the_python():
    names = {}
    exec(example("commands.md", "python"), names)
    assert [result.scenario.scheduler.queue for result in names["results"]] == ["fcfs", "spf"]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    listed = re.findall(r"(?m)^\| \[.*?\]\(docs/(.*?)\)", prose_of(PAGES[0]))
    assert sorted(listed) == sorted(str(page.relative_to(ROOT / "docs")) for page in PAGES[1:])


def test_the_public_names_are_those_listed():
    listed = re.findall(r"(?m)^\| `@?(\w+\.\w+)", prose_of(ROOT / "docs" / "commands.md"))
    public = [f"{each.__name__}.{name}" for each in (gpuacs, pipeline) for name in each.__all__]
    assert sorted(listed) == sorted(public)


def test_every_metric_and_shipped_study_is_named():
    named = set(re.findall(r"`([\w-]+)`", " ".join(map(prose_of, PAGES))))
    assert {name.removeprefix("steady_") for name in METRICS} <= named
    assert [s for s in shipped("study") if f"`{s}`" not in prose_of(ROOT / "docs/studies.md")] == []


def test_the_table_of_refusals_is_that_of_the_code():
    rows = re.findall(
        r"(?m)^\| ([a-z][^|]*) \| ([^|]*) \| ([^|]*) \|$", prose_of(ROOT / "docs/combinations.md")
    )
    assert rows == [(each.one, each.other, each.reason) for each in REFUSALS]
