"""The workload of a fill test, and the traffic of training jobs."""

import numpy as np
import pytest

from gpuacs.scale import CORE
from gpuacs.workload.fill import filled
from gpuacs.workload.splitting import ServerSizes, split
from tests.formats.samples import frames, replay, seconds

PODS = """name,cpu_milli,memory_mib,num_gpu,gpu_milli
c,1000,1,2,1000
a,1000,1,1,500
b,1000,1,0,0
"""


@pytest.mark.parametrize("text", [PODS, "id,submit,gpu\nc,9,2\na,,0.5\nb,0,0"])
def test_a_list_is_offered_as_listed_and_nothing_leaves(file, text):
    found = filled(frames(file(text), fill="as_listed"), "as_listed", 1, 0)
    assert found.requests["name"].to_list() == ["c", "a", "b"]
    assert (seconds(found, "submit"), seconds(found, "runtime")) == ([0, 1, 2], [3, 2, 1])


def test_a_list_is_drawn_from_or_cut_until_it_offers_its_share(file):
    pods = frames(file(PODS), fill=1.3)
    one, again, other = (filled(pods, 1.3, 100, seed) for seed in (1, 1, 2))
    assert one.digest() == again.digest() != other.digest()
    names = one.requests["name"]
    assert sorted(names[:3]) == ["a", "b", "c"] and names.is_unique().all()
    for seed in range(9):
        found = filled(pods, 1.3, 100, seed).arrays
        assert 129 < found.gpu.sum() + found.gpu_share.sum() / 1000 <= 131
        assert "c" not in filled(pods, 1.3, 1, seed).requests["name"]
    with pytest.raises(ValueError, match="the data centre has none"):
        filled(pods, 1.3, 0, 0)


def trained(file, text, pattern, **keys):
    servers = ServerSizes(*(np.full(200, each) for each in (64 * CORE, 10**12, 8)))
    return split(frames(file(text), split=pattern, **keys), servers, pattern, (1, 1)).arrays


@pytest.mark.parametrize(
    ("pattern", "pods", "links", "passes"),
    [
        ("all_reduce", 2, 2, 2),
        ("all_reduce", 4, 4, 2),
        ("all_to_all", 4, 12, 1),
        ("all_to_all", 18, 18 * 16, 1),
        ("all_to_all", 100, 100 * 16, 1),
    ],
)
def test_each_pod_sends_the_bytes_of_its_collective(file, pattern, pods, links, passes):
    found = trained(
        file, f"runtime,gpu\n100,{8 * pods}", pattern, iteration_size="1GB", iterations=50
    )
    assert found.gpu.tolist() == [8] * pods
    assert len(set(zip(found.link_source, found.link_target, strict=True))) == links
    rate = pytest.approx(passes * (pods - 1) / pods * 8e9 / 2, rel=1e-6)
    for ends in (found.link_source, found.link_target):
        assert np.bincount(ends, found.link_min) == rate


def test_a_tables_own_iterations_come_first(file):
    text = """submit,runtime,gpu,iteration_size_mb,iteration_time,iterations
        0,100,16,500,250ms,
        0,100,16,,,10
        0,100,16,,,"""
    found = trained(file, text, "all_reduce", iteration_size="1GB", iteration_time=4)
    assert found.link_max[::2].tolist() == [4e9 / 0.25, 8e9 / 10, 8e9 / 4]
    with pytest.raises(ValueError, match=r"iteration_size: is needed, .* none for job 1"):
        trained(file, text, "all_reduce")


def test_a_ring_that_gets_half_its_rate_takes_twice_as_long(file):
    network = {"k": 2, "server": {"gpu": 8}, "bandwidth": "4Gbps", "sharing": "max_min"}
    result = replay(file("runtime,gpu\n100,16"), network, split="all_reduce", iteration_size="1GB")
    assert result.requests["finish"].to_list() == pytest.approx([200])
