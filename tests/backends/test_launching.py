"""The host's side of running on a GPU, with the CPU's engine in the device's place."""

from time import perf_counter_ns
from types import SimpleNamespace

import numpy as np
import pytest

from gpuacs import Scenario
from gpuacs.backends import cpu, gpu
from gpuacs.backends.batch import Batch
from gpuacs.backends.comparison import Trial
from gpuacs.build.samples import paper_world, sample_worlds
from gpuacs.engine.features import CORE
from gpuacs.inputs import Inputs
from pipeline.execution.worker import FEWEST_FOR_A_GPU, Worker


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

    def kernel(grid, block, arguments):
        if device.fault or grid[0] > device.most_blocks:
            raise device.fault or MemoryError
        device.blocks.append(grid[0])
        tables, steps, nanoseconds = (argument.array for argument in arguments)
        for run in range(grid[0]):
            began = perf_counter_ns()
            cpu.native_engine(~CORE)(tables[run].ctypes.data, int(steps[run]))
            nanoseconds[run] = perf_counter_ns() - began

    def zeros(shape, dtype):
        return HostArray(np.zeros(shape, dtype))

    cuda = SimpleNamespace(Device=lambda: SimpleNamespace(attributes={"MultiProcessorCount": 2}))
    cupy = SimpleNamespace(asarray=HostArray, zeros=zeros, empty=zeros, cuda=cuda)
    monkeypatch.setattr(gpu, "cupy_module", lambda: cupy)
    monkeypatch.setattr(gpu, "loaded_kernel", lambda features, threads, plugin: kernel)
    monkeypatch.setattr(gpu, "batch_bytes", int)
    return device


def test_a_batch_too_large_for_memory_is_halved(device):
    device.most_blocks = 7
    trial, worlds = Trial.of(sample_worlds()), sample_worlds()
    assert len(gpu.run(worlds)) == len(worlds) == 24
    assert set(device.blocks) == {6}
    assert trial.difference(Batch.pack(worlds)) is None


def test_a_run_out_of_time_stops_alone(device):
    quick, endless = (
        paper_world(4, 200, 100, "topsis"),
        paper_world(20, 10**5, 500, "ahp_published"),
    )
    seconds = gpu.run([quick, endless], time_limit=0.5)
    assert (quick.done, endless.done) == (1, 0)
    assert seconds[0] < 0.5 <= seconds[1]


def test_an_actor_whose_gpu_fails_does_the_batch_on_its_core(device):
    worker = Worker(Inputs(), None, gpu_only=False, host_bytes=2**30)
    scenarios = [Scenario(datacenter={"k": 2}, workload={"requests": 5})] * FEWEST_FOR_A_GPU

    def backends(batch):
        outcomes, fault = worker.run(batch)
        return {outcome.summary["backend"] for outcome in outcomes}, fault

    assert worker.start(True, CORE) is None
    assert backends(scenarios) == ({"gpu"}, None)
    assert backends(scenarios[:3]) == ({"cpu"}, None)
    device.fault = RuntimeError("illegal address")
    assert backends(scenarios) == ({"cpu"}, "RuntimeError: illegal address")
    assert backends(scenarios) == ({"cpu"}, None)
