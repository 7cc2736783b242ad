"""Conservative backfilling: answers worked out by hand, and long queues against the model."""

import pytest

from tests.cases import fat_tree, job, pair, pool, rejections, simulate, starts, values
from tests.modelled import check_generated
from tests.reference.problem import CORE, GB, MBPS, Server


def reserve(jobs, datacenter=None, **scheduler):
    return simulate(datacenter or pool(cpu=4), jobs, dispatch="reserve", **scheduler)


def test_a_booked_start_is_an_event_even_when_nothing_ends_then():
    # B books 100, and C fits before it from 50. When A ends at 10, B cannot move past C, and C
    # moves to 10. A2 and C then end on time, so nothing but its booking starts B.
    jobs = [
        job("A", 0, 100, runtime=10, cpu=2),
        job("A2", 0, 50, cpu=2),
        job("B", 1, 10, cpu=4),
        job("C", 2, 50, cpu=2),
    ]
    assert starts(reserve(jobs)) == {"A": 0, "A2": 0, "B": 100, "C": 10}


def test_a_backfill_may_delay_no_booking_though_easy_guards_only_the_first():
    jobs = [
        job("A", 0, 10, cpu=3),
        job("B", 1, 10, cpu=2),
        job("C", 2, 10, cpu=4),
        job("D", 3, 100, cpu=1),
    ]
    assert starts(reserve(jobs)) == {"A": 0, "B": 10, "C": 20, "D": 30}
    assert starts(simulate(pool(cpu=4), jobs, dispatch="easy"))["C"] == 103


@pytest.mark.parametrize(("walltime", "start"), [(8, 2), (8.000001, 20)])
def test_a_gap_is_used_if_it_is_just_long_enough(walltime, start):
    jobs = [job("A", 0, 10, cpu=3), job("B", 1, 10, cpu=4), job("C", 2, walltime, cpu=1)]
    assert starts(reserve(jobs)) == {"A": 0, "B": 10, "C": start}


@pytest.mark.parametrize(
    ("queue", "expected"), [("fcfs", {"B": 10, "C": 30}), ("spf", {"C": 10, "B": 15})]
)
def test_after_an_early_end_bookings_move_earlier_in_queue_order(queue, expected):
    jobs = [job("A", 0, 100, runtime=10, cpu=4), job("B", 1, 20, cpu=4), job("C", 2, 5, cpu=4)]
    assert starts(reserve(jobs, queue=queue)) == {"A": 0} | expected


def test_a_booking_never_moves_later_for_a_request_ahead_of_it_in_the_queue():
    # At 8, C goes first but does not fit before B's booking at 10. B then moves up, and C stays.
    jobs = [job("A", 0, 10, runtime=8, cpu=4), job("B", 1, 20, cpu=4), job("C", 2, 5, cpu=4)]
    assert starts(reserve(jobs, queue="spf")) == {"A": 0, "B": 8, "C": 30}


def test_a_booking_keeps_its_server_though_another_falls_free():
    jobs = [job("A", 0, 50, cpu=4), job("B", 0, 100, runtime=10, cpu=4), job("C", 1, 10, cpu=4)]
    result = reserve(jobs, fat_tree(2, cpu=4), placement="first_fit")
    assert starts(result)["C"] == 50
    assert values(result.containers, "server", of="C") == [0]


def test_a_booking_waits_for_its_path_as_well_as_its_servers():
    jobs = [
        pair("A", 0, 100, "6Mbps", runtime=10, cpu=1),
        pair("B", 0, 30, "4Mbps", cpu=1),
        pair("C", 1, 10, "10Mbps", cpu=1),
    ]
    result = reserve(
        jobs, fat_tree(2, "10Mbps", cpu=4), placement="worst_fit", on_no_route="give_up"
    )
    assert starts(result) == {"A": 0, "B": 0, "C": 30}


@pytest.mark.parametrize(("walltime", "cores"), [(8, 4), (9, 2)])
def test_a_grant_grows_only_into_what_is_free_over_its_whole_window(walltime, cores):
    # 4 cores are free until B starts at 10, and 2 from then. C's steps are 11, 10, ... 1.
    jobs = [job("A", 0, 10, cpu=6), job("B", 1, 10, cpu=8), job("C", 2, walltime, cpu=[1, 11])]
    result = reserve(jobs, pool(cpu=10))
    assert starts(result) == {"A": 0, "B": 10, "C": 2}
    assert values(result.containers, "cpu", of="C") == [cores]


def test_later_bookings_are_made_around_the_grown_grant():
    assert starts(reserve([job("A", 0, 10, cpu=[1, 4]), job("B", 0, 10, cpu=1)]))["B"] == 10


@pytest.mark.parametrize(("walltime", "server"), [(8, 0), (9, 1)])
def test_servers_are_ranked_on_the_least_that_is_free_in_the_window(walltime, server):
    # Server 0 has 4 cores free until C starts there at 10, and 1 from then. Server 1 has 3.
    jobs = [
        job("A", 0, 10, cpu=4),
        job("B", 0, 100, cpu=5),
        job("C", 1, 10, cpu=7),
        job("D", 2, walltime, cpu=1),
    ]
    result = reserve(jobs, fat_tree(2, cpu=8), placement="worst_fit")
    assert starts(result)["D"] == 2
    assert values(result.containers, "server", of="D") == [server]


def test_a_request_is_rejected_on_arrival_if_its_booking_would_miss_its_deadline():
    # A ends early enough for `late`, but the scheduler cannot know that.
    jobs = [
        job("A", 0, 100, runtime=10, cpu=4),
        job("late", 1, 10, cpu=4, deadline=109.999999),
        job("just", 2, 10, cpu=4, deadline=110),
    ]
    result = reserve(jobs)
    assert rejections(result) == {"late": ("deadline", 1)}
    assert starts(result) == {"A": 0, "just": 10}


def test_a_request_that_fits_no_window_is_rejected_on_arrival():
    jobs = [job("A", 0, 10, cpu=1), pair("B", 1, 10, "11Mbps", cpu=3)]
    assert rejections(reserve(jobs, fat_tree(2, "10Mbps", cpu=4))) == {"B": ("unplaceable", 1)}


def test_a_request_with_no_walltime_still_needs_room():
    # B books the microsecond from 10, and C the time after it. B ends at once, so C moves up.
    jobs = [job("A", 0, 10, cpu=4), job("B", 1, 0, cpu=4), job("C", 2, 5, cpu=4)]
    result = reserve(jobs)
    assert starts(result) == {"A": 0, "B": 10, "C": 10}
    assert result.requests["order"].to_list() == [0, 1, 2]


@pytest.mark.parametrize(
    ("placement", "queue", "deadline_factor"), [("ahp", "fcfs", None), ("best_fit", "spf", [1, 9])]
)
def test_a_long_list_of_bookings_follows_the_model(placement, queue, deadline_factor):
    workload = {
        "requests": 40,
        "arrival_window": 10,
        "walltime": [5, 20],
        "containers": 2,
        "cpu": [0.3, 3],
        "bandwidth": ["1Mbps", "60Mbps"],
        "deadline_factor": deadline_factor,
        "runtime_factor": [0.6, 1.2],
    }
    layout = {"topology": "fat_tree", "k": 2, "server": Server(8 * CORE, 8 * GB, 0)}
    scheduler = {"dispatch": "reserve", "placement": placement, "queue": queue}
    run = check_generated(layout | {"bandwidth": 100 * MBPS}, workload, **scheduler)
    assert max(snapshot.queued for snapshot in run.history) > 15
    assert run.seen["move to later"] > 20
