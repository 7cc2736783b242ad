"""The host's side of running on a GPU, with the CPU's engine in the device's place."""

from functools import partial
from time import perf_counter_ns
from types import SimpleNamespace

import numpy as np
import pytest

from gpuacs import Result, Scenario, simulate
from gpuacs.backends import cpu_parts, gpu
from gpuacs.backends.batch import Batch
from gpuacs.backends.comparison import ReferenceBatch
from gpuacs.backends.layout import word_of
from gpuacs.backends.samples import paper_world, sample_worlds
from gpuacs.engine.codes import Stop
from gpuacs.engine.parts import ALL, COMMON, Part
from gpuacs.inputs import Inputs
from gpuacs.simulation.execution import complete
from gpuacs.simulation.preparation import Preparer
from pipeline.execution.runner import FEWEST_FOR_A_GPU, BatchRunner
from tests.backends.scenarios import KINDS

TABLES = ["requests", "containers", "links", "timeline", "interference", "nodes", "migrations"]


def metrics_of(summary):
    return {
        name: summary[name] for name in summary.keys() - {"backend", "device", "engine_seconds"}
    }


class HostArray:
    def __init__(self, array):
        self.array = array.copy()
        self.data = SimpleNamespace(ptr=self.array.ctypes.data)

    def get(self):
        return self.array.copy()

    def set(self, array):
        self.array[...] = array


@pytest.fixture
def device(monkeypatch):
    device = SimpleNamespace(blocks=[], most_blocks=np.inf, fault=None)

    def kernel(parts, grid, block, arguments):
        if device.fault or grid[0] > device.most_blocks:
            raise device.fault or MemoryError
        device.blocks.append(grid[0])
        tables, steps, nanoseconds = (argument.array for argument in arguments)
        engine = cpu_parts.linked(parts | Part.BLOCKS)  # it has only what the kernel was built with
        tables[:, word_of("scratch", "hooks")] = engine.table.ctypes.data
        for run in range(grid[0]):
            began = perf_counter_ns()
            engine.advance(tables[run].ctypes.data, int(steps[run]))
            nanoseconds[run] = perf_counter_ns() - began

    def zeros(shape, dtype):
        return HostArray(np.zeros(shape, dtype))

    cuda = SimpleNamespace(Device=lambda: SimpleNamespace(attributes={"MultiProcessorCount": 2}))
    cupy = SimpleNamespace(asarray=HostArray, zeros=zeros, empty=zeros, cuda=cuda)
    monkeypatch.setattr(gpu, "cupy_module", lambda: cupy)
    monkeypatch.setattr(gpu, "loaded_kernel", lambda parts, *_: partial(kernel, parts))
    monkeypatch.setattr(gpu, "batch_bytes", int)
    return device


def test_a_batch_too_large_for_memory_is_halved(device):
    device.most_blocks = 7
    reference, worlds = ReferenceBatch.of(sample_worlds()[:16]), sample_worlds()[:16]
    assert len(gpu.run(worlds)) == len(worlds) == 16
    assert set(device.blocks) == {4}
    assert reference.difference(Batch.pack(worlds)) is None


def test_a_run_out_of_time_stops_alone(device):
    quick, endless = (
        paper_world(4, 200, 100, "topsis"),
        paper_world(20, 10**5, 500, "ahp_published"),
    )
    seconds = gpu.run([quick, endless], time_limit=0.5)
    assert (quick.done, endless.done) == (1, 0)
    assert seconds[0] < 0.5 <= seconds[1]


def test_an_actor_whose_gpu_fails_does_the_batch_on_its_core(device):
    worker = BatchRunner(Inputs(), None, gpu_only=False, host_bytes=2**30)
    scenarios = [Scenario(datacenter={"k": 2}, workload={"requests": 5})] * FEWEST_FOR_A_GPU

    def backends(batch):
        outcomes, fault = worker.run(batch)
        return {outcome.summary["backend"] for outcome in outcomes}, fault

    assert worker.start(True, COMMON) is None
    assert backends(scenarios) == ({"gpu"}, None)
    assert backends(scenarios[:3]) == ({"cpu"}, None)
    device.fault = RuntimeError("illegal address")
    assert backends(scenarios) == ({"cpu"}, "RuntimeError: illegal address")
    assert backends(scenarios) == ({"cpu"}, None)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_run_gives_the_cpus_tables(device, kind):
    on_gpu, on_cpu = (simulate(KINDS[kind], backend=backend) for backend in ("gpu", "cpu"))
    assert device.blocks
    assert metrics_of(on_gpu.summary) == metrics_of(on_cpu.summary)
    for name in TABLES:
        ours, theirs = getattr(on_gpu, name), getattr(on_cpu, name)
        assert ours is theirs is None or ours.equals(theirs), name


def test_an_actor_takes_every_kind_of_run_in_one_batch(device, monkeypatch):
    monkeypatch.setattr(gpu, "batch_bytes", lambda _: 2**30)
    worker = BatchRunner(Inputs(), None, gpu_only=True, host_bytes=2**30)
    assert worker.start(True, ALL) is None
    device.blocks.clear()
    outcomes, fault = worker.run([*KINDS.values()])
    assert (fault, set(device.blocks)) == (None, {len(KINDS)})
    assert [metrics_of(outcome.summary) for outcome in outcomes] == [
        metrics_of(simulate(scenario).summary) for scenario in KINDS.values()
    ]


def test_a_run_that_fills_a_log_starts_again_with_a_longer_one(device):
    scenario = KINDS["virtualization"]
    run, roomy = Preparer(Inputs())(scenario), simulate(scenario).migrations
    short = run.world
    short.logs.migrations.capacity = len(roomy)
    complete([run], "gpu")
    assert (short.done, run.world.done) == (Stop.LOG_FULL, Stop.FINISHED)
    assert Result(run, "gpu", 0).migrations.equals(roomy)
