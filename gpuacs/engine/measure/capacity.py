"""Where the capacity went, in a run in which requests can be interrupted."""

import numpy as np

from gpuacs.engine.codes import Cause, Gauge, Status, ThreadGroup
from gpuacs.engine.language import compiled
from gpuacs.engine.measure.row import Total
from gpuacs.engine.measure.statistics import record
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.requests import size_of
from gpuacs.engine.threads import is_leader, share, total
from gpuacs.engine.world import World


@compiled
def part_of(world: World, row: int, which: int) -> int:
    """Return the part of an attempt's length that one of the totals counts."""
    details, request = world.logs.details, world.logs.attempts.request[row]
    is_of_use = (
        world.schedule.status[request] == Status.STARTED and world.measures.work[request] > 0
    )
    kept = int(details.kept[row]) if is_of_use else 0
    if which == Total.GOODPUT:
        return kept
    if which == Total.CHECKPOINTING:
        return int(details.checkpointing[row])
    if which == Total.RESTARTING:
        return int(details.restarting[row])
    return int(details.length[row] - details.checkpointing[row] - details.restarting[row] - kept)


@hook(Part.OUTCOMES)
def measure_capacity(world: World, makespan: int) -> None:
    """Count the failures of requests, and share each attempt's size × time among its parts."""
    log, details, failures = world.logs.attempts, world.logs.details, 0
    for row in share(log.count, ThreadGroup.ALL):
        failures += int(log.cause[row] == Cause.FAILED)
    record(world, Total.INTERRUPTIONS, total(failures, ThreadGroup.ALL), 1)
    for which in range(Total.GOODPUT, Total.REDONE + 1):
        area = 0.0
        for row in range(log.count if is_leader() else 0):  # in one order, for the same bits
            held = np.float64(size_of(world, log.request[row])) * (log.end[row] - log.start[row])
            if details.length[row] > 0:
                area += held * (part_of(world, row, which) / details.length[row])
            elif which == Total.GOODPUT:  # it only made transfers
                area += held
        record(world, which, area, world.measures.capacity[Gauge.DOWN] * makespan)
