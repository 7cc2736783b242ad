"""Running prepared simulations to their end, on the CPU or in batches on a GPU."""

from collections.abc import Sequence

from gpuacs.backends import cpu, gpu
from gpuacs.backends.slices import ProgressCallback
from gpuacs.engine.codes import Stop
from gpuacs.errors import InputError
from gpuacs.results.run import Run


def raise_if_failed(run: Run) -> None:
    """Raise the error with which the engine stopped, if it is one that no larger table mends."""
    if run.world.done == Stop.TOO_LATE:
        raise InputError(run.too_long())
    if run.world.done in (Stop.PLACEMENT_FAILED, Stop.ORDER_FAILED):
        from gpuacs.backends.compiler.plugin import run_time_error  # it loads Numba

        raise run_time_error(run.world)
    if run.world.done == Stop.MISSING_PART:
        raise RuntimeError("the engine called a part that was not built for this run")


def complete(
    runs: Sequence[Run],
    backend: str,
    time_limit: float | None = None,
    watch: ProgressCallback | None = None,
) -> list[float]:
    """Run the simulations to their end, and return the seconds that each spent in the engine.

    A run that exceeds `time_limit` is left unfinished, with `world.done` unset. A run that outgrows
    one of its tables starts again with a larger one, and so does a run that fills a log on a GPU.
    """
    drivers = [run.world.policy.driver for run in runs if run.world.policy.driver]
    if drivers and backend == "gpu":
        raise InputError("backend: gpu cannot be used: a dispatch in Python runs on the CPU")
    if drivers and len(runs) == 1:
        drivers[0].use_original()
    engine = gpu.run if backend == "gpu" else cpu.run
    seconds, pending = dict.fromkeys(runs, 0.0), list(runs)
    while pending:
        left = time_limit and max(0.0, time_limit - max(seconds[run] for run in pending))
        spent = engine([run.world for run in pending], left, watch)
        for run, more in zip(pending, spent, strict=True):
            seconds[run] += more
        for run in pending:
            raise_if_failed(run)
        pending = [run for run in pending if run.world.done > Stop.FINISHED]
        for run in pending:
            run.enlarge()
    return list(seconds.values())
