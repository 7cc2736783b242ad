"""The logs of a run, and making them longer while it is under way."""

from dataclasses import fields
from typing import Any

import numpy as np

from gpuacs.build.memory import Allocator, Slab, blank, element_type
from gpuacs.engine.state.failures import OutageTable
from gpuacs.engine.state.inputs import Requests
from gpuacs.engine.state.schedule import (
    AllocationLog,
    AttemptLog,
    DetailLog,
    Logs,
    MigrationLog,
    OutageLog,
)

GROWTH = 4
FEWEST_ROWS = 4096


def empty_log(kind: Any, capacity: int, memory: Allocator) -> Any:
    columns: list[Any] = [each.type for each in fields(kind) if each.type is not int]
    return kind(capacity, *(memory.zeros(capacity, element_type(each)) for each in columns))


def empty_logs(
    requests: Requests, interrupts: bool, migrates: bool, outages: OutageTable, memory: Allocator
) -> Logs:
    """Make a run's logs. One that may fill gets twice the rows that a single step can write."""
    may_fill, pods = interrupts or migrates, len(requests.pod_gpu)
    events = outages.listed + 2 * outages.drawn + FEWEST_ROWS * (outages.drawn > 0)
    return Logs(
        may_fill=int(may_fill),
        attempts=empty_log(AttemptLog, requests.count * (2 if may_fill else 1), memory),
        allocations=empty_log(AllocationLog, 2 * pods, memory)
        if interrupts
        else blank(AllocationLog),
        migrations=empty_log(MigrationLog, FEWEST_ROWS + pods * 2, memory)
        if migrates
        else blank(MigrationLog),
        details=empty_log(DetailLog, 2 * requests.count, memory)
        if interrupts
        else blank(DetailLog),
        outages=empty_log(OutageLog, 2 * events, memory),
    )


def lengthened(log: Any, keep_rows: bool) -> Any:
    """Return the log, with more room if it is over half full."""
    capacity = log.capacity * (GROWTH if 2 * log.count > log.capacity else 1)
    if keep_rows and capacity == log.capacity:
        return log
    longer = empty_log(type(log), capacity, Slab())
    for name, column in vars(log).items() if keep_rows else ():
        if isinstance(column, np.ndarray):
            getattr(longer, name)[: log.count], longer.count = column[: log.count], log.count
    return longer


def lengthen(logs: Logs, keep_rows: bool = True) -> Logs:
    """Return the logs, with more room in each that is over half full."""
    each = (
        lengthened(log, keep_rows)
        for log in (logs.attempts, logs.allocations, logs.migrations, logs.details, logs.outages)
    )
    return Logs(logs.may_fill, *each)
