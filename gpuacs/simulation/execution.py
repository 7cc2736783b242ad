"""Taking prepared runs to their end on a back end."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain

from gpuacs.backends import cpu, gpu
from gpuacs.backends.batch import STATE, Arena, Region
from gpuacs.backends.slices import Watcher
from gpuacs.engine.codes import Stop
from gpuacs.errors import InputError
from gpuacs.results.run import Run


def complete(
    runs: Sequence[Run],
    backend: str,
    time_limit: float | None = None,
    watch: Watcher | None = None,
    with_tables: bool = True,
) -> list[float]:
    """Each run's engine seconds. One that runs out of time is left with its world not `done`.

    A run that outgrows a table starts again with a larger one, as does a GPU's that fills a log.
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
                from gpuacs.backends.plugin_faults import explain  # it loads Numba

                raise explain(run.world)
            if run.world.done == Stop.MISSING_PART:
                raise RuntimeError("the engine called a part that was not built for this run")
        pending = [run for run in pending if run.world.done > Stop.FINISHED]
        for run in pending:
            run.enlarge()
    return list(seconds.values())


def in_batches(runs: Iterable[Run], most_bytes: int) -> Iterator[list[Run]]:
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
    """While one batch runs, the next is prepared and the last one's results are taken."""
    with ThreadPoolExecutor(1) as launcher:
        flying: list[tuple[list[Run], Future[list[float]]]] = []
        for batch in chain(batches, [[]]):
            flying.append(
                (batch, launcher.submit(complete, batch, backend, time_limit, None, False))
            )
            if len(flying) == 2:
                yield from zip(flying[0][0], flying[0][1].result(), strict=True)
                del flying[0]  # before another is prepared


def for_metrics(
    runs: Iterable[Run], backend: str, time_limit: float | None, host_bytes: float
) -> Iterator[tuple[Run, float]]:
    """Each run, as complete as its metrics need, and its engine seconds. Few are held at once."""
    if backend == "gpu":
        return overlapped(in_batches(runs, gpu.batch_bytes(host_bytes)), backend, time_limit)
    return ((run, complete([run], backend, time_limit)[0]) for run in runs)
