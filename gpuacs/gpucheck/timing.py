"""Timing a sweep from end to end, on one core, on all cores and on the GPU."""

import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from time import perf_counter
from typing import Any

import numpy as np

from gpuacs.backends import cpu, gpu
from gpuacs.backends.batch import Batch, BatchResult
from gpuacs.engine.codes import Stop
from gpuacs.engine.language import Float64s
from gpuacs.gpucheck.cases import Case
from gpuacs.results.distributions import percentiles
from gpuacs.results.metrics import measure

CORE_RUNS = 200  # at most, that each core is timed on
CORE_SECONDS = 4.0  # and about how long that may take


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def metrics_of(result: BatchResult) -> Float64s:
    """Do all that the host does after a batch, and return the metrics."""
    percentiles(result.reports)
    return measure(result.reports)


def on_core(case: Case, runs: Sequence[int]) -> Float64s:
    return metrics_of(cpu.run_batch(case.pack(runs)))


class Timer:
    """Times one case. It has a process for each core, to run on or to pack for the GPU."""

    def __init__(self, case: Case, pool: ProcessPoolExecutor, time_limit: float) -> None:
        self.case, self.pool, self.time_limit, self.cores = case, pool, time_limit, core_count()

    def on_every_core(self, runs: Sequence[int]) -> None:
        list(self.pool.map(on_core, [self.case] * self.cores, [runs] * self.cores))

    def packed(self) -> Batch:
        """Pack all the runs, a piece on each core."""
        size = -(-self.case.runs // (self.cores * self.case.seeds)) * self.case.seeds
        pieces = [range(self.case.runs)[at : at + size] for at in range(0, self.case.runs, size)]
        return Batch.joined(list(self.pool.map(self.case.pack, pieces)))

    def on_gpu(self, batch: Batch, threads: int | None = None) -> BatchResult:
        result = gpu.run_batch(batch, self.time_limit, threads=threads)
        if unfinished := int((result.done != Stop.FINISHED).sum()):
            raise TimeoutError(f"{unfinished:,} runs had not ended after {self.time_limit:.0f} s")
        return result

    def rates(self) -> dict[str, Any]:
        """Return the runs a second on each device, with all the host's work."""
        case = self.case
        self.on_every_core([0])  # this loads the engine
        on_core(case, [0])
        began = perf_counter()
        on_core(case, [0])
        count = int(np.clip(CORE_SECONDS / (perf_counter() - began), 1, min(CORE_RUNS, case.runs)))
        # Whole configurations from across the sweep, since some are slower than others.
        configurations = np.linspace(0, case.runs // case.seeds, -(-count // case.seeds), False)
        firsts = np.unique(configurations.astype(int) + np.arange(len(configurations)) % 4)
        sample = (firsts[:, None] * case.seeds + np.arange(case.seeds)).ravel()
        sample = sample[sample < case.runs][:count].tolist()
        times = [perf_counter()]
        expected = on_core(case, sample)
        times.append(perf_counter())
        self.on_every_core(sample)
        times.append(perf_counter())
        batch = self.packed()
        times.append(perf_counter())
        found = metrics_of(self.on_gpu(batch))
        one_core, all_cores, packing, running = np.diff([*times, perf_counter()]).tolist()
        if not np.array_equal(found[sample], expected, equal_nan=True):
            raise ValueError("the GPU's metrics differ from a core's")
        return {
            "runs": case.runs,
            "one_core": len(sample) / one_core,
            "all_cores": self.cores * len(sample) / all_cores,
            "gpu": case.runs / (packing + running),
            "packing_share": packing / (packing + running),
        }

    def shape_rate(self, threads: int) -> dict[str, Any]:
        """Return the GPU's runs a second with so many threads for each run, without the packing."""
        batch = self.packed()
        began = perf_counter()
        self.on_gpu(batch, threads)
        return {"threads": threads, "gpu": len(batch) / (perf_counter() - began)}


def process_pool() -> ProcessPoolExecutor:
    """Return a process for each core. They are new ones, since a CUDA context cannot be forked."""
    return ProcessPoolExecutor(core_count(), get_context("spawn"))
