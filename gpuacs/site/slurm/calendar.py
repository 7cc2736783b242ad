"""What happens by the wall clock: reservations, and the resets of usage."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from gpuacs.build.site import DAY, Closures, Mask
from gpuacs.engine.codes import NONE
from gpuacs.engine.language import Int32s, Int64s
from gpuacs.errors import quoted
from gpuacs.formats.slurm.lines import Line
from gpuacs.formats.slurm.reservations import REPEATS, Moment, Reservation
from gpuacs.site.slurm.jobs import Jobs, column, combinations
from gpuacs.site.slurm.machine import Machine, check_cells
from gpuacs.site.slurm.rules import YEAR, microseconds
from gpuacs.text.clocks import MICROSECOND
from gpuacs.workload.arrays import Workload

UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
PERIODS = {"hourly": timedelta(hours=1), "weekly": timedelta(weeks=1)}  # any other is a day
DAYS = {"weekday": range(5), "weekend": range(5, 7)}
RESET_MONTHS = {"monthly": 1, "quarterly": 3, "yearly": 12}


@dataclass(frozen=True)
class Calendar:
    """Converts between a run's times and local ones, over the span that the run may take."""

    epoch: int
    zone: ZoneInfo
    first: int  # the first submission
    horizon: int  # what repeats does so until then

    @classmethod
    def of(cls, workload: Workload, epoch: int, timezone: str | None) -> "Calendar":
        """The horizon is as long again after the last submission, and at least 30 days."""
        first, last = (workload.submit[[0, -1]].tolist()) if workload.requests else (0, 0)
        horizon = min(last + max(last - first, 30 * DAY), first + 50 * YEAR)
        return cls(epoch, ZoneInfo(timezone or "UTC"), first, horizon)

    def local(self, time: int) -> datetime:
        since = min(self.epoch + time, 5000 * YEAR)
        return (UNIX_EPOCH + since * MICROSECOND).astimezone(self.zone).replace(tzinfo=None)

    def time(self, moment: Moment) -> int:
        if isinstance(moment, timedelta):
            return self.first + moment // MICROSECOND
        return (
            moment.replace(tzinfo=moment.tzinfo or self.zone) - UNIX_EPOCH
        ) // MICROSECOND - self.epoch

    def resets(self, period: str) -> Int64s | None:
        """Return the midnights at which usage is forgotten. A week begins on Sunday."""
        if period in ("none", "now"):
            return None
        start = self.local(self.first).replace(hour=0, minute=0, second=0, microsecond=0)
        days = (start + timedelta(each + 1) for each in range((self.horizon - self.first) // DAY))
        if period == "weekly":
            days = (day for day in days if day.weekday() == 6)
        elif months := RESET_MONTHS.get(period):
            days = (day for day in days if day.day == 1 and (day.month - 1) % months == 0)
        return np.array([self.time(day) for day in days], np.int64)

    def periods(self, reservation: Reservation) -> Iterator[tuple[int, int]]:
        """Yield the start and end of each time that a reservation holds during the run."""
        start, length = self.time(reservation.start), microseconds(reservation.duration)
        length = length if reservation.end is None else self.time(reservation.end) - start
        repeat = next((flag for flag in REPEATS if flag in reservation.flags), None)
        if length <= 0:
            return
        if not repeat:
            if self.first < start + length and start < self.horizon + YEAR:
                yield start, start + length
            return
        local, step = self.local(start), PERIODS.get(repeat, timedelta(days=1))
        length = min(length, step // MICROSECOND)
        skipped = (self.first - start - length) // (step // MICROSECOND) - 1
        for lap in count(max(skipped, 0)):
            if (begins := self.time(day := local + lap * step)) > self.horizon:
                return
            if begins + length > self.first and day.weekday() in DAYS.get(repeat, range(7)):
                yield begins, begins + length


def reserved_nodes(reservation: Reservation, jobs: Jobs, machine: Machine, taken: Mask) -> Mask:
    """Return a reservation's nodes. For a count, they are the first that no other has taken."""
    names, partition = list(jobs.rules.partitions), reservation.partition
    is_all = [name.upper() for name in reservation.nodes] == ["ALL"]
    if reservation.nodes and not is_all:
        return machine.mask(machine.conf.nodes_in(reservation.nodes))
    if partition and partition not in names:
        raise ValueError(f"{quoted(partition)} is not a partition of slurm.conf")
    partition = partition or ("" if is_all else jobs.rules.default_partition or "")
    nodes = machine.members[names.index(partition)] if partition else ~machine.mask(())
    if is_all:
        return nodes
    nodes = nodes & ~taken & machine.matching("feature", reservation.features)
    return nodes & (np.cumsum(nodes) <= reservation.node_count)


def closures(
    reservations: list[tuple[Line, Reservation]],
    workload: Workload,
    jobs: Jobs,
    machine: Machine,
    calendar: Calendar,
    notes: list[str],
) -> Closures | None:
    """Return a closure for each time that a reservation holds, and the jobs that run in them."""
    spans, members, names, outside = np.zeros((0, 2), np.int64), list[Mask](), list[str](), []
    for line, each in reservations:
        if not (periods := list(calendar.periods(each))):
            outside.append(each.name)
            continue
        check_cells(len(members) + len(periods), "times of reservations", max(len(machine), 1000))
        overlapping = np.flatnonzero((spans[:, 0] < periods[0][1]) & (spans[:, 1] > periods[0][0]))
        taken = np.logical_or.reduce([machine.mask(()), *(members[row] for row in overlapping)])
        with line.blamed():
            members += [reserved_nodes(each, jobs, machine, taken)] * len(periods)
        spans, names = np.concatenate((spans, periods)), names + [each.name] * len(periods)
    if outside:
        begins = f"{calendar.local(calendar.first):%Y-%m-%d %H:%M}"
        cause = f"reservations that lie outside the run, which begins at {begins}"
        notes.append(f"{cause}: {', '.join(outside[:8])}{', ...' * (len(outside) > 8)}")
    owned_by = owners_of(workload, jobs, np.array(names, str), spans[:, 1])
    if not members:
        return None
    start, end = spans.T.copy()
    owners = owned_by if (owned_by != NONE).any() else None
    return Closures(start.clip(0), end, np.array(members), np.ones(len(members), bool), owners)


def owners_of(workload: Workload, jobs: Jobs, names: NDArray[np.str_], ends: Int64s) -> Int32s:
    """Return for each job that names a reservation the first time of it that it can use."""
    owned_by = np.full(workload.requests, NONE, np.int32)
    named, named_as = combinations([column(workload, "reservation")], workload.requests)
    ready = workload.submit if workload.eligible is None else workload.eligible
    if workload.recorded_start is not None:
        ready = np.maximum(ready, workload.recorded_start)
    for code, (name,) in enumerate(named):
        if name:
            rows, own = np.flatnonzero(named_as == code), np.flatnonzero(names == name)
            own = own[np.argsort(ends[own], kind="stable")]
            owned_by[rows] = np.append(own, NONE)[np.searchsorted(ends[own], ready[rows], "right")]
            cause = "jobs whose reservation is unknown or over, run like any other"
            jobs.findings.add(cause, name, (owned_by[rows] == NONE).sum())
    return owned_by
