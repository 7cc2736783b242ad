"""Seeded random scenarios, against the plain model and against the core engine."""

from dataclasses import replace
from fractions import Fraction
from random import Random

import pytest

from gpuacs import simulate
from gpuacs.engine.codes import NEVER
from tests.audit.damage import complaints
from tests.backends.test_shortcuts import prepared, schedule
from tests.engine.neighbours.cases import audited, files_of
from tests.modelled import check_result, simulated
from tests.reference.problem import (
    CORE,
    GB,
    MBPS,
    SECOND,
    Container,
    Power,
    Problem,
    Range,
    Request,
    Scheduler,
    Server,
    Virtualization,
)
from tests.reference.queue_order import QUEUE_ORDERS

PLACEMENTS = ["first_fit", "best_fit", "worst_fit", "topsis", "round_robin", "random"]
DISPATCHES = ["immediate", "greedy", "strict"]


def random_requests(dice, classes):
    def pod(name):
        low = dice.choice([0, 250, 500, 1000, 1000, 1500, 2000, 3000])
        cpu, ram = Range(low, low + dice.choice([0, 0, 700])), dice.randrange(4) * GB
        usage = dice.choice([cpu.high, cpu.high, dice.randint(0, cpu.high)])
        kinds = dice.choices(classes, k=dice.choice([1, 1, 2]))
        return [
            Container(f"{name}-{number}", name, cpu, Range(ram, ram), Range(0, 0), kind, usage)
            for number, kind in enumerate(kinds)
        ]

    requests, window = [], dice.choice([20, 150, 400])
    for number, submit in enumerate(sorted(dice.choices(range(window), k=60))):
        walltime = dice.choice([0, *range(1, 60, 3)]) * SECOND
        runtime = dice.choice([walltime, dice.randrange(70 * SECOND)])
        deadline = dice.choice([None, None, (submit + dice.randrange(200)) * SECOND])
        containers = [each for p in range(dice.choice([1, 1, 2, 3])) for each in pod(f"p{p}")]
        times = submit * SECOND, walltime, runtime, deadline
        requests.append(Request(f"r{number}", *times, containers, []))
    return requests


def random_scheduler(dice, placements):
    choices = {"placement": placements, "queue": list(QUEUE_ORDERS), "dispatch": DISPATCHES}
    return Scheduler(**{key: dice.choice(names) for key, names in choices.items()})


def check_and_audit(servers, problem):
    layout = {"topology": "tree", "fanout": [len(servers)], "bandwidth": [MBPS]}
    layout["server"] = [(server, 1) for server in servers]
    result = simulated(layout, problem)
    assert complaints(files_of(result)) == {}
    return check_result(layout, problem, result)


@pytest.mark.parametrize("seed", range(20))
def test_interference(seed):
    dice = Random(seed)
    scheduler = random_scheduler(dice, [*PLACEMENTS, "affinity", "affinity"])
    speeds = [1, 0.93, 0.7, 0.5, 0.21] + [0] * (seed % 2)
    matrix = {a: {b: dice.choice(speeds) for b in "abc"} for a in "abc"}
    problem = Problem(None, random_requests(dice, [None, *"abc"]), scheduler, matrix)
    check_and_audit([Server(6 * CORE, 12 * GB, 0)] * dice.randint(1, 5), problem)


def check_cloud(seed):
    dice = Random(seed)
    scheduler, requests = random_scheduler(dice, PLACEMENTS), random_requests(dice, [None])
    sizes = dice.choices([5, 6, 8], k=4)
    hosts = [Server(cores * CORE, 256 * GB, 0, Power(50, 200, 5)) for cores in sizes]
    terms = Virtualization(
        *dice.choice([(1, 7), (2, 4), (3, 3), (3, 2)]),
        node=Server(4 * CORE, 8 * GB, 0),
        ratio=Fraction(dice.choice([2.5, 3, 4])),
        start=dice.choice(["spread", "packed"]),
        migration=("none", "vm", "pod", "pod")[seed % 4],
        penalty=dice.choice([0, 1, 7]) * SECOND,
    )
    return check_and_audit(hosts, Problem(None, requests, scheduler, virtualization=terms))


def test_migrations():
    kinds = [move.kind for seed in range(28) for move in check_cloud(seed).provider.moves]
    assert min(kinds.count("vm"), kinds.count("pod")) > 20


@pytest.mark.parametrize(
    ("placement", "queue", "dispatch"),
    [
        ("ahp", "fcfs", "greedy"),
        ("topsis", "saf_min", "strict"),
        ("best_fit", "edf", "greedy"),
        ("ahp_published", "sqf_max", "immediate"),
    ],
)
def test_with_nothing_slowed_the_schedule_is_the_ordinary_one(placement, queue, dispatch):
    workload = {"requests": 300, "arrival_window": 50, "deadline_factor": [1, 9], "cpu": [0.5, 3]}
    scheduler = {"placement": placement, "queue": queue, "dispatch": dispatch}
    for site, more, section in (
        (
            {"topology": "bcube", "n": 4},
            {"bandwidth": ["1Mbps", "300Mbps"]},
            {"interference.matrix": {"a": {"a": 1}}},
        ),
        (
            {"k": 4},
            {"links": "none"},
            {"virtualization": {"tenants": 1, "ratio": 1, "migration": "pod"}},
        ),
    ):
        plain = {"datacenter": site, "workload": workload | more, "scheduler": scheduler}
        ordinary, result = simulate(plain), audited(plain | section)
        assert 0 < ordinary.summary["rejected"] < 300
        for name in ("requests", "containers", "links", "timeline"):
            table = getattr(ordinary, name)
            assert getattr(result, name).select(table.columns).equals(table)


@pytest.mark.parametrize(
    "needs", [{"cpu": [0.5, 9]}, {"ram": ["1GB", "90GB"]}, {"gpu": [0, 2], "containers": 2}]
)
def test_searching_a_long_queue_for_a_request_that_does_not_clash_changes_nothing(needs):
    matrix = {a: {b: 0 if {a, b} in ({*"ab"}, {*"bc"}) else 0.9 for b in "abc"} for a in "abc"}
    settings = {
        "datacenter": {"k": 4, "server": {"gpu": 4}},
        "workload": {"requests": 600, "arrival_window": 300, **needs},
        "interference": {"matrix": matrix},
    }
    quick, plain = prepared(**settings).world, prepared(**settings).world
    plain.index_settings = replace(plain.index_settings, long_queue=NEVER)
    assert schedule(quick) == schedule(plain)
    assert quick.scratch.filter.room.any() and not plain.scratch.filter.room.any()
