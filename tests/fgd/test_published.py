"""The GPU placements against the published fill tests, in the authors' own orders."""

import numpy as np
import pytest

from tests.fgd.published import LISTS, NAMES, as_offered, our_curve, pods_of, their_curve
from tests.fgd.runs import started, world_of


@pytest.mark.parametrize("name", LISTS)
@pytest.mark.parametrize("placement", NAMES)
def test_the_published_curve_is_matched(data, placement, name):
    ours, theirs = (curve(data, name, 42, placement) for curve in (our_curve, their_curve))
    assert ours == pytest.approx(theirs, abs=0.01)


@pytest.mark.parametrize("seed", range(43, 52))
def test_fgd_is_matched_at_the_other_seeds(data, seed):
    ours, theirs = (curve(data, "default", seed, "fgd") for curve in (our_curve, their_curve))
    assert ours == pytest.approx(theirs, abs=0.01)


@pytest.mark.parametrize("name", LISTS)
def test_lookahead_allocates_more_than_fgd(data, name):
    ours, theirs = our_curve(data, name, 42, "gpu_lookahead"), their_curve(data, name, 42, "fgd")
    assert ours[130] > theirs[130] + 0.3
    assert ours[100] > theirs[100]


def test_lookahead_keeps_room_for_large_pods_when_pods_leave(data):
    """At 80% load nearly all fit, but a placement that spreads small pods rejects a fifth."""
    nodes, draw = as_offered(data, "multigpu50", 42)[0][:300], np.random.default_rng(0)
    listed = pods_of(data, "multigpu50")
    pods = [listed[row] for row in draw.integers(len(listed), size=6000)]
    demand = np.array([pod.gpus * pod.each for pod in pods])
    stay = 0.8 * 1000 * sum(node.gpus for node in nodes) / demand.mean()
    runtimes = np.ceil(draw.exponential(stay, len(pods))).astype(int).tolist()
    is_started = started(world_of(nodes, pods, "gpu_lookahead", listed, runtimes))
    assert demand[~is_started].sum() < 0.02 * demand.sum()
