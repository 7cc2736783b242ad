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
from gpuacs.backends.slices import RunProgress
from gpuacs.engine.codes import Stop
from gpuacs.engine.language import Float64s
from gpuacs.gpucheck.cases import Case
from gpuacs.results.distributions import percentiles
from gpuacs.results.metrics import measure

CORE_RUNS = 100  # about how many each core is timed on


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def metrics_of(result: BatchResult) -> Float64s:
    """Do all that the host does after a batch, and return the metrics."""
    percentiles(result.reports)
    return measure(result.reports)


def on_core(case: Case, runs: Sequence[int]) -> Float64s:
    return metrics_of(cpu.run_batch(case.pack(runs)))


class TooSlowError(RuntimeError):
    """A timed sweep has used up its time. That is a finding, and not a fault."""


class Timer:
    """Times one case. It has a process for each core, to run on or to pack for the GPU."""

    def __init__(self, case: Case, pool: ProcessPoolExecutor) -> None:
        self.case, self.pool, self.cores = case, pool, core_count()

    def on_every_core(self, runs: Sequence[int]) -> None:
        list(self.pool.map(on_core, [self.case] * self.cores, [runs] * self.cores))

    def packed(self) -> Batch:
        """Pack all the runs, a piece on each core."""
        size = -(-self.case.runs // (self.cores * self.case.seeds)) * self.case.seeds
        pieces = [range(self.case.runs)[at : at + size] for at in range(0, self.case.runs, size)]
        return Batch.joined(list(self.pool.map(self.case.pack, pieces)))

    def on_gpu(self, batch: Batch, seconds: float, threads: int | None = None) -> BatchResult:
        """Run a batch, and give it up after so many seconds."""

        def watch(progress: RunProgress) -> None:
            if perf_counter() - began > seconds:
                share = progress.decided / progress.requests
                raise TooSlowError(f"only {share:.0%} was done after {seconds:.0f} s")

        began = perf_counter()
        result = gpu.run_batch(batch, watch=watch, threads=threads)
        if stopped := int((result.done != Stop.FINISHED).sum()):
            raise RuntimeError(f"{stopped:,} runs stopped before their end")
        return result

    def sample(self) -> list[int]:
        """Return the runs that a core is timed on. Each policy of the case has as many of them."""
        case = self.case
        seeds = range(min(case.seeds, max(1, CORE_RUNS // case.policies)))
        rounds = max(1, CORE_RUNS // (case.policies * len(seeds)))
        of_each = max(1, case.runs // (case.seeds * case.policies))
        firsts = np.unique(np.linspace(0, of_each, rounds, False, dtype=int)) * case.policies
        configurations = np.add.outer(firsts, np.arange(case.policies))
        runs = np.add.outer(configurations * case.seeds, seeds).ravel()
        return [int(run) for run in runs[runs < case.runs]]

    def rates(self, seconds: float, threads: int | None) -> dict[str, Any]:
        """Return the runs a second on each device, with all the host's work, once it is warm."""
        case, sample = self.case, self.sample()
        self.on_every_core([0])
        on_core(case, [0])
        gpu.run_batch(self.packed(), 0, threads=threads)  # it loads kernels and takes the memory
        times = [perf_counter()]
        expected = on_core(case, sample)
        times.append(perf_counter())
        self.on_every_core(sample)
        times.append(perf_counter())
        batch = self.packed()
        times.append(perf_counter())
        found = metrics_of(self.on_gpu(batch, seconds, threads))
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

    def shape_rate(self, threads: int, seconds: float) -> dict[str, Any]:
        """Return the GPU's runs a second with so many threads for each run, without the packing."""
        batch = self.packed()
        gpu.prepare_for_batch(batch, threads)
        began = perf_counter()
        self.on_gpu(batch, seconds, threads)
        return {
            "sweep": self.case.name,
            "threads": threads,
            "gpu": len(batch) / (perf_counter() - began),
        }


def process_pool() -> ProcessPoolExecutor:
    """Return a process for each core. They are new ones, since a CUDA context cannot be forked."""
    return ProcessPoolExecutor(core_count(), get_context("spawn"))
