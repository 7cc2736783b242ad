"""Each way of saving work gives the schedule of the plain way."""

from dataclasses import replace

import numpy as np
import pytest

from gpuacs import Scenario
from gpuacs.backends import cpu
from gpuacs.build import state
from gpuacs.engine.codes import NEVER, Status, Stop
from gpuacs.execution import complete
from gpuacs.inputs import Inputs
from gpuacs.preparation import Preparer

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
    assert quick.queue_index.tables.any()


@pytest.mark.parametrize(
    ("server", "scheduler"),
    [
        ({"cpu": 4}, {}),
        ({"cpu": 4}, {"dispatch": "easy", "weights": {"cpu": 1}}),
        ({"cpu": 3}, {"weights": {"cpu": 1e-9, "fragmentation": 1}}),
        ([{"cpu": 3}, {"cpu": 8, "share": 0.2}], {"weights": "flat"}),
    ],
)
def test_skipping_blocks_of_servers(server, scheduler):
    settings = {
        "datacenter": {"k": 20, "server": server},
        "workload": {"requests": 9000, "arrival_window": 250, "bandwidth": ["1Mbps", "80Mbps"]},
        "scheduler": {"placement": "topsis", "dispatch": "immediate", **scheduler},
    }
    quick, plain = prepared(**settings).world, prepared(**settings).world
    plain.scratch.blocks.count = 0
    assert schedule(quick) == schedule(plain)
    assert quick.scratch.blocks.drift > 0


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
    monkeypatch.setattr(state, "FIRST_GUESS_STEPS", 20)
    stopped, run = prepared(**settings).world, prepared(**settings)
    cpu.run([stopped])
    assert stopped.done == Stop.ARENA_FULL
    complete([run], "cpu")
    assert schedule(run.world) == schedule(roomy)
