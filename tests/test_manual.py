"""The manual's examples work, and its links lead somewhere."""

import re

import pytest

from gpuacs import Scenario, simulate
from gpuacs.scenario.sources import as_scenario
from gpuacs.text import yaml12
from pipeline.study import read_study
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
