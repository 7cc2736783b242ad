"""The settings of leaf-spine, rail, dragonfly and torus networks."""

import math
from typing import Annotated, ClassVar, Literal

from gpuacs.datacenter import fabrics
from gpuacs.datacenter.arrays import MAX_SERVERS, Datacenter
from gpuacs.scenario import topologies
from gpuacs.scenario.fields import Bandwidth, number, setting, whole
from gpuacs.scenario.topologies import Topology, by_level
from gpuacs.text.units import BANDWIDTH
from gpuacs.text.validation import FieldError

Count = Annotated[int, whole(1, MAX_SERVERS)]
Oversubscription = Annotated[float, number(0.01, 1000)]


class Fabric(Topology):
    bandwidth: Bandwidth = setting("100Gbps", "In a fabric, it is the speed of a server's link.")

    @property
    def speed(self) -> int:
        return int(BANDWIDTH.parse(self.bandwidth))


class Clos(Fabric):
    """Leaves that each have a link to every spine."""

    spines: Count = setting(4, "The number of spine switches.")
    oversubscription: Oversubscription = setting(
        1.0, "The bandwidth from a leaf down to its servers, divided by that up to the spines."
    )

    def uplink(self, servers: int) -> int:
        """Return the speed of each uplink of a leaf that has so many servers."""
        return max(1, round(servers * self.speed / self.oversubscription / self.spines))


class LeafSpine(Clos):
    size_key: ClassVar = "leaves"

    topology: Literal["leaf_spine"] = setting(
        "leaf_spine", "A leaf_spine has two levels of switches."
    )
    leaves: Count = setting(8, "The number of leaf switches.")
    servers_per_leaf: Count = setting(16, "The number of servers on each leaf switch.")

    @property
    def servers(self) -> int:
        return self.leaves * self.servers_per_leaf

    def cables(self) -> list[tuple[int, str]]:
        uplink = f"{self.uplink(self.servers_per_leaf)}bps"
        return [(self.servers, self.bandwidth), (self.leaves * self.spines, uplink)]

    def network(self) -> Datacenter:
        shape = self.leaves, self.servers_per_leaf, self.spines
        return fabrics.leaf_spine(*shape, self.speed, self.uplink(self.servers_per_leaf))


class Rail(Clos):
    size_key: ClassVar = "groups"

    topology: Literal["rail"] = setting(
        "rail", "In a rail, each server has a card on several leaves."
    )
    groups: Count = setting(4, "The number of groups of servers, in a rail or a dragonfly.")
    servers_per_group: Count = setting(32, "The number of servers that share a rail's leaves.")
    rails: Count = setting(8, "The number of cards of each server, and of leaves of each group.")

    @property
    def servers(self) -> int:
        return self.groups * self.servers_per_group

    def cables(self) -> list[tuple[int, str]]:
        uplinks = (
            self.groups * self.rails * self.spines,
            f"{self.uplink(self.servers_per_group)}bps",
        )
        return [(self.servers * self.rails, self.bandwidth), uplinks]

    def network(self) -> Datacenter:
        shape = self.groups, self.servers_per_group, self.rails, self.spines
        return fabrics.rail(*shape, self.speed, self.uplink(self.servers_per_group))


class Dragonfly(Fabric):
    size_key: ClassVar = "routers"

    topology: Literal["dragonfly"] = setting("dragonfly", "A dragonfly links all its groups.")
    routers: Count = setting(4, "The number of routers in each group of a dragonfly.")
    servers_per_router: Count = setting(2, "The number of servers on each router.")
    global_links: Count = setting(2, "The number of links from each router to other groups.")
    groups: Count | None = setting(None, "A dragonfly has routers × global_links + 1, or fewer.")
    global_bandwidth: Bandwidth | None = setting(
        None, "The speed of a link between groups. By default it is that of the others."
    )

    @property
    def all_groups(self) -> int:
        return self.groups or self.routers * self.global_links + 1

    @property
    def servers(self) -> int:
        return self.all_groups * self.routers * self.servers_per_router

    def cables(self) -> list[tuple[int, str]]:
        routers = self.all_groups * self.routers
        between = routers * self.global_links // 2, self.global_bandwidth or self.bandwidth
        return [(self.servers + routers * (self.routers - 1) // 2, self.bandwidth), between]

    def network(self) -> Datacenter:
        shape = self.all_groups, self.routers, self.servers_per_router, self.global_links
        between = BANDWIDTH.parse(self.global_bandwidth or self.bandwidth)
        return fabrics.dragonfly(*shape, self.speed, between)

    def check_shape(self) -> None:
        if self.all_groups > (most := self.routers * self.global_links + 1):
            cause = f"cannot be over routers × global_links + 1, which is {most:,}"
            raise FieldError(("groups",), f"{cause}, since every two groups need a link")


class Torus(Fabric):
    size_key: ClassVar = "shape"

    topology: Literal["torus"] = setting("torus", "In a torus, servers link to their neighbours.")
    shape: Annotated[tuple[int, ...], by_level(whole(2, MAX_SERVERS))] = setting(
        (4, 4, 8), "The number of servers along each dimension of a torus."
    )

    @property
    def servers(self) -> int:
        return math.prod(self.shape)

    def cables(self) -> list[tuple[int, str]]:
        return [(self.servers * len(self.shape), self.bandwidth)]

    def network(self) -> Datacenter:
        return fabrics.torus(self.shape, self.speed)


TOPOLOGIES: dict[str, type[Topology]] = topologies.TOPOLOGIES | {
    "leaf_spine": LeafSpine,
    "rail": Rail,
    "dragonfly": Dragonfly,
    "torus": Torus,
}
