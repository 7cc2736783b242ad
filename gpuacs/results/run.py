"""A run: its inputs beside the world that the engine works on."""

from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from gpuacs.build.cluster import PackedDatacenter
from gpuacs.build.state import new_world
from gpuacs.datacenter.table import Datacenter
from gpuacs.engine.codes import GAUGES, Gauge, Status
from gpuacs.engine.language import Float64s, Int64s
from gpuacs.engine.world import World
from gpuacs.results.attachments import Originals
from gpuacs.scenario.model import Scenario
from gpuacs.workload.table import Workload, group_sums

Metrics = dict[str, float | None]
Grant = tuple[Int64s, Int64s]  # what each request got of something, and the most that it asked for


@dataclass(eq=False)
class Run:
    """Of the core engine. A further model's run overrides what it does otherwise."""

    scenario: Scenario
    packed: PackedDatacenter
    workload: Workload
    world: World
    input_hash: str
    originals: Originals = field(default_factory=Originals, kw_only=True)

    @property
    def datacenter(self) -> Datacenter:
        return self.packed.datacenter

    @cached_property
    def accepted(self) -> NDArray[np.bool_]:
        return np.equal(self.world.schedule.status, Status.STARTED.value)

    @property
    def walltime(self) -> Int64s:
        return self.workload.walltime

    @property
    def runtime(self) -> Int64s:
        return self.workload.runtime

    @property
    def duration(self) -> Int64s:
        return self.world.requests.duration

    def grants(self) -> tuple[list[Grant], Grant]:
        """Of each resource of a server, and of bandwidth."""
        demand, embedding = self.world.requests, self.world.allocations
        by_pod = partial(group_sums, first=demand.first_pod)
        by_link = partial(group_sums, first=demand.first_link)
        resources = [
            (by_pod(embedding.cpu), by_pod(demand.cpu.pod_max)),
            (by_pod(embedding.ram), by_pod(demand.ram.pod_max)),
            (demand.request_gpu, demand.request_gpu),
        ]
        return resources, (by_link(embedding.bandwidth), by_link(demand.link_max))

    def enlarge(self) -> None:
        """Begin again, after the world has stopped for lack of room in a table."""
        self.world = new_world(self.packed, self.world.requests, self.world.policy, self.world)

    def too_long(self) -> str:
        """Why time itself has run out."""
        return (
            f"scheduler.dispatch: under {self.scenario.scheduler.dispatch}, the requests' times "
            "add up to more than the limit of 146,000 years. Shorten the longest, or choose "
            "another dispatch."
        )

    def own_metrics(self) -> Metrics:
        """Those that only its model has."""
        return {}

    @property
    def areas(self) -> Float64s:
        """Each gauge integrated over each span of the timeline."""
        timeline = self.world.timeline
        return timeline.area.reshape(-1, GAUGES)[: timeline.rows]

    @property
    def instants(self) -> Int64s:
        """Where the timeline's spans begin, and where the last one ends."""
        timeline = self.world.timeline
        return np.append(timeline.start[: timeline.rows], self.world.now)

    def shares(self) -> dict[str, tuple[Gauge, int]]:
        """The metrics that are a gauge's share of a capacity."""
        datacenter = self.datacenter
        return {
            "server_fragmentation": (Gauge.BUSY_SERVERS, datacenter.servers),
            "link_fragmentation": (Gauge.BUSY_LINKS, len(datacenter.cable_capacity)),
            "cpu_footprint": (Gauge.CPU, int(datacenter.cpu.sum())),
            "ram_footprint": (Gauge.RAM, int(datacenter.ram.sum())),
            "bandwidth_footprint": (Gauge.BANDWIDTH, int(datacenter.cable_capacity.sum())),
        }
