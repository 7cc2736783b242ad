"""Each way of saving work gives the schedule of the plain way."""

from dataclasses import replace

import numpy as np
import pytest

from gpuacs import Scenario
from gpuacs.backends import cpu
from gpuacs.build import world as building
from gpuacs.engine.codes import NEVER, Status, Stop
from gpuacs.engine.dispatch import elastic
from gpuacs.engine.queue import sizes
from gpuacs.inputs import Inputs
from gpuacs.simulation.execution import complete
from gpuacs.simulation.preparation import Preparer

KINDS = [{"cpu": 48, "gpu": 4, "share": 0.25}, {"cpu": 8, "ram": "16GB", "gpu": 1}]


def prepared(**settings):
    scenario = Scenario(**settings)
    return Preparer(Inputs.read([scenario]))(scenario)


def schedule(world):
    if not world.done:
        cpu.run([world])
    started = world.schedule.status == Status.STARTED
    servers = world.allocations.server[np.repeat(started, np.diff(world.requests.first_pod))]
    return world.schedule.status.tolist(), world.schedule.decided_at.tolist(), servers.tolist()


@pytest.mark.parametrize("dispatch", ["greedy", "easy"])
@pytest.mark.parametrize(
    ("datacenter", "workload", "scheduler"),
    [
        ({"k": 4}, {"arrival_window": 500}, {}),
        ({"k": 4}, {"pods": 3, "ram": ["1GB", "90GB"]}, {"queue": "spf", "placement": "best_fit"}),
        ({"k": 4, "server": KINDS}, {"gpu": [0, 1], "cpu": [0, 4]}, {"queue": "saf_max"}),
        ({"k": 2}, {"deadline_factor": [1, 90], "runtime_factor": [0, 1]}, {"queue": "edf"}),
        ({"topology": "pool"}, {"containers": 1, "cpu": [1, 20], "walltime": [0, 900]}, {}),
    ],
)
def test_searching_a_long_queue(datacenter, workload, scheduler, dispatch):
    settings = {
        "datacenter": datacenter,
        "workload": {"requests": 2500, "arrival_window": 3000, **workload},
        "scheduler": {"dispatch": dispatch, **scheduler},
    }
    quick, plain = prepared(**settings).world, prepared(**settings).world
    plain.index_settings = replace(plain.index_settings, long_queue=NEVER)
    assert schedule(quick) == schedule(plain)
    assert quick.queue_index.summaries.any()


@pytest.mark.parametrize("dispatch", ["greedy", "easy"])
@pytest.mark.parametrize(
    ("datacenter", "workload", "scheduler"),
    [
        ({"k": 4}, {}, {}),
        ({"k": 6, "server": {"cpu": 6}}, {}, {"placement": "topsis", "routing": "ecmp"}),
        ({"k": 4, "server": {"cpu": 4}}, {"pods": 4, "links": "ring"}, {"queue": "spf"}),
        ({"k": 4, "server": {"cpu": 3}}, {"pods": 3}, {"placement": "locality"}),
        ({"k": 4}, {"links": "star"}, {"on_no_route": "give_up"}),
        ({"topology": "bcube", "n": 3, "level": 1, "server": {"cpu": 4}}, {}, {}),
    ],
)
def test_searching_a_queue_that_waits_for_bandwidth(datacenter, workload, scheduler, dispatch):
    asks = {"requests": 900, "arrival_window": 60, "bandwidth": ["100Mbps", "300Mbps"]}
    settings = {
        "datacenter": datacenter,
        "workload": asks | workload,
        "scheduler": {"dispatch": dispatch, **scheduler},
    }
    quick, plain = prepared(**settings).world, prepared(**settings).world
    plain.index_settings = replace(plain.index_settings, long_queue=NEVER)
    assert schedule(quick) == schedule(plain)
    assert quick.queue_index.free[sizes.MOST : sizes.LASTING].any()


CLASHES = {"interference": {"matrix": {"a": {"a": 0.7, "b": 0}, "b": {"a": 0, "b": 0.9}}}}
TENANTS = {"virtualization": {"tenants": 3, "nodes": 5, "start": "packed", "migration": "pod"}}


@pytest.mark.parametrize("queue", ["fcfs", "reward_per_time_left", "reward_per_work"])
@pytest.mark.parametrize("dispatch", ["greedy", "easy"])
@pytest.mark.parametrize(
    "sections",
    [{}, CLASHES, TENANTS, CLASHES | TENANTS],
    ids=["plain", "clashes", "tenants", "both"],
)
def test_searching_a_long_queue_among_neighbours_and_in_changing_orders(sections, dispatch, queue):
    workload = {"requests": 900, "arrival_window": 900, "links": "none", "cpu": [0.5, 3]}
    settings = sections | {
        "datacenter": {"k": 4, "server": {"cpu": 8}},
        "workload": workload | {"deadline_factor": [1, 60], "runtime_factor": [0.2, 1]},
        "scheduler": {"dispatch": dispatch, "queue": queue},
    }
    quick, plain = prepared(**settings).world, prepared(**settings).world
    plain.index_settings = replace(plain.index_settings, long_queue=NEVER)
    assert schedule(quick) == schedule(plain)
    assert quick.queue_index.summaries.any()
    assert quick.scratch.filter.surveyed.any() == ("interference" in sections)
    assert not plain.scratch.filter.surveyed.any()


@pytest.mark.parametrize("dispatch", ["jsa", "oktopus_edf", "oktopus", "psp"])
def test_passing_over_elastic_jobs_that_need_no_less_than_one_that_failed(monkeypatch, dispatch):
    settings = {
        "datacenter": {"fanout": [2, 2, 2], "server": {"cpu": 4}, "bandwidth": "600Mbps"},
        "workload": {"generator": "elastic", "requests": 80, "mean_vms": 6, "arrival_window": 900},
        "scheduler": {"dispatch": dispatch},
    }
    quick, plain = prepared(**settings).world, prepared(**settings).world
    expected = schedule(quick), quick.schedule.option.tolist()
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    monkeypatch.setattr(elastic, "is_exact", lambda world: False)
    assert (schedule(plain), plain.schedule.option.tolist()) == expected
    assert (quick.schedule.decided_at > quick.requests.submit).sum() > 20


@pytest.mark.parametrize(
    ("server", "scheduler"),
    [
        ({"cpu": 4}, {}),
        ({"cpu": 4}, {"dispatch": "easy", "weights": {"cpu": 1}}),
        ({"cpu": 3}, {"weights": {"cpu": 1e-9, "fragmentation": 1}}),
        ({"cpu": 4, "ram": "2GB"}, {"weights": {"bandwidth": 1}}),
        ([{"cpu": 3}, {"cpu": 8, "share": 0.2}], {"weights": "flat"}),
    ],
)
def test_skipping_boxes_of_servers(server, scheduler):
    settings = {
        "datacenter": {"k": 20, "server": server},
        "workload": {"requests": 9000, "arrival_window": 250, "bandwidth": ["1Mbps", "80Mbps"]},
        "scheduler": {"placement": "topsis", "dispatch": "immediate", **scheduler},
    }
    quick, plain = prepared(**settings).world, prepared(**settings).world
    plain.scratch.shortlist.capacity = 0  # the boxes go with it
    assert schedule(quick) == schedule(plain)
    assert quick.scratch.boxes.count > 1


@pytest.mark.parametrize(
    ("server", "scheduler"),
    [
        ({"cpu": 4}, {}),
        ({"cpu": 4}, {"dispatch": "easy", "weights": {"cpu": 1}}),
        ({"cpu": 3}, {"dispatch": "reserve", "weights": "flat"}),
        ({"cpu": 4, "ram": "4GB"}, {"dispatch": "greedy"}),
        ([{"cpu": 3}, {"cpu": 2000, "share": 0.002}], {}),
    ],
)
def test_scoring_a_shortlist_of_servers(server, scheduler):
    settings = {
        "datacenter": {"k": 12, "server": server},
        "workload": {"requests": 1500, "arrival_window": 150},
        "scheduler": {"placement": "topsis", "dispatch": "immediate", **scheduler},
    }
    quick, plain = prepared(**settings).world, prepared(**settings).world
    plain.scratch.shortlist.capacity = 0
    assert schedule(quick) == schedule(plain)
    assert quick.scratch.shortlist.server.any()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("workload", "scheduler"),
    [
        ({"cpu": [1, 20]}, {}),
        ({"cpu": [0.1, 6], "ram": ["1GB", "200GB"]}, {"queue": "spf"}),
        ({"cpu": [0, 3], "walltime": [0, 9], "arrival_window": 30}, {}),
        ({"cpu": [1, 24], "deadline_factor": [1, 200]}, {"queue": "edf"}),
    ],
)
def test_indexing_the_holes_of_a_pools_bookings(workload, scheduler, seed):
    jobs = {"requests": 500, "containers": 1, "arrival_window": 3000, "runtime_factor": [0, 1]}
    settings = {
        "seed": seed,
        "datacenter": {"topology": "pool"},
        "workload": jobs | workload,
        "scheduler": {"dispatch": "reserve", **scheduler},
    }
    quick, plain = prepared(**settings).world, prepared(**settings).world
    quick.reservations.holes.long_profile, plain.reservations.holes.long_profile = 8, NEVER
    assert schedule(quick) == schedule(plain)
    assert quick.reservations.holes.start.any()


@pytest.mark.parametrize("dispatch", ["easy", "reserve"])
@pytest.mark.parametrize("placement", ["ahp", "ahp_published", "topsis", "best_fit", "worst_fit"])
def test_leaving_unused_servers_unscanned(placement, dispatch):
    settings = {
        "datacenter": {"k": 8, "server": {"cpu": 6}},
        "workload": {"requests": 400, "arrival_window": 150, "bandwidth": ["1Mbps", "200Mbps"]},
        "scheduler": {"placement": placement, "dispatch": dispatch},
    }
    quick, plain = prepared(**settings).world, prepared(**settings).world
    for ledger in (plain.live, plain.backfill.shadow, plain.reservations.window):
        ledger.seen.count, ledger.seen.repeats = 128, 0
    assert quick.live.seen.count == 1
    assert schedule(quick) == schedule(plain)


def test_a_run_that_fills_its_arena_starts_again_with_a_larger_one(monkeypatch):
    settings = {
        "datacenter": {"k": 4},
        "workload": {"requests": 300, "arrival_window": 100},
        "scheduler": {"dispatch": "reserve"},
    }
    roomy = prepared(**settings).world
    monkeypatch.setattr(building, "FIRST_GUESS_STEPS", 20)
    stopped, run = prepared(**settings).world, prepared(**settings)
    cpu.run([stopped])
    assert stopped.done == Stop.ARENA_FULL
    complete([run], "cpu")
    assert schedule(run.world) == schedule(roomy)
