"""A run: its inputs, the engine's state, and what can be read from that state once it has ended."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuacs.build.problem import Problem
from gpuacs.build.setup import capacities
from gpuacs.build.world import new_world
from gpuacs.datacenter.arrays import Datacenter
from gpuacs.engine.codes import GAUGES, Dispatch, Gauge, Status
from gpuacs.engine.language import Float64s, Int8s, Int32s, Int64s
from gpuacs.engine.state.schedule import Timeline
from gpuacs.engine.world import World
from gpuacs.results.attachments import InputSnapshot
from gpuacs.results.metrics import SHARES
from gpuacs.scenario.model import Scenario
from gpuacs.workload.arrays import Workload

Mask = NDArray[np.bool_]


class Attempts(NamedTuple):
    """The columns of the attempts' log, in the order in which the attempts ended."""

    request: Int32s
    start: Int64s
    end: Int64s
    cause: Int8s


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
    charges: dict[str, Float64s] | None = None  # each request's energy, once a table has needed it

    @property
    def workload(self) -> Workload:
        return self.problem.workload

    @property
    def datacenter(self) -> Datacenter:
        """The physical data centre. Under virtualization, its servers are the hosts."""
        return self.problem.physical

    @property
    def features(self) -> list[str]:
        """The optional features that it uses, which decide its tables and columns."""
        used = {
            "elastic": self.workload.profiles,
            "interference": self.problem.matrix,
            "overrun_kill": self.problem.is_slowed and self.problem.scheduler.overrun == "kill",
            "virtualization": self.problem.leases,
            "site": self.problem.site or self.problem.spreads,
            "preemption": self.problem.preempts,
            "restarts": self.problem.accounts_capacity,
            "failures": self.problem.has_outages,
            "power_down": self.problem.power_down,
            "energy": self.problem.carbon or self.problem.price,
            "shared_gpus": self.problem.has_shares,
            "fill": self.problem.is_fill,
            "max_min": self.problem.shares_cables,
        }
        return sorted(name for name, is_used in used.items() if is_used)

    @cached_property
    def accepted(self) -> Mask:
        return np.equal(self.world.schedule.status, Status.STARTED.value)

    @property
    def attempts(self) -> Attempts:
        log, rows = self.world.logs.attempts, slice(self.world.logs.attempts.count)
        return Attempts(log.request[rows], log.start[rows], log.end[rows], log.cause[rows])

    @cached_property
    def attempt_numbers(self) -> Int64s:
        """For each row of the attempts' log, which of its request's attempts it is, from 1."""
        order = np.argsort(self.attempts.request, kind="stable")
        request, numbers = self.attempts.request[order], np.empty(len(order), np.int64)
        numbers[order] = 1 + np.arange(len(order)) - np.searchsorted(request, request)
        return numbers

    @property
    def start(self) -> Int64s:
        """The start of each request's first attempt."""
        return self.world.measures.start

    @property
    def finish(self) -> Int64s:
        """The end of each request's last attempt."""
        return self.world.measures.finish

    @property
    def span(self) -> tuple[int, int]:
        """When the makespan begins and ends."""
        begin = int(self.world.requests.submit[0]) if self.workload.requests else 0
        return begin, int(self.attempts.end.max(initial=begin))

    @cached_property
    def duration(self) -> Int64s:
        return self.finish - self.start

    @property
    def killed(self) -> Mask:
        return self.world.measures.killed.view(np.bool_)

    @property
    def reserves(self) -> bool:
        """Whether its elastic jobs reserve their bandwidth, and do not share it."""
        return self.problem.dispatch != Dispatch.PSP

    def option_range(self) -> tuple[Int64s, Int64s]:
        """Return each elastic job's lowest and highest bandwidth."""
        first, bandwidth = self.world.options.first, self.world.options.bandwidth
        return bandwidth.take(first[:-1], mode="clip"), bandwidth[first[1:] - 1]

    def enlarge(self) -> None:
        """Reset the run with larger tables, after it has stopped for lack of room in one."""
        self.world = new_world(self.problem, self.world)

    def too_long(self) -> str:
        """Return the error message for a run whose clock would overflow."""
        if self.problem.is_slowed:
            return "workload: a slowed request would end past the limit of 146,000 years"
        if self.problem.has_outages or self.problem.failures:
            return (
                "failures: with its repairs, checkpoints and restarts, the run would end past the "
                "limit of 146,000 years. Make them rarer or shorter."
            )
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
        capacity = capacities(self.problem)
        return {name: (gauge, capacity[gauge]) for name, gauge in SHARES.items()}
