"""The GPU placements as a user reaches them, through scenarios."""

import pytest

import gpuacs
from gpuacs.errors import InputError
from tests.cases import job, pool, simulate, starts
from tests.conftest import ROOT
from tests.fgd.runs import PLACEMENTS

LISTS = {
    "datacenter.file": ROOT / "configs/gpus/nodes.csv",
    "workload": {"trace": ROOT / "configs/gpus/pods.csv", "fill": 1.3},
}


def fill(placement, **parameters):
    return gpuacs.simulate(
        LISTS | {"scheduler": {"placement": placement, "parameters": parameters}}
    )


@pytest.mark.parametrize("placement", PLACEMENTS)
def test_a_pool_needs_no_scores(placement):
    requests = [job(name, 0, 10, cpu=1, gpu=1) for name in "AB"]
    assert starts(simulate(pool(cpu=8, gpu=1), requests, placement=placement)) == {"A": 0, "B": 10}


def test_lookahead_beats_fgd_on_the_shipped_lists():
    ours, theirs = (fill(each).summary["gpu_allocation"] for each in ("gpu_lookahead", "fgd"))
    assert ours > theirs + 0.003


@pytest.mark.parametrize(
    ("name", "default", "other"),
    [("horizon", 50, 1), ("scarcity", 0.4, 0), ("large_pods", 0.03, 0)],
)
def test_each_parameter_has_its_default_and_an_effect(name, default, other):
    unset, same, changed = (
        fill("gpu_lookahead", **given).containers["server"].to_list()
        for given in ({}, {name: default}, {name: other})
    )
    assert unset == same != changed


@pytest.mark.parametrize(
    ("given", "cause"),
    [({"horizon": 0}, "0 is not from 1 to 1,000,000"), ({"horizn": 9}, '"horizon"')],
)
def test_a_wrong_parameter_is_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        fill("gpu_lookahead", **given)
