"""Small cases, worked out by hand."""

import pytest

from gpuacs import InputError
from tests.audit.damage import complaints, files_of
from tests.cases import column, pool, rejections, simulate, starts, values
from tests.cases import job as ordinary
from tests.engine.elastic.cases import job, tree

DISPATCHES = ("jsa", "oktopus_edf", "oktopus", "psp")
PROFILE = {25: 40, 50: 20, 100: 10}


def test_a_link_reserves_for_the_smaller_side():
    result = simulate(tree([2], 4), [job("a", 6, {50: 10})], dispatch="jsa")
    assert values(result.containers, "server", "a") == [0, 0, 0, 0, 1, 1]
    assert result.links.select("path", "bandwidth_mbps").rows() == [([0, 2], 100), ([1, 2], 100)]


def test_jsa_takes_the_least_option_in_time_and_then_speeds_up_the_longest():
    """`tight` needs 50Mbps on servers 0 and 1, and `lax` gets 25 on servers 1 and 2.

    Server 1's link has room for `lax` to reach 50Mbps, and then for no more.
    """
    jobs = [job("lax", 4, PROFILE, deadline=40), job("tight", 4, PROFILE, deadline=20)]
    result = simulate(tree([3], 3), jobs, dispatch="jsa")
    assert values(result.containers, "server", "tight") == [0, 0, 0, 1]
    assert values(result.containers, "server", "lax") == [1, 2, 2, 2]
    assert column(result, "bandwidth_mbps") == {"lax": 50, "tight": 50}
    assert column(result, "finish") == {"lax": 20, "tight": 20}


def test_a_waiting_job_makes_up_for_its_wait_with_bandwidth_but_only_under_jsa():
    jobs = [job("first", 2, {50: 30}, deadline=30), job("second", 2, PROFILE, deadline=45)]
    elastic, fixed = (simulate(tree([2], 1), jobs, dispatch=name) for name in ("jsa", "oktopus"))
    assert column(elastic, "finish") == {"first": 30, "second": 40}
    assert column(elastic, "bandwidth_mbps") == {"first": 50, "second": 100}
    assert rejections(fixed) == {"second": ("deadline", 30)}
    assert (elastic.summary["reward_ratio"], fixed.summary["reward_ratio"]) == (1, 0.5)


def test_jsa_reserves_no_bandwidth_that_saves_no_time():
    result = simulate(tree([2], 1), [job("a", 2, {10: 9, 20: 5, 90: 5})], dispatch="jsa")
    assert column(result, "bandwidth_mbps") == {"a": 20}


def test_psp_shares_a_link_and_gives_it_back():
    """Each has one VM on server 1, so each gets 50Mbps, at which `short` takes 20 s.

    By then `long` has done half of its 40 s, and the other half takes 10 s at 100Mbps.
    """
    jobs = [job("short", 4, PROFILE, deadline=15), job("long", 4, {100: 20}, reward=3)]
    result = simulate(tree([3], 3), jobs, dispatch="psp")
    assert column(result, "finish") == {"short": 20, "long": 30}
    assert column(result, "bandwidth_mbps") == {"short": 50, "long": 66.666667}
    assert (result.summary["reward_ratio"], result.summary["deadline_misses"]) == (0.75, 1)
    assert result.links.is_empty()


@pytest.mark.parametrize(("speed", "time"), [("80Mbps", 12.5), ("10Mbps", 100), ("1bps", 1e9)])
def test_a_share_need_not_be_an_option(speed, time):
    """The profile is 1,000 Mbit over the bandwidth."""
    result = simulate(tree([2], 1, speed), [job("a", 2, PROFILE)], dispatch="psp")
    assert time <= column(result, "finish")["a"] <= time * (1 + 1e-7)


def test_a_share_that_would_take_for_ever_is_an_error():
    with pytest.raises(InputError, match=r"under psp.*146,000 years"):
        simulate(tree([2], 1, "1bps"), [job("a", 2, {1000: 10**5})], dispatch="psp")


@pytest.mark.parametrize("dispatch", DISPATCHES)
def test_a_job_larger_than_the_tree_and_a_past_deadline_are_counted_rejections(dispatch):
    jobs = [job("huge", 3, PROFILE), job("late", 1, PROFILE, submit=9, deadline=5)]
    result = simulate(tree([2], 1), [*jobs, job("fine", 2, PROFILE)], dispatch=dispatch)
    assert rejections(result) == {"huge": ("too_large", 0), "late": ("deadline", 9)}
    assert (result.summary["rejected"], result.summary["reward_ratio"]) == (2, 1 / 3)


def test_a_job_too_wide_for_the_links_is_unplaceable():
    result = simulate(tree([2], 1), [job("a", 2, {101: 5})], dispatch="jsa")
    assert rejections(result) == {"a": ("unplaceable", 0)}
    assert (result.summary["reward_ratio"], result.summary["makespan"]) == (0, None)


@pytest.mark.parametrize("dispatch", ["jsa", "psp"])
def test_no_jobs_give_null_metrics(dispatch):
    result = simulate(tree([2], 1) | {"topology": "tree"}, [], dispatch=dispatch)
    assert (result.summary["requests"], result.summary["reward_ratio"]) == (0, None)
    assert complaints(files_of(result)) == {}


def test_energy_follows_the_chosen_time():
    site = tree([2], 2, power={"idle": 100, "peak": 300, "empty": 0})
    result = simulate(site, [job("a", 3, PROFILE)], dispatch="jsa")
    assert result.summary["energy_kwh"] == pytest.approx((300 + 200) * 10 / 3.6e6)
    assert complaints(files_of(result)) == {}


@pytest.mark.parametrize(
    ("dispatch", "expected"),
    [
        ("immediate", {"first": 0, "short": 2}),
        ("greedy", {"first": 0, "wide": 27, "short": 2, "long": 7}),
        ("strict", {"first": 0, "wide": 10, "short": 15, "long": 15}),
        ("easy", {"first": 0, "wide": 10, "short": 2, "long": 15}),
        ("reserve", {"first": 0, "wide": 10, "short": 2, "long": 15}),
    ],
)
def test_the_ordinary_dispatches_run_a_job_at_its_nominal_option(dispatch, expected):
    """Of three slots, `first` holds two until 10 s, and `wide` needs all for 5 s."""
    first = job("first", 2, {5: 20, 10: 10, 20: 5}, bandwidth="10Mbps")
    later = [("wide", 3, 5, 1), ("short", 1, 5, 2), ("long", 1, 20, 2)]
    jobs = [job(name, vms, {10: time}, submit=submit) for name, vms, time, submit in later]
    result = simulate(tree([3], 1), [first, *jobs], dispatch=dispatch)
    assert starts(result) == expected
    assert column(result, "bandwidth_mbps")["first"] == 10


def test_another_placement_places_the_vms_one_by_one():
    jobs = [job("a", 2, {50: 10})]
    together, apart = (
        simulate(tree([2], 4), jobs, dispatch="jsa", placement=name)
        for name in ("locality", "worst_fit")
    )
    assert values(together.containers, "server", "a") == [0, 0]
    assert values(apart.containers, "server", "a") == [0, 1]
    assert values(apart.links, "bandwidth_mbps", "a") == [50, 50]


@pytest.mark.parametrize("dispatch", DISPATCHES)
@pytest.mark.parametrize(("queue", "first"), [("fcfs", "a"), ("spf", "b"), ("reward", "c")])
def test_any_queue_order_serves_an_elastic_dispatch(dispatch, queue, first):
    jobs = [job("a", 1, {1: 5}), job("b", 1, {1: 2}), job("c", 1, {1: 9}, reward=7)]
    assert column(simulate(tree([2], 1), jobs, dispatch=dispatch, queue=queue), "order")[first] == 0


@pytest.mark.parametrize("dispatch", DISPATCHES)
def test_without_elastic_jobs_an_elastic_dispatch_is_greedy(dispatch):
    jobs = [ordinary("A", 0, 10, cpu=3), ordinary("B", 1, 5, cpu=4), ordinary("C", 2, 20, cpu=1)]
    assert starts(simulate(pool(cpu=4), jobs, dispatch=dispatch)) == {"A": 0, "B": 22, "C": 2}
