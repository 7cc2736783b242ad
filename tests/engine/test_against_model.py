"""The engine makes the reference model's decisions, and reports its metrics."""

from collections import Counter

import pytest
from hypothesis import given

from tests.modelled import (
    check_generated,
    check_problem,
    check_result,
    check_sample,
    examples,
    features,
    seeds,
    simulated,
    workloads,
)
from tests.reference.problem import CORE, GB, MBPS, Scheduler, Server
from tests.reference.queue_order import QUEUE_ORDERS
from tests.reference.ranking import PLACEMENTS
from tests.reference.replay import EXACT_INSTANTS, DivergenceError
from tests.reference.routing import ROUTINGS
from tests.reference.samples import mesh, sample
from tests.reference.simulation import DISPATCHES

quick = examples(10)


def fat_tree(k, server, bandwidth):
    return {"topology": "fat_tree", "k": k, "server": server, "bandwidth": bandwidth}


@pytest.mark.parametrize("placement", PLACEMENTS)
@pytest.mark.parametrize("dispatch", DISPATCHES)
@quick
@given(seeds, workloads)
def test_each_dispatch_and_placement_follows_the_model(dispatch, placement, seed, workload):
    check_sample(seed, workload, dispatch=dispatch, placement=placement)


@pytest.mark.parametrize("queue", QUEUE_ORDERS)
@quick
@given(seeds, workloads)
def test_each_queue_order_follows_the_model(queue, seed, workload):
    check_sample(seed, workload, queue=queue)


@pytest.mark.parametrize("routing", ROUTINGS)
@quick
@given(seeds, workloads)
def test_each_routing_follows_the_model(routing, seed, workload):
    check_sample(seed, workload, routing=routing)


@pytest.mark.parametrize("k", [4, 6])
@pytest.mark.parametrize("routing", ROUTINGS)
@quick
@given(seeds)
def test_paths_through_a_crowded_core_follow_the_model(routing, k, seed):
    check_problem(fat_tree(k, Server(CORE, GB, 0), 10 * MBPS), mesh(seed, k**3 // 4, routing))


def test_the_random_scenarios_reach_every_rule():
    seen = Counter()
    for seed in range(60):
        seen.update(features(check_sample(seed, range(25))))
    for seed in range(60, 160):
        seen.update(features(check_sample(seed, range(25), dispatch="easy", groups="none")))
    for seed in range(160, 175):
        seen.update(features(check_sample(seed, range(25), dispatch="reserve")))
    assert seen.keys() >= {
        *("too_large", "deadline", "no_server", "no_bandwidth", "unplaceable"),
        *("short backfill", "long backfill", "earlier reservation", "start on a reservation"),
        *("partial cpu", "partial ram", "partial bandwidth", "2 hops", "4 hops", "6 hops"),
        *("booking in a gap", "booking too late", "move to now", "move to later"),
        *("kill", "early end", "no runtime", "near tie"),
        *("retried", "pod taken along", "all closed"),
    }


@pytest.mark.parametrize(
    "other",
    [
        {"placement": "topsis"},
        {"weights": "consolidation"},
        {"queue": "spf"},
        {"placement": "ahp_published"},
        {"groups": "mcl"},
        {"dispatch": "greedy"},
        {"dispatch": "reserve"},
        {"routing": "shortest"},
    ],
    ids=str,
)
def test_the_model_refuses_the_schedule_of_another_scheduler(other):
    # In this sample each of the settings changes the schedule.
    layout, problem = sample(1, range(30), **Scheduler(dispatch="easy")._asdict())
    result = simulated(layout, problem._replace(scheduler=problem.scheduler._replace(**other)))
    with pytest.raises(DivergenceError, match=r"^all \d+ replays differ"):
        check_result(layout, problem, result)


@pytest.mark.parametrize(
    ("dispatch", "placement", "queue", "deadline_factor"),
    [
        ("greedy", "ahp", "saf_min", None),
        ("greedy", "best_fit", "edf", [1, 30]),
        ("strict", "topsis", "sdaf", [1, 30]),
        ("easy", "worst_fit", "fcfs", None),
        ("easy", "ahp", "spf", [1, 30]),
    ],
)
def test_a_long_queue_follows_the_model(dispatch, placement, queue, deadline_factor):
    workload = {
        "requests": 200,
        "arrival_window": 20,
        "walltime": [5, 20],
        "cpu": [0.3, 2],
        "ram": ["200MB", "4GB"],
        "gpu": [0, 1],
        "bandwidth": ["1Mbps", "20Mbps"],
        "deadline_factor": deadline_factor,
        "runtime_factor": [0.6, 1.2],
    }
    scheduler = {"dispatch": dispatch, "placement": placement, "queue": queue}
    layout = fat_tree(4, Server(4 * CORE, 8 * GB, 2), 100 * MBPS)
    run = check_generated(layout, workload, **scheduler)
    assert max(snapshot.queued for snapshot in run.history) > 100


def test_a_timeline_too_long_to_be_exact_holds_the_means_of_its_rows():
    workload = {
        "requests": 1300,
        "arrival_window": 20_000,
        "walltime": [1, 40],
        "containers": 2,
        "runtime_factor": [0.5, 1],
    }
    layout = fat_tree(2, Server(CORE, 2 * GB, 0), 10 * MBPS)
    run = check_generated(layout, workload, placement="worst_fit")
    assert len(run.history) > EXACT_INSTANTS
