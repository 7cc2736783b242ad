"""Shared GPUs and lent quotas, on cases worked out by hand."""

import numpy as np
import pytest

from gpuacs.build.site import NO_LIMIT, Limits, Site
from gpuacs.engine.codes import NONE, Counted, Reclaim
from tests.cases import fat_tree, job, pool, starts
from tests.engine.problems import prepared, rebuilt, result_of


def sharing(datacenter, requests, shares, **scheduler):
    run = prepared({"datacenter": datacenter, "scheduler": scheduler}, requests)
    return result_of(rebuilt(run, {"gpu_share": np.array(shares)}))


@pytest.mark.parametrize("dispatch", ["greedy", "strict", "easy", "reserve"])
def test_a_share_never_spans_two_gpus(dispatch):
    requests = [job(name, 0, 10, cpu=1) for name in "ABC"]
    result = sharing(pool(cpu=8, gpu=2), requests, [600, 600, 600], dispatch=dispatch)
    assert starts(result) == {"A": 0, "B": 0, "C": 10}
    assert result.summary["gpu_footprint"] == pytest.approx(1.8 * 10 / (2 * 20))


@pytest.mark.parametrize("dispatch", ["easy", "reserve"])
def test_a_share_does_not_take_the_gpu_that_is_planned_for_a_whole_one(dispatch):
    requests = [job("A", 0, 10, cpu=1), job("B", 1, 10, cpu=1, gpu=1), job("C", 2, 50, cpu=1)]
    requests.append(job("D", 3, 5, cpu=1))
    result = sharing(pool(cpu=8, gpu=1), requests, [250, 0, 250, 250], dispatch=dispatch)
    assert starts(result) == {"A": 0, "B": 10, "C": 20, "D": 3}


def test_what_no_typical_pod_can_use_is_stranded():
    requests = [job(name, 0, 10, cpu=1) for name in "AB"]
    result = sharing(fat_tree(2, cpu=8, gpu=2), requests, [700, 700], placement="first_fit")
    assert result.summary["gpu_fragmentation"] == pytest.approx(0.6 / 4)


def cohort(class_of, reclaim=0, kept=0):
    """Two quotas of 4 cores that lend to each other. The second keeps so many."""
    most, nominal, keeps = (np.full((3, len(Counted)), each) for each in (NO_LIMIT, NO_LIMIT, 0))
    most[2, Counted.CPU], nominal[:2, Counted.CPU] = 8000 - 1000 * kept, 4000
    keeps[1, Counted.CPU] = 1000 * kept
    numbers = (np.array(each, np.int32) for each in (class_of, [0, 1, 2], [0, 1], [2, 2, NONE]))
    ahead, rights = np.full(most.shape, np.inf), np.full(3, reclaim, np.int8)
    return Site(limits=Limits(("a", "b", "both"), most, ahead, *numbers, keeps, nominal, rights))


@pytest.mark.parametrize(
    ("reclaim", "kept", "expected"),
    [
        (0, 0, {"A1": 0, "A2": 1, "B": 100}),
        (Reclaim.BORROWED_ANY, 0, {"A1": 0, "A2": 1, "B": 5}),
        (0, 1, {"A1": 0, "A2": 100, "B": 5}),
    ],
)
def test_a_quota_lends_what_it_does_not_keep_and_may_take_it_back(reclaim, kept, expected):
    requests = [job("A1", 0, 100, cpu=4), job("A2", 1, 100, cpu=4), job("B", 5, 10, cpu=4)]
    settings = {"datacenter": pool(cpu=64), "scheduler": {"preemption": "requeue"}}
    result = result_of(prepared(settings, requests, site=cohort([0, 0, 1], reclaim, kept)))
    assert starts(result) == expected
    stopped = result.attempts.filter(cause="preempted")["request"].to_list()
    assert stopped == ["A2"] * bool(reclaim)
