"""A comparison on a log never sets easy against greedy unless the user says so."""

import pytest

from pipeline.study.model import read_study
from pipeline.tuning.search import read_search
from tests.formats.samples import WORKLOADS


@pytest.fixture
def base(tmp_path):
    (tmp_path / "log.swf").write_text(WORKLOADS["swf"])
    return {"workload.trace": tmp_path / "log.swf"}


@pytest.mark.parametrize("rival", ["topsis", "round_robin"])
def test_those_that_name_no_dispatch_all_backfill(base, rival):
    variants = {name: {"scheduler.placement": name} for name in ("ahp", rival)}
    study = read_study(
        {"base": base, "variants": variants | {"s": {"scheduler.dispatch": "strict"}}}, []
    )
    assert [c.scenario.scheduler.dispatch for c in study.configurations] == [
        "easy",
        "easy",
        "strict",
    ]

    tune = {"minimize": "mean_delay", "search": {"scheduler.placement": {"choice": ["ahp", rival]}}}
    space = read_search({"base": base, "tune": tune}, []).space
    assert {each.scheduler.dispatch for each in space.examples()} == {"easy"}
