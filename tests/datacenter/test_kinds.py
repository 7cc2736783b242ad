import re

import pytest

from gpuacs import InputError, Scenario
from gpuacs.scenario.sources import as_scenario
from pipeline.report.formatting import describe
from tests.cases import job, pool, simulate
from tests.datacenter.building import CORE, GB, build, rack, with_options

HOUR = 3600
POWER = {"idle": 100, "peak": 300}


def sixteen(*sizes):
    """Kind i has i + 1 cores."""
    return {"k": 4, "server": [size | {"cpu": i + 1} for i, size in enumerate(sizes)]}


@pytest.mark.parametrize(
    ("sizes", "counts"),
    [
        ([{"count": 10}, {"count": 6}], [10, 6]),
        ([{"share": 0.25}, {"share": 0.75}], [4, 12]),
        ([{"share": 1 / 3}] * 3, [5, 6, 5]),  # the blocks end at 5.33, 10.67 and 16
        ([{"share": 0.1}, {}, {"count": 3}], [2, 11, 3]),
        ([{"share": 0}, {"count": 0}, {}], [0, 0, 16]),
    ],
)
def test_kinds_fill_blocks_of_servers_in_order(sizes, counts):
    expected = [(i + 1) * CORE for i, count in enumerate(counts) for _ in range(count)]
    assert build(sixteen(*sizes)).cpu.tolist() == expected


@pytest.mark.parametrize(
    "network",
    [
        {"k": 2},
        {"topology": "bcube", "n": 2, "level": 0},
        {"topology": "dcell", "n": 2, "level": 0},
        {"topology": "tree", "fanout": [2]},
        {"graph": {"nodes": [{"id": 0}], "edges": []}, "servers_per_node": 2},
    ],
)
def test_any_network_takes_kinds(network):
    settings = network | {"server": [{"gpu": 4, "count": 1}, {"ram": "1GB"}]}
    site, scenario = build(settings), Scenario(datacenter=settings)
    assert (site.gpu.tolist(), site.ram.tolist()) == ([4, 0], [256 * GB, GB])
    assert Scenario(**scenario.settings()) == scenario == as_scenario(scenario)


def test_kinds_are_described_with_their_counts():
    words = describe(Scenario(datacenter=sixteen({"count": 4, "gpu": 1}, {})))["Data centre"]
    assert "16 servers (4 of 1 core, 256GB, 1 GPU; 12 of 2 cores, 256GB)" in words


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ("[]", ":3: datacenter.server: needs one or more kinds"),
        ("[{count: 4}, {count: 4}]", "add up to 8 servers, but the network has 16. A kind with"),
        ("[{count: 20}, {}]", ":3: datacenter.server: the kinds add up to 20 servers, but"),
        ("[{share: 0.5}, {share: 0.49}]", "add up to 15.84 servers, but the network has 16"),
        ("[{share: 0.01}, {}]", "server[0].share: 0.01 of 16 servers rounds to none"),
        ("[{share: 25}, {}]", "server[0].share: 25 is not between 0 and 1"),
        ("[{count: 8, share: 0.5}]", "server[0].share: a kind has a count or a share, not both"),
        ("[{cpu: 1}, {cpu: 2}]", "server[0]: needs a count or a share"),
        ("\n    - count: 1\n    - ram: 4", ':5: datacenter.server[1].ram: "4" needs a unit'),
        ("[{count: 1, power: {idle: 1, peak: 2}}, {}]", "server[1]: has no power, though other"),
        ("{count: 16}", "server.count: is for a list of kinds"),
    ],
)
def test_kinds_that_do_not_add_up_are_refused(tmp_path, kinds, message):
    (tmp_path / "s.yaml").write_text(f"datacenter:\n  k: 4\n  server: {kinds}")
    with pytest.raises(InputError, match=re.escape(message)):
        as_scenario(tmp_path / "s.yaml")


def test_a_list_of_kinds_is_replaced_whole_and_never_in_part():
    base = {"datacenter": sixteen({"count": 4}, {})}
    assert with_options(base, "datacenter.server=[{cpu: 9}]").datacenter.kinds()[0].count == 16
    with pytest.raises(InputError, match=r"--set: datacenter.server.gpu: cannot be set alone"):
        with_options(base, "datacenter.server.gpu=1")


def test_each_kind_draws_its_own_watts():
    kinds = [
        {"count": 1, "cpu": 4, "power": POWER | {"empty": 10}},
        {"cpu": 10, "power": {"idle": 500, "peak": 1500, "empty": 20}},
    ]
    jobs = [
        job("a", 1 * HOUR, 2 * HOUR, cpu=1),
        job("overlaps a", 2 * HOUR, 2 * HOUR, cpu=[1, 2]),
        job("after a gap", 6 * HOUR, HOUR, cpu=4),
        job("large", 2 * HOUR, HOUR, runtime=5 * HOUR, cpu=5),
        job("instant", 5 * HOUR, 0, cpu=5),
        job("rejected", 9 * HOUR, HOUR, cpu=11),
    ]
    result = simulate({"k": 2, "server": kinds}, jobs, placement="first_fit")
    small = 100 * 4 + 10 * 2 + 200 * (2 * 1 / 4 + 2 * 2 / 4 + 1)
    large = 500 * 1 + 20 * 5 + 1000 * 5 / 10
    assert result.summary["energy_kwh"] == pytest.approx((small + large) / 1000)
    watts = result.servers.select("idle_watts", "peak_watts", "empty_watts", "name")
    assert watts.rows() == [(100, 300, 10, None), (500, 1500, 20, None)]


def test_a_graphs_servers_draw_their_own_watts_and_stay_on_by_default():
    graph = rack()
    graph.nodes["big"].update(power=POWER)
    graph.nodes["small"].update(idle_watts=7, peak_watts="9")
    result = simulate(graph, [job("a", 0, HOUR, cpu=2)])
    assert result.summary["energy_kwh"] == pytest.approx((100 + 200 * 2 / 8 + 7) / 1000)
    assert result.servers.select("name", "empty_watts").rows() == [("big", 100), ("small", 7)]


def test_energy_is_null_without_watts_or_without_a_start():
    unpowered = simulate(pool(cpu=1), [job("a", 0, 1, cpu=1)])
    assert unpowered.summary["energy_kwh"] is None
    assert unpowered.servers["idle_watts"].to_list() == [None]
    assert simulate(pool(cpu=1, power=POWER), [job("a", 0, 1, cpu=2)]).summary["energy_kwh"] is None
