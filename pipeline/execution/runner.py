"""Simulating a batch of scenarios on a core or a GPU, without Ray, to get their metrics."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from time import monotonic
from traceback import format_exception
from typing import Any, NamedTuple

import numpy as np

from gpuacs.backends import cpu, gpu, machine
from gpuacs.backends.comparison import self_check
from gpuacs.backends.gpu_shapes import NARROW
from gpuacs.engine.language import Float64s
from gpuacs.engine.parts import COMMON, Part
from gpuacs.inputs import Inputs
from gpuacs.results.distributions import (
    OF_NEIGHBOURS,
    TAIL_LEVELS,
    asked_delays,
    percentiles,
    tails,
)
from gpuacs.results.groups import GroupTotals
from gpuacs.results.metrics import METRICS, measure
from gpuacs.scenario.model import Scenario
from gpuacs.simulation.preparation import Preparer
from gpuacs.simulation.series import Packed, Percents, SeriesRunner, Totals, pack

FEWEST_FOR_A_GPU = 64  # a GPU gains only by doing many runs at once; fewer go to its actor's core
BATCH_COPIES = 4  # that main memory holds while a batch is joined; the GPU needs the rest for runs


@dataclass(frozen=True)
class WorkerSettings:
    """What every batch of a sweep needs. It goes once into Ray's object store."""

    inputs: Inputs
    parts: Part  # of the engine, to compile ahead
    time_limit: float | None
    backend: str
    may_feed: bool  # whether a GPU's actor may use other cores, which `workers` would not allow
    asked: Percents = ()


class Outcome(NamedTuple):
    """How one run ended.

    Its numbers are bytes, which are quick to send. An array would also hold its whole batch in
    Ray's object store until the sweep ends.
    """

    status: str  # ok, failed or timeout
    error: str | None = None
    backend: str | None = None
    device: str | None = None
    input_hash: str | None = None
    engine_seconds: float | None = None
    metrics: bytes = np.full(len(METRICS), np.nan).tobytes()  # in their declared order
    percentiles: bytes = b""  # of the `QUANTITIES`, but for the last ones if the run lacks them
    tail: bytes = np.full(len(TAIL_LEVELS), np.nan, np.float32).tobytes()
    asked: bytes = b""  # pairs of a percent and its delay
    groups: GroupTotals | None = None
    fill: bytes = b""  # a fill test's curve

    @property
    def is_gpu_timeout(self) -> bool:
        return self.status == "timeout" and self.backend == "gpu"


def timeout(time_limit: float | None, backend: str = "cpu") -> Outcome:
    return Outcome("timeout", f"stopped at the time limit of {time_limit:g} s", backend)


def failure(error: BaseException) -> Outcome:
    """An error from a user's dispatch has a note, and keeps its trace."""
    trace = ["\n", *format_exception(error)] if hasattr(error, "__notes__") else []
    return Outcome("failed", "".join([f"{type(error).__name__}: {error}", *trace]).rstrip())


class FaultyKernelError(RuntimeError):
    """A kernel that the GPU had not used before has failed its check."""


def percentile_bytes(rows: Float64s) -> list[bytes]:
    """Return each run's percentiles, without those of neighbours if it has none."""
    found, common = percentiles(rows), -len(OF_NEIGHBOURS)
    is_plain: Any = np.isnan(found[:, common:]).all(axis=(1, 2))
    pairs = zip(found, is_plain.tolist(), strict=True)
    return [(each[:common] if is_short else each).tobytes() for each, is_short in pairs]


def gpu_name() -> str:
    try:
        return str(gpu.cupy_module().cuda.runtime.getDeviceProperties(0)["name"].decode())
    except Exception:  # a name is not worth giving up a GPU that works
        return "GPU"


class BatchRunner:
    """Runs batches. `host_bytes` bounds the main memory that a GPU's batch may use.

    `pack` prepares the first of some runs for the GPU, within so many bytes.
    """

    def __init__(
        self,
        inputs: Inputs,
        time_limit: float | None,
        gpu_only: bool,
        host_bytes: float,
        asked: Percents = (),
    ) -> None:
        self.series = SeriesRunner(Preparer(inputs), time_limit, self.note_engine, asked)
        self.pack: Callable[[Sequence[Scenario], float], Packed]
        self.pack = partial(pack, self.series.preparer, asked=asked)
        self.time_limit, self.gpu_only, self.host_bytes = time_limit, gpu_only, host_bytes
        self.has_gpu, self.parts, self.checked_shapes = False, COMMON, {NARROW}
        self.devices = {"cpu": machine.processor()[0], "gpu": "GPU"}
        self.in_engine_since: float | None = None  # None while it does anything else

    def note_engine(self, is_running: bool) -> None:
        self.in_engine_since = monotonic() if is_running else None

    def start(self, with_gpu: bool, parts: Part) -> str | None:
        """Load the engine and check the GPU. If it fails or differs from the CPU, return why."""
        cpu.prepare(parts)
        self.parts = parts
        if with_gpu:
            try:
                self_check(parts)
            except Exception as error:  # drivers and compilers raise many kinds
                return str(error) or type(error).__name__
            self.has_gpu, self.devices["gpu"] = True, gpu_name()
        return None

    def outcomes_of(self, totals: Totals, backend: str) -> list[Outcome]:
        rows = totals.rows
        reduced = measure(rows), tails(rows), asked_delays(rows, self.series.asked)
        metrics, tail, asked = (map(np.ndarray.tobytes, each) for each in reduced)
        numbers = metrics, percentile_bytes(rows), tail, asked
        groups = [each.groups for each in totals.details]
        fills = [each.fill.tobytes() for each in totals.details]
        each_run = zip(totals.hashes, totals.seconds.tolist(), *numbers, groups, fills, strict=True)
        return [
            Outcome("ok", None, backend, self.devices[backend], *values)
            if is_finished
            else timeout(self.time_limit, backend)
            for is_finished, values in zip(totals.is_finished, each_run, strict=True)
        ]

    def each_on_core(self, scenarios: Sequence[Scenario]) -> Iterator[Totals | Outcome]:
        """Yield each run's totals as it ends, or its failure. An error fails only its own run."""
        ended = 0
        while ended < len(scenarios):
            try:
                for totals in self.series.on_core(scenarios[ended:]):
                    yield totals
                    ended += 1
            except Exception as error:
                self.note_engine(False)
                yield failure(error)
                ended += 1

    def reduced(self, ended: Iterable[Totals | Outcome]) -> list[Outcome]:
        """Turn a core's totals into outcomes, together. One by one costs more than a tiny run."""
        outcomes: list[Outcome] = []
        for kind, alike in groupby(ended, type):
            run: list[Any] = list(alike)
            outcomes += self.outcomes_of(Totals.joined(run), "cpu") if kind is Totals else run
        return outcomes

    def on_core(self, scenarios: Sequence[Scenario]) -> list[Outcome]:
        return self.reduced(self.each_on_core(scenarios))

    def on_gpu(self, scenarios: Sequence[Scenario]) -> list[Outcome]:
        """Run a batch on the GPU, in as few launches as its kernels and the host's memory allow."""
        by_kernel: dict[object, list[int]] = {}
        outcomes: dict[int, Outcome] = {}
        plugin_of = cache(self.series.preparer.inputs.policies.plugin)
        for number, scenario in enumerate(scenarios):
            if scenario.scheduler.has_own_dispatch:  # it is Python, which only a core can run
                (outcomes[number],) = self.on_core([scenario])
            else:
                by_kernel.setdefault(plugin_of(scenario.scheduler), []).append(number)
        for left in by_kernel.values():
            while left:
                room = min(self.host_bytes, gpu.free_bytes()) / BATCH_COPIES
                packed = self.pack([scenarios[n] for n in left], room).within(
                    self.host_bytes / BATCH_COPIES
                )
                self.check_shapes(gpu.prepare_for_batch(packed.batch))
                try:
                    totals = self.series.on_gpu(packed)
                finally:
                    self.note_engine(False)
                outcomes |= zip(left, self.outcomes_of(totals, "gpu"), strict=False)
                left = left[len(packed.batch) :]
        return [outcomes[number] for number in range(len(scenarios))]

    def check_shapes(self, shapes: Sequence[int]) -> None:
        """Compare the GPU with the CPU in each shape of kernel that it has not yet used."""
        if unchecked := [shape for shape in shapes if shape not in self.checked_shapes]:
            try:
                self_check(self.parts, unchecked)
            except gpu.NoGpuError as error:
                raise FaultyKernelError(str(error)) from None
            self.checked_shapes.update(unchecked)

    def on_gpu_isolating_errors(self, scenarios: Sequence[Scenario]) -> list[Outcome]:
        """Run a batch. If it raises, run each half alone, until the faulty runs are found."""
        try:
            return self.on_gpu(scenarios)
        except FaultyKernelError:
            raise
        except Exception as error:
            if len(scenarios) == 1:
                self_check(self.parts)  # if it is the GPU that broke, this ends the actor
                return [failure(error)]
        half = len(scenarios) // 2
        first = self.on_gpu_isolating_errors(scenarios[:half])
        return first + self.on_gpu_isolating_errors(scenarios[half:])

    def run(self, scenarios: Sequence[Scenario]) -> tuple[list[Outcome], str | None]:
        """Run a batch, on the GPU if it suits one. Return the outcomes, and any fault of the GPU.

        Under `auto` one error is enough to give it up, since CUDA's errors persist in a process.
        """
        if self.gpu_only:
            try:
                return self.on_gpu_isolating_errors(scenarios), None
            except FaultyKernelError as error:
                return [], str(error)  # the runs go to other GPUs
        fault = None
        if self.has_gpu and len(scenarios) >= FEWEST_FOR_A_GPU:
            try:
                return self.on_gpu(scenarios), None
            except Exception as error:
                self.has_gpu, fault = False, failure(error).error
        return self.on_core(scenarios), fault
