"""Seeded random scenarios, against the plain model and against the core engine."""

from dataclasses import replace
from fractions import Fraction
from math import inf
from random import Random

import pytest

from gpuacs import simulate
from gpuacs.engine.codes import NEVER
from tests.backends.test_shortcuts import prepared, schedule
from tests.cases import container, request
from tests.neighbours.cases import audited, run, servers
from tests.reference.neighbours import QUEUE_KEYS, Cloud, Cluster, Job, Pod

SECOND, GB = 10**6, 10**9
PLACEMENTS = ["first_fit", "best_fit", "worst_fit", "round_robin", "random"]
DISPATCHES = ["immediate", "greedy", "strict"]


def random_jobs(dice, classes, placement):
    def pod():
        low = dice.choice([0, 250, 500, 1000, 1000, 1500, 2000, 3000])
        high = low + dice.choice([0, 0, 700])
        ram = 0 if placement in ("best_fit", "worst_fit") else dice.randrange(4) * GB
        kinds = dice.choices(classes, k=dice.choice([1, 1, 2]))
        return Pod(kinds, low, high, dice.choice([high, high, dice.randint(0, high)]), ram)

    jobs, window = [], dice.choice([20, 150, 400])
    for number, submit in enumerate(sorted(dice.choices(range(window), k=60))):
        walltime = dice.choice([0, *range(1, 60, 3)]) * SECOND
        runtime = dice.choice([walltime, dice.randrange(70 * SECOND)])
        deadline = dice.choice([inf, inf, (submit + dice.randrange(200)) * SECOND])
        pods = [pod() for _ in range(dice.choice([1, 1, 2, 3]))]
        jobs.append(Job(f"r{number}", submit * SECOND, walltime, runtime, deadline, pods))
    return jobs


def written(job):
    containers = [
        container(f"c{p}-{c}", pod=f"p{p}", cpu=[f"{pod.low}m", f"{pod.high}m"], ram=f"{pod.ram}B")
        | {"usage": f"{pod.usage}m", "class": kind}
        for p, pod in enumerate(job.pods)
        for c, kind in enumerate(pod.classes)
    ]
    deadline = None if job.deadline == inf else job.deadline / SECOND
    times = {"runtime": job.runtime / SECOND, "deadline": deadline}
    return request(job.name, job.submit / SECOND, job.walltime / SECOND, containers, **times)


def random_scheduler(dice, placements):
    choices = {"placement": placements, "queue": list(QUEUE_KEYS), "dispatch": DISPATCHES}
    return {key: dice.choice(names) for key, names in choices.items()}


def whole(value, unit=SECOND):
    return None if value is None else round(value * unit)


def assert_same(result, model, place):
    rows = result.requests.select("start", "finish", "reason", "rejected_at").rows()
    found = [(whole(start), whole(end), why and (why, whole(at))) for start, end, why, at in rows]
    assert found == [(job.start, job.finish, job.rejection) for job in model.jobs]
    pods = [pod for job in model.jobs for pod in job.pods for _ in pod.classes]
    assert result.containers[place].to_list() == [pod.started_on for pod in pods]


@pytest.mark.parametrize("seed", range(20))
def test_interference(seed):
    dice = Random(seed)
    scheduler = random_scheduler(dice, [*PLACEMENTS, "affinity", "affinity"])
    speeds = [1, 0.93, 0.7, 0.5, 0.21] + [0] * (seed % 2)
    matrix = {a: {b: dice.choice(speeds) for b in "abc"} for a in "abc"}
    jobs, count = random_jobs(dice, [None, *"abc"], scheduler["placement"]), dice.randint(1, 5)
    site = servers(count, cpu=6, ram="12GB")
    result = run(site, map(written, jobs), scheduler, interference={"matrix": matrix})
    model = Cluster(jobs, count, 6000, 12 * GB, **scheduler, seed=1, matrix=matrix).run()
    assert_same(result, model, "server")


def cloud_case(seed):
    dice = Random(seed)
    scheduler = random_scheduler(dice, PLACEMENTS)
    jobs, hosts = random_jobs(dice, [None], scheduler["placement"]), dice.choices([5, 6, 8], k=4)
    tenants, nodes = dice.choice([(1, 7), (2, 4), (3, 3), (3, 2)])
    ratio, start = dice.choice([2.5, 3, 4]), dice.choice(["spread", "packed"])
    migration, penalty = ("none", "vm", "pod", "pod")[seed % 4], dice.choice([0, 1, 7])
    settings = {"tenants": tenants, "nodes": nodes, "node": {"cpu": 4, "ram": "8GB"}}
    settings |= {"ratio": ratio, "start": start, "migration": migration, "penalty": penalty}
    site = {"topology": "tree", "fanout": [4], "server": [{"cpu": n, "count": 1} for n in hosts]}
    once = scheduler | {"on_no_route": "give_up"}  # this model tries a request only once
    result = run(site, map(written, jobs), once, virtualization=settings)
    model = Cloud(
        *(jobs, nodes, 4000, 8 * GB, *scheduler.values(), 1, None, tenants),
        hosts=[whole(cpu, 1000) for cpu in result.servers["cpu"]],
        ratio=Fraction(ratio),
        packed=start == "packed",
        migration=migration,
        penalty=penalty * SECOND,
    )
    return result, model.run()


def test_migrations():
    kinds = []
    for seed in range(28):
        result, model = cloud_case(seed)
        assert_same(result, model, "node")
        moves = result.migrations.drop("kind", "pod", "trigger_request", "trigger_pod", "ram_gb")
        found = [(whole(t), *rest, whole(c, 1000), whole(p)) for t, *rest, c, p in moves.rows()]
        assert found == model.moves
        assert result.summary["migration_successes"] == model.outcomes.count(True)
        assert result.summary["migration_failures"] == model.outcomes.count(False)
        kinds += result.migrations["kind"].to_list()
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
    plain.core.index_settings = replace(plain.core.index_settings, long_queue=NEVER)
    assert schedule(quick) == schedule(plain)
    assert quick.crowd.room.any() and not plain.crowd.room.any()
