"""What a log's jobs held at each moment, as it was recorded. Times are microseconds."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import Int64s
from gpuacs.scale import SECOND
from gpuacs.site.rules import column_of
from gpuacs.workload.arrays import Workload, group_sums

Size = tuple[int, int]  # millicores and GPUs
LAG = 120 * SECOND  # how long a scheduler may take to start a job that can start
FULL = 0.9  # of a peak, since jobs seldom fill a machine to the last core


@dataclass(frozen=True, eq=False)
class Level:
    """An amount that changes in steps. It is 0 before the first of `times`."""

    times: Int64s
    amounts: Int64s  # before the first time, and then from each on

    @classmethod
    def of(cls, start: Int64s, end: Int64s, amounts: Int64s) -> "Level":
        times, place = np.unique(np.concatenate((start, end)), return_inverse=True)
        steps = np.zeros(len(times) + 1, np.int64)
        np.add.at(steps, place + 1, np.concatenate((amounts, -amounts)))
        return cls(times, np.cumsum(steps))

    @property
    def peak(self) -> int:
        return int(self.amounts.max())

    def at(self, times: Int64s) -> Int64s:
        return self.amounts[np.searchsorted(self.times, times, "right")]

    def most_before(self, times: Int64s) -> Int64s:
        """Return the highest amount in the LAG before each time."""
        first = np.searchsorted(self.times, times - LAG, "right")
        last = np.searchsorted(self.times, times)
        order = np.argsort(first, kind="stable")  # so the stretches between them are short in all
        bounds = np.column_stack((first, last + 1))[order].ravel()
        most = np.empty(len(times), np.int64)
        most[order] = np.maximum.reduceat(np.append(self.amounts, 0), bounds)[::2]
        return most


@dataclass(frozen=True, eq=False)
class History:
    """Some jobs that ran, with an item for each."""

    request: Int64s  # its place in the workload
    ready: Int64s  # from when it could have started
    start: Int64s
    end: Int64s
    walltime: Int64s
    cpu: Int64s
    gpu: Int64s

    @classmethod
    def of(cls, workload: Workload) -> "History":
        """Return the jobs that have recorded starts.

        One that a dependency or its array's throttle may have held is taken not to have waited.
        """
        assert workload.recorded_start is not None
        held = (workload.submit, workload.eligible, workload.not_before)
        ready, start = np.max([t for t in held if t is not None], axis=0), workload.recorded_start
        if workload.dependencies:
            ready[workload.dependencies.request] = start[workload.dependencies.request]
        if (throttle := column_of(workload, "array_limit")) is not None:
            ready = np.where(throttle.is_null().to_numpy(), ready, start)
        cpu, gpu = (
            group_sums(n, workload.first_container) for n in (workload.cpu_min, workload.gpu)
        )
        times = np.minimum(ready, start), start, start + workload.duration, workload.walltime
        return cls(np.arange(workload.requests), *times, cpu, gpu).only(
            np.flatnonzero(start != NONE)
        )

    def __len__(self) -> int:
        return len(self.request)

    def only(self, rows: Int64s) -> "History":
        return History(*(getattr(self, each.name)[rows] for each in fields(self)))

    def amounts(self, resource: str) -> Int64s:
        return {"cpu": self.cpu, "gpu": self.gpu}.get(resource, np.ones_like(self.cpu))

    def level(self, resource: str) -> Level:
        """Return the "jobs", "cpu" or "gpu" in use over time."""
        return Level.of(self.start, self.end, self.amounts(resource))

    @cached_property
    def levels(self) -> tuple[Level, Level]:
        """The cores and the GPUs in use."""
        return self.level("cpu"), self.level("gpu")

    @property
    def peaks(self) -> tuple[int, int]:
        """The most cores and GPUs in use at once, and no fewer than any one job needs."""
        cpu, gpu = self.levels
        return max(cpu.peak, int(self.cpu.max(initial=0))), max(
            gpu.peak, int(self.gpu.max(initial=0))
        )


def groups(codes: Int64s) -> Iterator[tuple[int, Int64s]]:
    """Yield each code that occurs, with the places that have it."""
    order = np.argsort(codes, kind="stable")
    values, first = np.unique(codes[order], return_index=True)
    return zip(values.tolist(), np.split(order, first[1:]), strict=False)
