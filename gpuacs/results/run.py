"""A run: its inputs beside the world that the engine works on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gpuacs.datacenter.table import Datacenter
from gpuacs.engine.codes import GAUGES, Fate, Gauge
from gpuacs.engine.language import Float64s, Int64s
from gpuacs.engine.world import World
from gpuacs.packing.site import PackedDatacenter
from gpuacs.scenario.model import Scenario
from gpuacs.workload.table import Workload


@dataclass(eq=False)
class Run:
    scenario: Scenario
    packed: PackedDatacenter
    workload: Workload
    world: World
    input_hash: str

    @property
    def datacenter(self) -> Datacenter:
        return self.packed.datacenter

    @cached_property
    def accepted(self) -> NDArray[np.bool_]:
        return np.equal(self.world.schedule.fate, Fate.STARTED.value)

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
