"""A run: its inputs, the engine's state, and what can be read from that state once it has ended."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuacs.build.problem import Problem
from gpuacs.build.world import new_world
from gpuacs.datacenter.arrays import Datacenter
from gpuacs.engine.codes import GAUGES, Cause, Dispatch, Gauge, Status
from gpuacs.engine.language import Float64s, Int8s, Int32s, Int64s
from gpuacs.engine.state.schedule import Timeline
from gpuacs.engine.world import World
from gpuacs.results.attachments import InputSnapshot
from gpuacs.scenario.model import Scenario
from gpuacs.workload.arrays import Workload, group_sums, owners

Metrics = dict[str, float | None]
Mask = NDArray[np.bool_]
Grant = tuple[Int64s, Int64s]  # what each request got of something, and the most that it asked for


class Attempts(NamedTuple):
    """The columns of the attempts' log, in the order in which the attempts ended."""

    request: Int32s
    start: Int64s
    end: Int64s
    cause: Int8s


class Holdings(NamedTuple):
    """The CPU that was held on servers: a row for each pod of each attempt."""

    server: Int32s
    cpu: Int64s
    start: Int64s
    end: Int64s


def areas_of(timeline: Timeline) -> Float64s:
    """Return each gauge's integral over each span of a timeline, with a row for each span."""
    return timeline.area.reshape(-1, GAUGES)[: timeline.rows]


@dataclass(eq=False)
class Run:
    """One simulation, before or after the engine has run it.

    Unless stated otherwise, an array has an item for each request, and the times of a rejected
    request are meaningless.
    """

    scenario: Scenario
    problem: Problem
    world: World
    input_hash: str
    snapshot: InputSnapshot = field(default_factory=InputSnapshot)

    @property
    def workload(self) -> Workload:
        return self.problem.workload

    @property
    def datacenter(self) -> Datacenter:
        """The physical data centre. Under virtualization, its servers are the hosts."""
        leases = self.problem.leases
        return leases.hosts if leases else self.problem.packed.datacenter

    @property
    def is_slowed(self) -> bool:
        """Whether interference or virtualization can slow its requests."""
        return bool(self.problem.matrix or self.problem.leases)

    @property
    def features(self) -> list[str]:
        """The optional features that it uses, which decide its tables and columns."""
        used = {
            "elastic": self.workload.profiles,
            "interference": self.problem.matrix,
            "overrun_kill": self.is_slowed and self.problem.scheduler.overrun == "kill",
            "virtualization": self.problem.leases,
        }
        return [name for name, is_used in used.items() if is_used]

    @cached_property
    def accepted(self) -> Mask:
        return np.equal(self.world.schedule.status, Status.STARTED.value)

    @property
    def attempts(self) -> Attempts:
        log, rows = self.world.logs.attempts, slice(self.world.logs.attempts.count)
        return Attempts(log.request[rows], log.start[rows], log.end[rows], log.cause[rows])

    @cached_property
    def start(self) -> Int64s:
        """The start of each request's first attempt."""
        attempts, start = self.attempts, self.world.schedule.decided_at
        if (interrupted := attempts.cause >= Cause.PREEMPTED).any():
            start = start.copy()
            np.minimum.at(start, attempts.request[interrupted], attempts.start[interrupted])
        return start

    @cached_property
    def finish(self) -> Int64s:
        """The end of each request's last attempt."""
        finish = self.world.schedule.decided_at.copy()
        np.maximum.at(finish, self.attempts.request, self.attempts.end)
        return finish

    @cached_property
    def duration(self) -> Int64s:
        return self.finish - self.start

    @cached_property
    def delays(self) -> Int64s:
        """The wait of each accepted request."""
        return (self.start - self.workload.submit)[self.accepted]

    @cached_property
    def makespan(self) -> int:
        """The time from the first submit to the last finish, or 0 if nothing started."""
        ends = self.finish[self.accepted]
        return int(ends.max() - self.workload.submit[0]) if len(ends) else 0

    @cached_property
    def overran(self) -> Mask:
        """Whether each request was slowed, and so was killed at its walltime with work left."""
        overran = np.zeros(self.workload.requests, bool)
        overran[self.attempts.request[self.attempts.cause == Cause.OVERRUN]] = True
        return overran

    @cached_property
    def killed(self) -> Mask:
        return self.overran | (self.accepted & (self.workload.runtime > self.workload.walltime))

    @property
    def work_done(self) -> Int64s:
        """Each request's work, in microseconds at full speed; 0 if it was rejected."""
        done = self.world.requests.duration * self.accepted
        return done - self.world.progress.left * self.overran if self.overran.any() else done

    @property
    def holdings(self) -> Holdings:
        allocations, earlier = self.world.allocations, self.world.logs.allocations
        request = owners(self.workload.first_pod)
        pods, rows = np.flatnonzero(self.accepted[request]), slice(earlier.count)
        request, attempt = request[pods], earlier.attempt[rows]
        return Holdings(
            np.concatenate((allocations.server[pods], earlier.server[rows])),
            np.concatenate((allocations.cpu[pods], earlier.cpu[rows])),
            np.concatenate((self.world.schedule.decided_at[request], self.attempts.start[attempt])),
            np.concatenate((self.finish[request], self.attempts.end[attempt])),
        )

    @property
    def reserves(self) -> bool:
        """Whether its elastic jobs reserve their bandwidth, and do not share it."""
        return self.problem.dispatch != Dispatch.PSP

    def option_range(self) -> tuple[Int64s, Int64s]:
        """Return each elastic job's lowest and highest bandwidth."""
        first, bandwidth = self.world.options.first, self.world.options.bandwidth
        return bandwidth.take(first[:-1], mode="clip"), bandwidth[first[1:] - 1]

    def grants(self) -> tuple[list[Grant], Grant]:
        """Return each request's grant and maximum: of CPU, memory and GPUs, and of bandwidth."""
        requests, allocations = self.world.requests, self.world.allocations
        by_pod = partial(group_sums, first=requests.first_pod)
        by_link = partial(group_sums, first=requests.first_link)
        resources = [(requests.request_gpu, requests.request_gpu)]
        for granted, asked in ((allocations.ram, requests.ram), (allocations.cpu, requests.cpu)):
            is_fixed = np.array_equal(asked.pod_min, asked.pod_max)
            fixed = asked.request_min, asked.request_min
            resources.insert(0, fixed if is_fixed else (by_pod(granted), by_pod(asked.pod_max)))
        got, most = by_link(allocations.bandwidth), by_link(requests.link_max)
        if self.world.options.jobs and self.reserves:
            crosses = allocations.crossings > 0
            got = got + allocations.vm_bandwidth * crosses
            most = most + self.option_range()[1] * crosses
        return resources, (got, most)

    def enlarge(self) -> None:
        """Reset the run with larger tables, after it has stopped for lack of room in one."""
        self.world = new_world(self.problem, self.world)

    def too_long(self) -> str:
        """Return the error message for a run whose clock would overflow."""
        if self.is_slowed:
            return "workload: a slowed request would end past the limit of 146,000 years"
        return (
            f"scheduler.dispatch: under {self.scenario.scheduler.dispatch}, the requests' times "
            "add up to more than the limit of 146,000 years. Shorten the longest, or choose "
            "another dispatch."
        )

    @property
    def areas(self) -> Float64s:
        """Each gauge integrated over each span of the timeline."""
        areas = areas_of(self.world.timeline)
        if self.problem.leases:
            areas, busy = areas.copy(), Gauge.BUSY_SERVERS
            areas[:, busy] = areas_of(self.world.meter.timeline)[:, busy]
        return areas

    @property
    def instants(self) -> Int64s:
        """Where the timeline's spans begin, and where the last one ends."""
        timeline = self.world.timeline
        return np.append(timeline.start[: timeline.rows], self.world.now)

    def shares(self) -> dict[str, tuple[Gauge, int]]:
        """Return the gauge and the capacity of each metric that is a share of a capacity."""
        datacenter, cluster = self.datacenter, self.world.cluster
        return {
            "server_fragmentation": (Gauge.BUSY_SERVERS, datacenter.servers),
            "link_fragmentation": (Gauge.BUSY_LINKS, len(datacenter.cable_capacity)),
            "cpu_footprint": (Gauge.CPU, cluster.total_cpu),
            "ram_footprint": (Gauge.RAM, cluster.total_ram),
            "bandwidth_footprint": (Gauge.BANDWIDTH, int(datacenter.cable_capacity.sum())),
        }
