"""Small awkward cases, each with an answer worked out by hand."""

import pytest

from tests.cases import (
    column,
    container,
    fat_tree,
    job,
    link,
    pair,
    pool,
    rejections,
    request,
    simulate,
    starts,
    values,
)
from tests.reference.ranking import PLACEMENTS
from tests.reference.simulation import DISPATCHES

JOULES_PER_KWH = 3.6e6
each_dispatch = pytest.mark.parametrize("dispatch", DISPATCHES)


def test_a_backfill_may_not_take_a_core_that_the_head_needs():
    jobs = [job("A", 0, 100, cpu=3), job("B", 1, 10, cpu=4), job("C", 2, 1000, cpu=1)]
    assert starts(simulate(pool(cpu=4), jobs, dispatch="easy")) == {"A": 0, "B": 100, "C": 110}


def test_one_pass_sees_both_a_finish_and_an_arrival_of_the_same_instant():
    jobs = [job("A", 0, 10, cpu=2), job("B", 1, 5, cpu=4), job("C", 10, 50, cpu=1)]
    assert starts(simulate(pool(cpu=4), jobs, dispatch="easy")) == {"A": 0, "B": 10, "C": 15}


@pytest.mark.parametrize(
    ("datacenter", "asking"),
    [
        (pool(ram="10GB"), lambda *times, tenths: job(*times, cpu=1, ram=f"{tenths}GB")),
        (pool(gpu=10), lambda *times, tenths: job(*times, cpu=1, gpu=tenths)),
        (fat_tree(2, "10Mbps"), lambda *times, tenths: pair(*times, f"{tenths}Mbps", cpu=1)),
    ],
    ids=["memory", "gpus", "bandwidth"],
)
def test_small_jobs_do_not_delay_a_head_that_is_short_of_something_other_than_cpu(
    datacenter, asking
):
    large = [asking("A", 0, 100, tenths=6), asking("head", 1, 10, tenths=10)]
    small = [asking(str(time), time, 30, tenths=1) for time in range(10, 101, 10)]
    apart = {"placement": "worst_fit", "on_no_route": "give_up"}  # a retry would join a pair
    result = simulate(datacenter, large + small, dispatch="easy", **apart)
    backfilled = {str(time): time for time in range(10, 71, 10)}
    assert starts(result) == {"A": 0, "head": 100, "80": 110, "90": 110, "100": 110} | backfilled


@pytest.mark.parametrize("runtime", [10, 5], ids=["at_a_finish", "with_no_other_event"])
def test_the_head_starts_on_its_reservation_when_ordinary_placement_would_strand_it(runtime):
    # At 10 worst fit would put the 4-core pod on the empty server, leaving none for the other.
    head = request("B", 1, 100, [container("four", cpu=4), container("six", cpu=6)])
    jobs = [job("A", 0, 10, cpu=4, runtime=runtime), head, job("C", 2, 100, cpu=2)]
    result = simulate(fat_tree(2, cpu=6), jobs, dispatch="easy", placement="worst_fit")
    assert starts(result) == {"A": 0, "B": 10, "C": 2}
    assert values(result.containers, "server", of="B") == [0, 1]


def test_a_head_that_misses_its_deadline_frees_the_queue_at_once():
    jobs = [job("A", 0, 1000, cpu=3), job("B", 1, 10, cpu=4, deadline=20), job("C", 2, 5, cpu=1)]
    result = simulate(pool(cpu=4), jobs, dispatch="strict")
    assert rejections(result) == {"B": ("deadline", 10)}
    assert starts(result) == {"A": 0, "C": 10}


@each_dispatch
def test_a_request_that_must_start_at_the_first_instant_cannot_start_later(dispatch):
    jobs = [job("A", 0, 13, cpu=4), job("B", 0, 3, cpu=4, deadline=3)]
    assert starts(simulate(pool(cpu=4), jobs, dispatch=dispatch)) == {"A": 0}


@each_dispatch
def test_a_full_machine_job_starts_as_another_ends(dispatch):
    jobs = [job("A", 0, 10, cpu=4), job("B", 10, 10, cpu=4)]
    result = simulate(pool(cpu=4), jobs, dispatch=dispatch)
    assert starts(result) == {"A": 0, "B": 10}
    timeline = result.timeline.select("time", "running", "cpu_footprint")
    assert timeline.rows() == [(0, 1, 1), (10, 1, 1), (20, 0, 0)]


def test_a_job_is_killed_only_if_it_runs_past_its_walltime():
    result = simulate(pool(), [job("over", 0, 50, runtime=100), job("just", 0, 50, runtime=50)])
    assert column(result, "status") == {"over": "killed", "just": "completed"}
    assert column(result, "finish") == {"over": 50, "just": 50}


def test_a_killed_job_draws_power_until_it_is_killed():
    datacenter = fat_tree(2, cpu=4, power={"idle": 95, "peak": 203})
    result = simulate(datacenter, [pair("A", 0, 3, 0, cpu=4, runtime=100)])
    assert result.summary["energy_kwh"] * JOULES_PER_KWH == pytest.approx(2 * 203 * 3)


@each_dispatch
@pytest.mark.parametrize("count", [0, 3])
def test_a_run_in_which_nothing_starts_has_counts_and_null_metrics(count, dispatch):
    jobs = [job(str(index), index, 10, cpu=5) for index in range(count)]
    datacenter = fat_tree(2, cpu=4, power={"idle": 1, "peak": 2})
    summary = simulate(datacenter, jobs, dispatch=dispatch).summary
    expected = {"requests": count, "accepted": 0, "rejected": count, "killed": 0}
    expected["acceptance_ratio"] = 0 if count else None
    for name in ("mean_delay", "p90_delay", "makespan", "utility", "cpu_footprint", "energy_kwh"):
        expected[name] = None
    assert {name: summary[name] for name in expected} == expected


@each_dispatch
def test_a_job_that_fits_the_total_but_no_server_does_not_block_the_queue(dispatch):
    jobs = [job("A", 0, 100, cpu=1), job("B", 1, 10, cpu=6), job("C", 2, 10, cpu=1)]
    result = simulate(fat_tree(2, cpu=4), jobs, dispatch=dispatch)
    assert rejections(result) == {"B": ("too_large", 1)}
    assert starts(result) == {"A": 0, "C": 2}


@each_dispatch
def test_requests_for_no_time_no_cpu_or_no_bandwidth_complete(dispatch):
    jobs = [job("time", 0, 0, cpu=1), job("cpu", 1, 5), pair("bandwidth", 2, 5, 0, cpu=3)]
    result = simulate(fat_tree(2, cpu=4), jobs, dispatch=dispatch)
    assert column(result, "finish") == {"time": 0, "cpu": 6, "bandwidth": 7}
    assert values(result.links, "path", of="bandwidth") == [[]]
    assert (result.summary["utility"], result.summary["link_utility"]) == (1, None)


@pytest.mark.parametrize("origin", [2**24, 1_700_000_000])
def test_late_times_are_exact(origin):
    jobs = [job("A", origin + 1, 1.000001, cpu=4), job("B", origin + 2, 1, cpu=4)]
    result = simulate(pool(cpu=4), jobs)
    assert starts(result) == {"A": origin + 1, "B": float(f"{origin + 2}.000001")}
    assert result.summary["max_delay"] == 1e-6


def test_a_disconnected_request_with_mixed_names_is_placed_whole_or_not_at_all():
    members = [container(name, cpu=2) for name in (7, "db", 42)]
    mixed = [request(name, 0, 10, members, [link(7, "db", "1Mbps")]) for name in ("A", "B")]
    jobs = [*mixed, job("C", 0, 10, cpu=2)]
    result = simulate(fat_tree(2, cpu=4), jobs, dispatch="immediate", placement="first_fit")
    assert values(result.containers, "container", of="A") == ["7", "db", "42"]
    assert result.containers["server"].to_list() == [0, 0, 1, None, None, None, 1]


@pytest.mark.parametrize("placement", PLACEMENTS)
@pytest.mark.parametrize("datacenter", [fat_tree(4), pool()], ids=["identical", "single"])
@pytest.mark.parametrize("weights", ["flat", {"fragmentation": 1}], ids=["flat", "all_zero"])
def test_the_first_server_wins_when_nothing_tells_servers_apart(datacenter, placement, weights):
    result = simulate(datacenter, [job("A", 0, 1, cpu=1)], placement=placement, weights=weights)
    assert values(result.containers, "server", of="A") == [0]


def test_a_first_pod_does_not_starve_the_second_by_growing():
    result = simulate(pool(cpu=8), [pair("A", 0, 10, 0, cpu=[1, 8])])
    # The steps are 8, 7.3, 6.6, ... 1.7, 1. The first pod has 7 free, and the second 1.4.
    assert values(result.containers, "cpu", of="A") == [6.6, 1]


def test_the_containers_of_a_pod_take_one_step_for_each_resource():
    members = [
        container("a", pod="p", cpu=[1, 3], ram=["1GB", "2GB"]),
        container("b", pod="p", cpu=[1, 6], ram=["1GB", "10GB"]),
    ]
    result = simulate(pool(cpu=6, ram="10GB"), [request("A", 0, 1, members)])
    # 9 − 0.7j ≤ 6 cores from j = 5, and 12 − j ≤ 10 GB from j = 2.
    assert result.containers.select("cpu", "ram_gb").rows() == [(2, 1.8), (3.5, 8.2)]


def test_links_grow_in_order_once_all_have_their_minimum():
    links = [link("a", "b", ["10Mbps", "110Mbps"]), link("b", "a", ["25Mbps", "35Mbps"])]
    jobs = [request("A", 0, 1, [container(name, cpu=3) for name in "ab"], links)]
    result = simulate(fat_tree(2, "100Mbps", cpu=4), jobs)
    # The first has 75 free and steps by 10; the second then has 30 and steps by 1.
    assert values(result.links, "bandwidth_mbps", of="A") == [70, 30]


@pytest.mark.parametrize(
    ("queue", "expected"),
    [
        ("fcfs", "ABCD"),
        ("spf", "BDCA"),  # walltimes of A, B, C, D: 40, 10, 30, 20
        ("sqf_min", "CABD"),  # sizes in tenths: 7, 8, 6, 9
        ("sqf_max", "ADCB"),  # 8, 15, 11, 9
        ("saf_min", "BCDA"),  # 280, 80, 180, 180: C was submitted before D
        ("saf_max", "BDAC"),  # 320, 150, 330, 180
        ("sdaf", "DABC"),  # 40, 70, 150, 0
        ("edf", "DCAB"),
    ],
)
def test_waiting_jobs_start_in_queue_order(queue, expected):
    jobs = [
        job("blocker", 0, 10, cpu=10),
        job("A", 1, 40, cpu=[6, 7], ram="10GB", deadline=900),
        job("B", 2, 10, cpu=[6, 10], ram=["20GB", "50GB"]),
        job("C", 3, 30, cpu=6, ram=[0, "50GB"], deadline=800),
        job("D", 4, 20, cpu=6, gpu=3, deadline=700),
    ]
    started = starts(simulate(pool(cpu=10, ram="100GB", gpu=10), jobs, queue=queue))
    assert sorted(started, key=started.get) == ["blocker", *expected]


def test_each_request_that_starts_has_one_attempt():
    jobs = [job("A", 0, 10, cpu=4), job("B", 1, 1, cpu=9), job("C", 2, 5, cpu=4, runtime=9)]
    attempts = simulate({"topology": "pool", "server": {"cpu": 4}}, jobs).attempts
    assert attempts.columns == ["request", "attempt", "start", "end", "cause"]
    assert attempts.rows() == [("A", 1, 0, 10, "completed"), ("C", 1, 10, 15, "killed")]


def test_the_metrics_of_a_small_schedule():
    jobs = [
        pair("A", 10, 20, ["50Mbps", "200Mbps"], cpu=[3, 5], ram="2GB"),  # gets 4 cores, 95 Mbps
        job("B", 15, 5, cpu=2, ram="4GB", runtime=9),  # waits for A, and runs from 30 to 35
        job("C", 20, 1, cpu=9),
    ]
    power = {"idle": 100, "peak": 300, "empty": 10}
    summary = simulate(fat_tree(2, "100Mbps", cpu=4, ram="8GB", power=power), jobs).summary
    expected = {
        "requests": 3,
        "accepted": 2,
        "rejected": 1,
        "killed": 1,
        "acceptance_ratio": 2 / 3,
        "mean_delay": 7.5,
        "p50_delay": 7.5,
        "p90_delay": 13.5,
        "p95_delay": 14.25,
        "p99_delay": 14.85,
        "max_delay": 15,
        "total_delay": 15,
        "mean_bounded_slowdown": (20 / 20 + 20 / 10) / 2,
        "p90_total_time": 20,
        "makespan": 25,
        "utility": ((8 / 10 + 1) / 2 + 1) / 2,
        "link_utility": 95 / 200,
        "server_fragmentation": (2 * 20 + 1 * 5) / (2 * 25),
        "link_fragmentation": 20 / 25,
        "cpu_footprint": (8 * 20 + 2 * 5) / (8 * 25),
        "ram_footprint": 4 / 16,
        "bandwidth_footprint": 0.95 * 20 / 25,
        "energy_kwh": (2 * 300 * 20 + (200 + 10) * 5) / JOULES_PER_KWH,
    }
    assert {name: summary[name] for name in expected} == pytest.approx(expected, rel=1e-12)


def test_an_empty_server_draws_idle_power_unless_told_otherwise():
    datacenter = fat_tree(2, cpu=4, power={"idle": 100, "peak": 300})
    result = simulate(datacenter, [job("A", 0, 10, cpu=1)])
    assert result.summary["energy_kwh"] * JOULES_PER_KWH == pytest.approx((150 + 100) * 10)
