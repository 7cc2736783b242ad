"""The engine makes the reference model's decisions, and reports its metrics."""

from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import gpuacs
from tests import cases
from tests.reference import topologies
from tests.reference.problem import CORE, GB, MBPS, RESOURCES, Problem, Scheduler, Server
from tests.reference.queue_order import QUEUE_ORDERS
from tests.reference.ranking import PLACEMENTS
from tests.reference.replay import EXACT_INSTANTS, DivergenceError, check
from tests.reference.routing import ROUTINGS
from tests.reference.samples import mesh, sample
from tests.reference.simulation import DISPATCHES
from tests.reference.tables import read_requests

seeds = st.integers(0, 2**32)
workloads = st.integers(1, 30).flatmap(lambda n: st.lists(seeds, min_size=n, max_size=n))
quick = settings(
    max_examples=15,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)


def written_request(request):
    def spelt(amounts, unit):
        return [f"{amount}{unit}" for amount in amounts]

    containers = [
        cases.container(
            c.name, pod=c.pod, cpu=spelt(c.cpu, "m"), ram=spelt(c.ram, "B"), gpu=c.gpu.low
        )
        for c in request.containers
    ]
    links = [cases.link(x.source, x.target, spelt(x.bandwidth, "bps")) for x in request.links]
    times = {
        name: f"{time}us"
        for name in ("submit", "walltime", "runtime", "deadline")
        if (time := getattr(request, name)) is not None
    }
    return cases.request(request.name, containers=containers, links=links, **times)


def written_datacenter(topology, server, bandwidth=None, **shape):
    amounts = {"cpu": f"{server.cpu}m", "ram": f"{server.ram}B", "gpu": server.gpu}
    power = server.power and server.power._asdict()
    network = {"bandwidth": f"{bandwidth}bps"} if bandwidth else {}
    return {"topology": topology, "server": amounts | {"power": power}, **network, **shape}


def simulated(layout, problem):
    datacenter = written_datacenter(**layout)
    requests = map(written_request, problem.requests)
    return cases.simulate(datacenter, requests, **problem.scheduler._asdict())


def check_sample(seed, workload, **scheduler):
    layout, problem = sample(seed, workload, **scheduler)
    return check(problem, simulated(layout, problem))


def check_generated(k, server, bandwidth, workload, **scheduler):
    result = gpuacs.simulate(
        {
            "datacenter": written_datacenter("fat_tree", server, bandwidth, k=k),
            "workload": workload,
            "scheduler": scheduler,
        }
    )
    datacenter = topologies.fat_tree(k, server, bandwidth)
    return check(Problem(datacenter, read_requests(result), Scheduler(**scheduler)), result)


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
    layout, problem = mesh(seed, k, routing)
    check(problem, simulated(layout, problem))


def features(run):
    yield from +run.seen
    yield from (rejected.reason for rejected in run.rejected.values())
    for request, started in run.started.items():
        embedding = started.embedding
        for c in request.containers:
            for name in RESOURCES:
                if getattr(c, name).low < embedding.grants[c.name][name] < getattr(c, name).high:
                    yield f"partial {name}"
        for link, amount in zip(request.links, embedding.bandwidths, strict=True):
            if link.bandwidth.low < amount < link.bandwidth.high:
                yield "partial bandwidth"
        yield from (f"{len(path) - 1} hops" for path in embedding.paths if path)
        if started.killed:
            yield "kill"
        if started.finish < started.planned_end:
            yield "early end"
        if started.finish == started.start:
            yield "no runtime"


def test_the_random_scenarios_reach_every_rule():
    seen = Counter()
    for seed in range(60):
        seen.update(features(check_sample(seed, range(25))))
    for seed in range(60, 160):
        seen.update(features(check_sample(seed, range(25), dispatch="easy")))
    assert seen.keys() >= {
        *("too_large", "deadline", "no_server", "no_bandwidth", "unplaceable"),
        *("short backfill", "long backfill", "earlier reservation", "start on a reservation"),
        *("partial cpu", "partial ram", "partial bandwidth", "2 hops", "4 hops", "6 hops"),
        *("kill", "early end", "no runtime", "near tie"),
    }


@pytest.mark.parametrize(
    "other",
    [
        {"placement": "topsis"},
        {"weights": "consolidation"},
        {"queue": "spf"},
        {"dispatch": "greedy"},
        {"routing": "shortest"},
    ],
    ids=str,
)
def test_the_model_refuses_the_schedule_of_another_scheduler(other):
    # In this sample each of the settings changes the schedule.
    layout, problem = sample(1, range(30), **Scheduler(dispatch="easy")._asdict())
    result = simulated(layout, problem._replace(scheduler=problem.scheduler._replace(**other)))
    with pytest.raises(DivergenceError, match=r"^all \d+ replays differ"):
        check(problem, result)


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
    run = check_generated(4, Server(4 * CORE, 8 * GB, 2), 100 * MBPS, workload, **scheduler)
    assert max(snapshot.queued for snapshot in run.history) > 100


def test_a_timeline_too_long_to_be_exact_holds_the_means_of_its_rows():
    workload = {
        "requests": 1300,
        "arrival_window": 20_000,
        "walltime": [1, 40],
        "containers": 2,
        "runtime_factor": [0.5, 1],
    }
    run = check_generated(2, Server(CORE, 2 * GB, 0), 10 * MBPS, workload, placement="worst_fit")
    assert len(run.history) > EXACT_INSTANTS
