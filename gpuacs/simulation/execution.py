"""Running prepared simulations to their end, on the CPU or in batches on a GPU."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain

from gpuacs.backends import cpu, gpu
from gpuacs.backends.batch import STATE, Arena, Region
from gpuacs.backends.slices import ProgressCallback
from gpuacs.engine.codes import Stop
from gpuacs.errors import InputError
from gpuacs.results.run import Run


def complete(
    runs: Sequence[Run],
    backend: str,
    time_limit: float | None = None,
    watch: ProgressCallback | None = None,
    with_tables: bool = True,
) -> list[float]:
    """Run the simulations to their end, and return the seconds that each spent in the engine.

    A run that exceeds `time_limit` is left unfinished, with `world.done` unset. A run that outgrows
    one of its tables starts again with a larger one, and so does a run that fills a log on a GPU.
    Without `with_tables`, a GPU sends back only what the metrics need.
    """
    fetch = STATE if with_tables else [Region.MEASURED]
    engine = partial(gpu.run, fetch=fetch) if backend == "gpu" else cpu.run
    seconds, pending = dict.fromkeys(runs, 0.0), list(runs)
    while pending:
        left = time_limit and max(0.0, time_limit - max(seconds[run] for run in pending))
        spent = engine([run.world for run in pending], left, watch)
        for run, more in zip(pending, spent, strict=True):
            seconds[run] += more
        for run in pending:
            if run.world.done == Stop.TOO_LATE:
                raise InputError(run.too_long())
            if run.world.done == Stop.PLACEMENT_FAILED:
                from gpuacs.backends.compiler.plugin import run_time_error  # it loads Numba

                raise run_time_error(run.world)
            if run.world.done == Stop.MISSING_PART:
                raise RuntimeError("the engine called a part that was not built for this run")
        pending = [run for run in pending if run.world.done > Stop.FINISHED]
        for run in pending:
            run.enlarge()
    return list(seconds.values())


def in_batches(runs: Iterable[Run], most_bytes: int) -> Iterator[list[Run]]:
    """Group the runs into batches that take at most `most_bytes`, or hold a single run."""
    batch: list[Run] = []
    arena = Arena()
    for run in runs:
        arena.add_world(run.world)
        if batch and arena.size > most_bytes:
            yield batch
            batch, arena = [], Arena()
            arena.add_world(run.world)
        batch.append(run)
    if batch:
        yield batch


def overlapped(
    batches: Iterable[list[Run]], backend: str, time_limit: float | None
) -> Iterator[tuple[Run, float]]:
    """Run the batches on a second thread, and yield each run with its engine seconds.

    While one batch runs, this thread prepares the next and consumes the results of the last.
    """
    with ThreadPoolExecutor(1) as launcher:
        launched: list[tuple[list[Run], Future[list[float]]]] = []
        for batch in chain(batches, [[]]):
            launched.append(
                (batch, launcher.submit(complete, batch, backend, time_limit, None, False))
            )
            if len(launched) == 2:
                yield from zip(launched[0][0], launched[0][1].result(), strict=True)
                del launched[0]  # free this batch before the next is prepared


def for_metrics(
    runs: Iterable[Run], backend: str, time_limit: float | None, host_bytes: float
) -> Iterator[tuple[Run, float]]:
    """Run the simulations, and yield each with its engine seconds, ready to be measured.

    Only a few batches are in memory at once. A GPU's runs come back without their tables.
    """
    if backend == "gpu":
        return overlapped(in_batches(runs, gpu.batch_bytes(host_bytes)), backend, time_limit)
    return ((run, complete([run], backend, time_limit)[0]) for run in runs)
