"""Cases that can be worked out on paper. The audit checks each of them too."""

import ast

import pytest

from gpuacs import InputError, Result, simulate
from gpuacs.inputs import Inputs
from gpuacs.scenario.sources import as_scenario
from gpuacs.simulation.execution import complete
from gpuacs.simulation.preparation import Preparer
from tests.cases import column, container, job, pool, rejections, request, values
from tests.conftest import ROOT
from tests.engine.neighbours.cases import SMALL_CLOUD, classed, cloud, crowded, run, servers

ONE = pool(cpu=8)


def finishes(result):
    return column(result, "finish")


def test_two_jobs_at_half_speed_take_twice_as_long():
    result = crowded(ONE, [classed("A", 0, 100), classed("B", 0, 100)])
    assert finishes(result) == {"A": 200, "B": 200}
    assert (result.summary["mean_affinity"], result.summary["throughput"]) == (0.5, 36)
    assert result.summary["killed"] == 0


def test_a_job_speeds_up_when_its_neighbour_ends():
    result = crowded(ONE, [classed("A", 0, 100), classed("B", 0, 50)])
    assert finishes(result) == {"A": 150, "B": 100}
    assert result.summary["mean_affinity"] == pytest.approx((100 * 0.5 + 50) / 150)


def test_the_costs_of_several_neighbours_add_up():
    jobs = [classed(name, 0, 100) for name in "ABCD"]
    assert set(finishes(crowded(ONE, jobs)).values()) == {400}  # 1 / (1 + 3 × (2 − 1))


def test_a_request_runs_at_its_slowest_pod_and_does_not_slow_itself():
    pods = [container(name, cpu=4, **{"class": "a"}) for name in "xyz"]
    jobs = [request("A", 0, 100, pods), classed("B", 20, 10), job("C", 0, 70, cpu=1)]
    assert finishes(crowded(servers(2, cpu=8), jobs)) == {"A": 110, "B": 40, "C": 70}


def test_walltimes_count_work_and_deadlines_count_time():
    jobs = [classed("A", 0, 50, runtime=100), classed("B", 0, 50, deadline=99)]
    result = crowded(ONE, jobs)
    assert finishes(result) == {"A": 100, "B": 100}
    assert column(result, "status") == {"A": "killed", "B": "completed"}
    assert result.summary["deadline_misses"] == 1


@pytest.mark.parametrize(
    ("placement", "groups"),
    [("ahp", "none"), ("ahp_published", "none"), ("topsis", "mcl"), ("best_fit", "mcl")],
)
def test_a_pair_with_a_speed_of_0_never_shares_a_server(placement, groups):
    matrix = {"a": {"a": 1, "b": 0}, "b": {"a": 1, "b": 0}}
    jobs = [classed("A", 0, 10, "b"), classed("B", 0, 20, "b"), classed("C", 1, 5, "a")]
    result = crowded(servers(2, cpu=8), jobs, matrix, placement=placement, groups=groups)
    assert finishes(result) == {"A": 10, "B": 20, "C": 15}


def test_affinity_chooses_the_kinder_neighbour():
    matrix = {"a": {"a": 0.5, "b": 1}, "b": {"a": 0.9, "b": 0.5}}
    jobs = [classed("A", 0, 9), classed("B", 0, 9, "b"), classed("C", 0, 9)]
    result = crowded(servers(2, cpu=8), jobs, matrix, placement="affinity")
    assert result.containers["server"].to_list() == [0, 1, 1]


def test_a_sliver_of_work_is_finished():
    matrix = {"a": {"a": 0.001}}
    jobs = [classed("A", 0, 10), classed("B", 9.999999, 1)]
    # A's last microsecond, at 1048 / 2^20, takes 1,001. B does one microsecond's work meanwhile.
    assert finishes(crowded(ONE, jobs, matrix)) == {"A": 10.001, "B": 11.000999}


def test_a_newcomer_gains_nothing_from_before_it_came():
    jobs = [classed("A", 0, 100), classed("B", 30, 1), classed("C", 35, 10, "b")]
    matrix = {"a": {"a": 0.5, "b": 0.5}, "b": {"a": 1, "b": 1}}
    assert finishes(crowded(ONE, jobs, matrix)) == {"A": 106, "B": 32, "C": 45}


def test_work_is_exact_over_decades_and_refused_past_the_end_of_time():
    jobs = [classed("A", 0, 10**9), classed("B", 0, 10**9 + 1)]
    assert finishes(crowded(ONE, jobs)) == {"A": 2 * 10**9, "B": 2 * 10**9 + 1}
    with pytest.raises(InputError, match="past the limit of 146,000 years"):
        crowded(ONE, [classed(name, 0, 10**11) for name in "AB"], {"a": {"a": 0.001}})


def test_round_robin_needs_no_model():
    jobs = [job(name, 0, 10, cpu=1) for name in "ABCD"]
    result = run(servers(3, cpu=8), jobs, {"placement": "round_robin"})
    assert result.containers["server"].to_list() == [0, 1, 2, 0]
    assert result.summary["throughput"] is None


def test_an_overloaded_host_is_shared_by_virtual_core():
    """A needs only 2 of its 4 cores' worth. B and C share the other 6 as 4 to 4, of 4 and 4."""
    jobs = [job("A", 0, 400, cpu=4, usage=2), job("B", 0, 75, cpu=4), job("C", 0, 75, cpu=4)]
    result = cloud(jobs, "none")
    assert finishes(result) == {"A": 400, "B": 100, "C": 100}
    assert result.summary["packing"] == (8 * 100 + 2 * 300) / (16 * 400)
    assert result.summary["energy_kwh"] == pytest.approx((200 * 100 + 125 * 300) / 3.6e6)
    assert result.summary["migration_failures"] == 1


SIX_AND_FOUR = [job("A", 0, 1000, cpu=6, ram="8GB"), job("B", 10, 100, cpu=4)]


def test_a_pod_of_8gb_pauses_for_2_minutes():
    result = cloud(SIX_AND_FOUR, "pod")
    assert finishes(result) == {"A": 1120, "B": 110}
    assert result.migrations.rows() == [
        (10, "pod", "A", "main", "B", "main", 0, 2, 0, 1, 6, 8, 120)
    ]
    names = ("migrations", "migration_successes", "migration_failures", "cpu_shed", "penalty_time")
    assert [result.summary[name] for name in names] == [1, 1, 0, 6, 120]
    # The window ends 27.5 s after the last submit, with 6 cores used and then 10.
    assert result.summary["steady_packing"] == pytest.approx((60 + 275) / (16 * 37.5))
    assert result.summary["steady_p90_total_time"] is None


@pytest.mark.parametrize("migration", ["pod", "vm"])
def test_a_move_is_booked_once_and_all_is_free_at_the_end(migration):
    whole = [job(name, 5000, 10, cpu=8, ram="16GB") for name in "XYZ"]
    result = cloud(SIX_AND_FOUR + whole, migration, penalty=0)
    assert result.migrations.filter(time=10)["target_server"].to_list() == [1]
    assert result.summary["max_delay"] == 0
    world = result._run.world
    assert world.live.cpu.tolist() == [8000] * 3
    assert not world.provider.load.any() and not world.provider.node_load.any()


def test_a_node_pauses_for_all_its_memory_and_so_does_what_starts_on_it():
    result = cloud([*SIX_AND_FOUR, job("C", 20, 5, cpu=1)], "vm")
    assert finishes(result) == {"A": 1240, "B": 110, "C": 255}
    assert values(result.containers, "server", "C") == [1]


def test_a_move_that_would_overload_its_target_is_refused():
    result = cloud([job(name, 0, 100, cpu=8) for name in "ABC"], "pod", start="spread")
    assert result.migrations.is_empty()
    assert finishes(result) == {"A": 200, "B": 100, "C": 200}


@pytest.mark.parametrize("penalty", [0, 60])
def test_hosts_do_not_trade_pods_without_end(penalty):
    jobs = [job(f"j{n}", 10 * n, 25, cpu=5, ram="1GB") for n in range(40)]
    summary = cloud(jobs, "pod", nodes=4, penalty=penalty).summary
    assert 0 < summary["migrations"] <= 40
    assert summary["accepted"] == 40


def test_a_run_whose_log_of_moves_fills_up_goes_on_with_a_longer_one():
    scenario = as_scenario(SMALL_CLOUD)
    short = Preparer(Inputs.read([scenario]))(scenario)
    short.world.logs.migrations.capacity = 1
    complete([short], "cpu")
    moves = Result(short, "cpu", 0).migrations
    assert moves.height > 16
    assert moves.equals(simulate(scenario).migrations)


def test_a_strict_tenant_blocks_only_itself():
    jobs = [job(name, 0, 10, cpu=cpu) for name, cpu in zip("ABCDE", (3, 1, 3, 1, 1), strict=True)]
    layout = {"tenants": 2, "ratio": 1}
    result = run(
        servers(2, cpu=4),
        [*jobs, job("F", 0, 1, cpu=5)],
        {"dispatch": "strict"},
        virtualization=layout,
    )
    assert finishes(result) == {"A": 10, "B": 10, "C": 20, "D": 10, "E": 20, "F": None}
    assert rejections(result) == {"F": ("too_large", 0)}


@pytest.mark.parametrize("section", ["interference", "virtualization"])
def test_an_empty_workload_has_null_metrics(section):
    summary = run(servers(8), [], **{section: {}}).summary
    assert [summary[name] for name in ("throughput", "mean_affinity", "packing")] == [None] * 3


def test_a_node_can_move_once_its_paused_pod_has_been_killed():
    """A moves to node 2 at 1 s and would be paused until 61 s, but is killed at 20 s."""
    terms = {"tenants": 1, "ratio": 2, "nodes": 4, "start": "packed", "migration": "pod"}
    terms["node"] = {"cpu": 8, "ram": "16GB"}
    requests = [job("A", 0, 20, cpu=4, ram="4GB"), job("B", 1, 9, cpu=8)]
    requests += [job(name, 30, 10, cpu=8, usage=0) for name in "XY"]
    requests += [job("C", 31, 10, cpu=8), job("D", 32, 10, cpu=8)]
    site = servers(3, cpu=8, ram="64GB")
    result = run(site, requests, {"overrun": "kill"}, virtualization=terms)
    moves = result.migrations.select("time", "kind", "target_node").rows()
    assert moves == [(1, "pod", 2), (32, "vm", 2)]


def test_a_tenant_never_looks_into_its_providers_records():
    nodes = ast.walk(ast.parse((ROOT / "gpuacs/engine/migration/tenant.py").read_text()))
    read = {each.attr for each in nodes if isinstance(each, ast.Attribute)}
    assert read & {"nodes", "provider", "meter", "logs"} == {"nodes"}
