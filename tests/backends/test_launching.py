"""The host's side of running on a GPU, with the emulator in the device's place."""

import os
import subprocess
import sys

import numpy as np
import pytest

from gpuacs import Result, Scenario, simulate
from gpuacs.backends import cpu, gpu
from gpuacs.backends.batch import Batch
from gpuacs.backends.comparison import ReferenceBatch, differing_field
from gpuacs.backends.gpu_shapes import NARROW, SINGLE
from gpuacs.backends.samples import paper_world, sample_worlds
from gpuacs.engine.codes import Stop
from gpuacs.engine.parts import COMMON
from gpuacs.inputs import Inputs
from gpuacs.simulation.execution import complete
from gpuacs.simulation.preparation import Preparer
from pipeline.execution.runner import FEWEST_FOR_A_GPU, BatchRunner
from tests.backends.scenarios import KINDS
from tests.conftest import ROOT
from tests.emulator.stand_in import cupy

TABLES = ["requests", "containers", "links", "timeline", "interference", "nodes", "migrations"]


def metrics_of(summary):
    return {
        name: summary[name] for name in summary.keys() - {"backend", "device", "engine_seconds"}
    }


@pytest.fixture
def launches(device, monkeypatch):
    """Lists the runs and the threads of each launch of the loop."""
    launches, launch = [], gpu.Launcher.launch

    def noting(self, kernel, steps):
        if kernel.stage == "advance":
            launches.append((self.runs, kernel.threads))
        return launch(self, kernel, steps)

    monkeypatch.setattr(gpu.Launcher, "launch", noting)
    return launches


@pytest.mark.parametrize("is_foreseen", [True, False])
def test_a_batch_too_large_for_memory_is_halved(device, launches, monkeypatch, is_foreseen):
    expected, worlds = ([paper_world(4, 9, 9, "ahp", seed) for seed in range(16)] for _ in range(2))
    device.memory_bytes = Batch.of(worlds).select(slice(7)).starts[-1]
    if not is_foreseen:
        monkeypatch.setattr(gpu, "free_bytes", lambda: np.inf)
    else:
        device.memory_bytes /= 0.8
    cpu.run(expected)
    assert len(gpu.run(worlds)) == len(worlds) == 16
    assert set(launches) == {(4, NARROW)}
    assert set(map(differing_field, worlds, expected)) == {None}


def test_a_run_out_of_time_stops_alone(device):
    quick, endless = paper_world(4, 3, 100, "topsis"), paper_world(8, 3000, 50, "ahp")
    seconds = gpu.run([quick, endless], time_limit=0.5)
    assert (quick.done, endless.done) == (1, 0)
    assert seconds[0] < 0.5 <= seconds[1]


def test_a_batch_of_more_runs_than_warps_tries_a_thread_for_each(device, launches):
    device.multiprocessors = 1
    reference = ReferenceBatch.of(sample_worlds(requests=30)[:17])
    assert reference.difference(gpu.run_batch(reference.batch, whole=True)) is None
    assert set(launches) == {(17, NARROW), (17, SINGLE)}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_run_gives_the_cpus_tables(launches, kind):
    on_gpu, on_cpu = (simulate(KINDS[kind], backend=backend) for backend in ("gpu", "cpu"))
    assert launches
    assert metrics_of(on_gpu.summary) == metrics_of(on_cpu.summary)
    for name in TABLES:
        ours, theirs = getattr(on_gpu, name), getattr(on_cpu, name)
        assert ours is theirs is None or ours.equals(theirs), name


def test_an_actor_takes_every_kind_of_run_and_the_seeds_of_a_generator(launches):
    drawn = Scenario(datacenter={"k": 4}, workload={"requests": 50}, scheduler={"queue": "sdaf"})
    scenarios = [*KINDS.values(), *(drawn.model_copy(update={"seed": seed}) for seed in (1, 2, 3))]
    worker = BatchRunner(Inputs.read(scenarios), None, gpu_only=True, host_bytes=2**30)
    outcomes, fault = worker.run(scenarios)
    assert (fault, set(launches)) == (None, {(len(scenarios), NARROW)})
    assert {(outcome.status, outcome.backend) for outcome in outcomes} == {("ok", "gpu")}
    for ours, theirs in zip(outcomes, worker.on_core(scenarios), strict=True):
        assert (ours.metrics, ours.percentiles) == (theirs.metrics, theirs.percentiles)


def test_an_actor_whose_gpu_fails_does_the_batch_on_its_core(device, monkeypatch):
    device.multiprocessors = FEWEST_FOR_A_GPU
    worker = BatchRunner(Inputs(), None, gpu_only=False, host_bytes=2**30)
    scenarios = [Scenario(datacenter={"k": 2}, workload={"requests": 5})] * FEWEST_FOR_A_GPU

    def backends(batch):
        outcomes, fault = worker.run(batch)
        return {outcome.backend for outcome in outcomes}, fault

    def fail(*_):
        raise RuntimeError("illegal address")

    assert worker.start(True, COMMON) is None
    assert backends(scenarios) == ({"gpu"}, None)
    assert backends(scenarios[:3]) == ({"cpu"}, None)
    monkeypatch.setattr(device, "launch", fail)
    assert backends(scenarios) == ({"cpu"}, "RuntimeError: illegal address")
    assert backends(scenarios) == ({"cpu"}, None)


def test_a_run_that_fills_a_log_starts_again_with_a_longer_one(device):
    scenario = KINDS["virtualization"]
    run, roomy = Preparer(Inputs())(scenario), simulate(scenario).migrations
    short = run.world
    short.logs.migrations.capacity = len(roomy)
    complete([run], "gpu")
    assert (short.done, run.world.done) == (Stop.LOG_FULL, Stop.FINISHED)
    assert Result(run, "gpu", 0).migrations.equals(roomy)


def test_a_kernel_that_does_not_load_is_an_error_that_says_why(device, monkeypatch):
    def refuse(path):
        raise RuntimeError("no kernel image")

    monkeypatch.setattr(cupy, "RawModule", refuse)
    with pytest.raises(gpu.NoGpuError, match=r"could not be compiled or loaded \(no kernel image"):
        gpu.prepare()


def test_another_process_finds_the_emulator_in_place_of_cupy(device):
    program = (
        "from gpuacs.backends import comparison, gpu, samples;"
        "reference = comparison.ReferenceBatch.of([samples.paper_world(4, 9, 9, 'ahp')]);"
        "print(reference.difference(gpu.run_batch(reference.batch)), gpu.cupy_module().__version__)"
    )
    path = os.pathsep.join(map(str, [ROOT / "tests/emulator/stand_in", ROOT]))
    output = subprocess.check_output(
        [sys.executable, "-c", program], env=os.environ | {"PYTHONPATH": path}, text=True
    )
    assert output.split() == ["None", "emulated"]
