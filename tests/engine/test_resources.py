"""Resources beyond CPU, memory and GPUs."""

import numpy as np
import pytest

from gpuacs.engine.state.inputs import Extras
from tests.cases import column, job
from tests.engine.neighbours.cases import servers
from tests.engine.problems import prepared, result_of

PLACEMENTS = ["ahp", "first_fit", "locality", "round_robin", "random"]


@pytest.mark.parametrize("placement", PLACEMENTS)
@pytest.mark.parametrize("dispatch", ["greedy", "easy", "reserve"])
def test_a_further_resource_limits_pods_under_every_policy(placement, dispatch):
    """The last of three servers has three devices, and A, B and C want two, two and one."""
    asked = np.array([2, 1])
    kinds, first, resource = (np.array(a, np.int32) for a in ([1, 1, 2, 0], [0, 0, 1, 2], [0, 0]))
    devices = Extras(1, np.array([0, 0, 3]), kinds, first, resource, needs=asked, holds=asked)
    scheduler = {"placement": placement, "dispatch": dispatch}
    settings = {"datacenter": servers(3, cpu=8), "scheduler": scheduler}
    result = result_of(prepared(settings, [job(n, 0, 10, cpu=1) for n in "ABCD"], extras=devices))
    assert column(result, "start") == {"A": 0, "B": 10, "C": 0, "D": 0}
    assert result.containers["server"].to_list()[:3] == [2, 2, 2]
