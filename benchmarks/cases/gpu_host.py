"""What a GPU's run costs the host, against a core's time for the same run.

The sweep has 100 configurations × 20 seeds of `network-bound`, with 128 servers and 8,000 requests.
It takes the path of a real sweep, from the runs' ids to their stored rows, with the same pickling
but without Ray's processes. Where there is no GPU a core stands in, and its time is left out.
"""

import mmap
import pickle
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from time import process_time
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np

from benchmarks.measure import ResultLine, expect
from gpuacs.backends import cpu, gpu
from gpuacs.backends.layout import LaunchStatus, word_of
from gpuacs.engine.codes import Stop
from gpuacs.inputs import Inputs
from gpuacs.simulation.preparation import Preparer, parts_needed
from pipeline.execution.runner import BatchRunner
from pipeline.store.index import RunIndex
from pipeline.store.parts import Parts
from pipeline.study.model import Study, read_study

STUDY = {
    "base": "network-bound",
    "grid": {
        "workload.bandwidth": [["1Mbps", f"{most}Mbps"] for most in (60, 80, 100, 120, 140)],
        "scheduler.placement": ["ahp", "topsis", "best_fit", "worst_fit", "first_fit"],
        "scheduler.queue": ["fcfs", "spf", "saf_min", "edf"],
    },
    "repetitions": 20,
}
SLICES = 40  # that the stand-in takes for a batch, as a GPU would that needs two seconds


class StandInArray:
    """An array in the stand-in's memory, which takes room only while it is in use."""

    def __init__(self, items: Any, pages: Any = None) -> None:
        self.items, self.pages, self.data = items, pages, SimpleNamespace(ptr=items.ctypes.data)

    def __getitem__(self, span: slice) -> "StandInArray":
        return StandInArray(self.items[span])

    def get(self) -> Any:
        return self.items.copy()

    def set(self, array: Any) -> None:
        self.items[...] = array


class StandInGpu:
    """As much of CuPy as a batch uses. It does each run whole in the first slice, on this core."""

    def __init__(self) -> None:
        self.seconds, self.slices, self.memory = 0.0, 0, StandInArray(np.zeros(0))
        event = SimpleNamespace(record=lambda: None, synchronize=lambda: None)
        device = SimpleNamespace(attributes={"MultiProcessorCount": 132})
        self.cuda = SimpleNamespace(Event=lambda **_: event, Device=lambda: device)

    def empty(self, shape: Any, dtype: Any) -> StandInArray:
        began, array = process_time(), StandInArray(np.full(shape, 0, dtype))
        self.seconds += process_time() - began
        return array

    def zeros(self, shape: Any, dtype: Any) -> StandInArray:
        if dtype != np.uint8:
            return self.empty(shape, dtype)
        pages = mmap.mmap(-1, shape, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
        self.memory = StandInArray(np.frombuffer(pages, np.uint8), pages)
        return self.memory

    def load(self, kernels: Any) -> None:
        gpu.LOADED.update({each: getattr(self, each.stage) for each in kernels})

    def set_up(self, *_: Any) -> None:
        self.slices = 0

    def measure(self, *_: Any) -> None:
        """Do nothing, since each run was measured as it ended."""

    def advance(self, grid: Any, block: Any, arguments: Any) -> None:
        began, (tables, _, status) = process_time(), (each.items for each in arguments)
        self.slices += 1
        for table in tables if self.slices == 1 else ():
            cpu.TableRunner(table, None, self.memory).run(None)
            first = int(tables[0, word_of("scratch", "memory")]) - self.memory.data.ptr
            self.memory.pages.madvise(mmap.MADV_DONTNEED, first + -first % mmap.PAGESIZE)
        status[:, LaunchStatus.NANOSECONDS] = 50_000_000
        status[:, LaunchStatus.DONE] = Stop.FINISHED if self.slices >= SLICES else Stop.NOT_YET
        self.seconds += process_time() - began


def sent(message: Any) -> Any:
    return pickle.loads(pickle.dumps(message))


def sweep(study: Study, inputs: Inputs, runner: BatchRunner) -> tuple[float, Any]:
    """Return the processor seconds of a sweep's runs, and their metrics."""
    with tempfile.TemporaryDirectory() as folder:
        began = process_time()
        index = RunIndex(study, inputs, Parts(Path(folder)), "auto")
        numbers = index.missing().tolist()
        outcomes, _ = runner.run(sent([*map(study.scenario, numbers)]))
        index.add(zip(numbers, sent(sent(outcomes)), strict=True))  # by way of Ray's driver
        index.commit()
        seconds = process_time() - began
    return seconds, index.tables()[0].drop("backend", "device", "engine_seconds")


def host_cost() -> Iterator[ResultLine]:
    study = read_study(STUDY, [])
    inputs = Inputs.read(scenarios := [each.scenario for each in study.configurations])
    cpu.prepare(parts := parts_needed(Preparer(inputs), scenarios))
    on_core, expected = sweep(study, inputs, BatchRunner(inputs, None, False, host_bytes=0))
    runner, stand_in = BatchRunner(inputs, None, gpu_only=True, host_bytes=2**33), StandInGpu()
    with ExitStack() as patches:
        if runner.start(True, parts):
            patches.enter_context(mock.patch.dict(gpu.LOADED))
            replaced = {"cupy_module": lambda: stand_in, "load": stand_in.load}
            patches.enter_context(mock.patch.multiple(gpu, free_bytes=lambda: 2**36, **replaced))
        seconds, found = sweep(study, inputs, runner)
    expect("Whether the GPU's path gives a core's metrics", found.equals(expected), True)
    host_ms, core_ms = (1000 * each / study.runs for each in (seconds - stand_in.seconds, on_core))
    device = runner.devices["gpu"] if runner.has_gpu else "a stand-in"
    yield ResultLine(
        f"The host's time for a GPU's run ({device})",
        f"{host_ms:.3f} ms against a core's {core_ms:.1f} ms: 1/{core_ms / host_ms:.0f}",
        "1/50",
        host_ms <= core_ms / 50,
        {"host_ms": host_ms, "core_ms": core_ms, "device": device},
    )
