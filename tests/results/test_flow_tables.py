"""The columns of links that share their cables, on a case worked out by hand."""

import numpy as np
import pytest

from gpuacs.engine.codes import NONE
from tests.cases import fat_tree, pair
from tests.engine.problems import prepared, rebuilt, result_of


def test_a_transfer_and_a_steady_link_share_a_path():
    # Each gets 500 Mbps until the 5 Gbit have arrived at 10 s. B is then halfway through 10 s.
    jobs = [pair("A", 0, 4, "1Gbps", cpu=1), pair("B", 0, 10, "1Gbps", cpu=1)]
    arrays = {"link_volume": np.array([625_000_000, NONE]), "server": np.array([0, 1, 0, 1], "i4")}
    run = prepared({"datacenter": fat_tree(2, cpu=4)}, jobs)
    result = result_of(rebuilt(run, arrays, shares_cables=True))
    assert result.links["volume"].to_list() == [625_000_000, None]
    expected = np.array([(10, 500), (15, 10_000 / 15)])
    assert result.links["end", "mean_mbps"].to_numpy() == pytest.approx(expected, rel=1e-5)
    assert result.requests["slowdown"].to_list() == pytest.approx([2.5, 1.5], rel=1e-5)
    first, second = (
        result.network.filter(source=n)["forward_mbps", "backward_mbps"] for n in (0, 1)
    )
    assert first.row(0) == second.row(0)[::-1] == pytest.approx((1000, 0), rel=1e-5)
