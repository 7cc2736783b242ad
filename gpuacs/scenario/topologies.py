"""The settings of the built-in topologies."""

import math
from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from gpuacs.build.conditions import PowerDown
from gpuacs.datacenter import topologies
from gpuacs.datacenter.arrays import MAX_SERVERS, MAX_TOTAL, Datacenter, check_size
from gpuacs.datacenter.kinds import ServerKind, with_kinds
from gpuacs.datacenter.scaling import scaled, scaled_pools
from gpuacs.scale import CORE
from gpuacs.scenario.fields import (
    Bandwidth,
    Parser,
    Seconds,
    Section,
    Sparse,
    amount,
    any_of,
    list_of,
    number,
    one_of,
    setting,
    whole,
)
from gpuacs.scenario.servers import TOO_MUCH, Servers, ServerSettings, kinds_of
from gpuacs.text.units import BANDWIDTH, TIME
from gpuacs.text.validation import FieldError

MAX_K = 128
MAX_TREE_LEVELS = 16
NO_SIZE = 0, 0, 0  # a network is built with empty servers, which then get their kinds
GRAPH_KEYS = dict.fromkeys(
    ("servers_per_node", "default_bandwidth", "format"),
    "is a setting of a file or graph, not of a topology",
)


class PowerDownSettings(Section):
    after: Seconds = setting(..., "How long a server stays empty before it powers down.")
    wake: Seconds = setting(0, "How long a server takes to wake, while its new request waits.")

    def build(self) -> PowerDown:
        return PowerDown(TIME.parse(self.after), TIME.parse(self.wake))


class Scalable(Sparse):
    """The keys of every kind of data centre."""

    seldom: ClassVar[tuple[str, ...]] = "scale", "sharing", "power_down"

    scale: Annotated[float, number(0.001, 1000)] = setting(
        1.0, "Multiplies the servers of each kind, or the cores, memory and GPUs of a pool."
    )
    sharing: Annotated[str, one_of("way to share links", ("reserved", "max_min"))] = setting(
        "reserved", "Whether requests reserve bandwidth, or share each link max-min fairly."
    )
    power_down: PowerDownSettings | None = setting(
        None, "Powers a server down once it has been empty for some time."
    )


class Topology(Scalable):
    """A network of a regular shape. A subclass gives the shape, and its keys."""

    misplaced: ClassVar = GRAPH_KEYS
    size_key: ClassVar[str]  # the setting to blame for a network that is too large

    topology: str
    server: Servers = setting(
        ServerSettings(),
        "The size of every server, or a list of kinds that each have a count or a share.",
    )

    @property
    @abstractmethod
    def servers(self) -> int: ...

    @abstractmethod
    def cables(self) -> list[tuple[int, str]]:
        """Return how many links there are of each bandwidth."""

    @abstractmethod
    def network(self) -> Datacenter: ...

    def check_shape(self) -> None:
        """Raise a FieldError if the keys describe no such network."""

    @model_validator(mode="after")
    def can_be_built(self) -> Self:
        self.check_shape()
        try:
            check_size(self.servers, sum(count for count, _ in self.cables()))
        except ValueError as error:
            raise FieldError((self.size_key,), f"the network {error}") from None
        self.kinds()
        if sum(count * BANDWIDTH.parse(speed) for count, speed in self.cables()) > MAX_TOTAL:
            raise FieldError(("bandwidth",), TOO_MUCH)
        if self.scale != 1:
            try:
                self.build()
            except ValueError as error:
                raise FieldError(("scale",), f"the network {error}") from None
        return self

    def kinds(self) -> list[ServerKind]:
        return kinds_of(self.server, self.servers)

    def build(self) -> Datacenter:
        return scaled(with_kinds(self.network(), self.kinds()), self.scale)


class UniformTopology(Topology):
    """A network whose links all have one speed."""

    bandwidth: Bandwidth = setting("1Gbps", "The speed of each link, as in 10Gbps.")


class FatTree(UniformTopology):
    misplaced: ClassVar = GRAPH_KEYS | dict.fromkeys(
        ("n", "level", "fanout"), "is not a setting of a fat-tree. Set datacenter.topology too."
    )
    size_key: ClassVar = "k"

    topology: Literal["fat_tree"] = setting(
        "fat_tree", "The shape of the network is a fat_tree by default."
    )
    k: Annotated[int, whole(2, MAX_K), Field(json_schema_extra={"multipleOf": 2})] = setting(
        12, "The ports of each switch of a fat-tree, which has k³/4 servers. It must be even."
    )

    @property
    def servers(self) -> int:
        return self.k**3 // 4

    def cables(self) -> list[tuple[int, str]]:
        return [(3 * self.servers, self.bandwidth)]

    def network(self) -> Datacenter:
        return topologies.fat_tree(self.k, *NO_SIZE, BANDWIDTH.parse(self.bandwidth))

    def check_shape(self) -> None:
        if self.k % 2:
            raise FieldError(("k",), f"{self.k} is odd, and a fat-tree needs an even k")


class BCube(UniformTopology):
    misplaced: ClassVar = GRAPH_KEYS | {"k": "the k of a BCube is called level here"}
    size_key: ClassVar = "level"

    topology: Literal["bcube"] = setting(
        "bcube", "In a bcube, a server has a link to a switch of each level."
    )
    n: Annotated[int, whole(2, MAX_SERVERS)] = setting(
        8, "A BCube has this many servers on each switch."
    )
    level: Annotated[int, whole(0, 18)] = setting(
        2, "A BCube has levels from 0 to this, and n^(level + 1) servers."
    )

    @property
    def servers(self) -> int:
        return int(self.n ** (self.level + 1))

    def cables(self) -> list[tuple[int, str]]:
        return [((self.level + 1) * self.servers, self.bandwidth)]

    def network(self) -> Datacenter:
        return topologies.bcube(self.n, self.level, *NO_SIZE, BANDWIDTH.parse(self.bandwidth))


class DCell(UniformTopology):
    misplaced: ClassVar = GRAPH_KEYS | {"k": "the k of a DCell is called level here"}
    size_key: ClassVar = "level"

    topology: Literal["dcell"] = setting("dcell", "In a dcell, servers have links to each other.")
    n: Annotated[int, whole(2, MAX_SERVERS)] = setting(
        4, "A DCell has this many servers on each switch."
    )
    level: Annotated[int, whole(0, 3)] = setting(
        2, "A DCell has levels from 0 to this, which is at most 3."
    )

    @property
    def servers(self) -> int:
        return topologies.dcell_sizes(self.n, self.level)[-1]

    def cables(self) -> list[tuple[int, str]]:
        return [(self.servers + self.level * self.servers // 2, self.bandwidth)]

    def network(self) -> Datacenter:
        return topologies.dcell(self.n, self.level, *NO_SIZE, BANDWIDTH.parse(self.bandwidth))


def by_level(item: Parser) -> Parser:
    return list_of(item, f"1 to {MAX_TREE_LEVELS} levels, from the servers up", MAX_TREE_LEVELS)


def one_or_by_level(one: Parser) -> Parser:
    each = by_level(one)
    return Parser(
        lambda given: (each if isinstance(given, list | tuple) else one).parse(given),
        any_of(one.schema, each.schema),
    )


class Tree(Topology):
    size_key: ClassVar = "fanout"

    topology: Literal["tree"] = setting("tree", "A tree has one path between any two servers.")
    fanout: Annotated[tuple[int, ...], by_level(whole(1, MAX_SERVERS))] = setting(
        (24, 6, 3), "The children of each switch of a tree, for each level from the servers up."
    )
    bandwidth: Annotated[str | tuple[str, ...], one_or_by_level(amount(BANDWIDTH))] = setting(
        "1Gbps", "A tree takes one speed, or a list with that of each level from the servers up."
    )

    @property
    def servers(self) -> int:
        return math.prod(self.fanout)

    def speeds(self) -> tuple[str, ...]:
        given = self.bandwidth
        return (given,) * len(self.fanout) if isinstance(given, str) else given

    def cables(self) -> list[tuple[int, str]]:
        return list(zip(topologies.tree_widths(self.fanout)[:-1], self.speeds(), strict=True))

    def network(self) -> Datacenter:
        return topologies.tree(self.fanout, *NO_SIZE, list(map(BANDWIDTH.parse, self.speeds())))

    def check_shape(self) -> None:
        if (given := len(self.speeds())) != len(self.fanout):
            cause = f"is a list of {given}, but fanout is a list of {len(self.fanout)}"
            raise FieldError(("bandwidth",), f"{cause}. Give one value, or one for each level.")


class Pool(Topology):
    misplaced: ClassVar = GRAPH_KEYS | dict.fromkeys(
        ("k", "n", "level", "fanout", "bandwidth"), "a pool is one server, with no network"
    )
    size_key: ClassVar = "server"

    topology: Literal["pool"] = setting("pool", "A pool is one server, with no network.")

    @property
    def servers(self) -> int:
        return 1

    def cables(self) -> list[tuple[int, str]]:
        return []

    def network(self) -> Datacenter:
        return topologies.pool(*NO_SIZE)

    def build(self) -> Datacenter:
        return scaled_pools(with_kinds(self.network(), self.kinds()), self.scale)


TOPOLOGIES: dict[str, type[Topology]] = {
    "fat_tree": FatTree,
    "bcube": BCube,
    "dcell": DCell,
    "tree": Tree,
    "pool": Pool,
}


# The default tree of elastic jobs.
FANOUT, SPEEDS, SERVER = (40, 20, 2), ("1Gbps", "8Gbps", "32Gbps"), {"cpu": 4}
MAX_SLOTS = 2**31


def with_default_tree(given: Any) -> Any:
    """Complete a `datacenter` section from the tree of elastic jobs, unless it names a network."""
    if not isinstance(given, dict) or given.get("topology", "tree") != "tree":
        return given
    if given.keys() & {"file", "graph"} or ("k" in given and "topology" not in given):
        return given
    fanout, server = given.get("fanout", FANOUT), given.get("server", {})
    has_three_levels = isinstance(fanout, list | tuple) and len(fanout) == len(SPEEDS)
    defaults = {"topology": "tree", "fanout": FANOUT}
    defaults |= {"bandwidth": SPEEDS} if has_three_levels else {}
    return defaults | given | ({"server": SERVER | server} if isinstance(server, dict) else {})


def check_tree(tree: Tree, dispatch: str) -> None:
    """Raise a FieldError if the tree is too large for elastic jobs, or too slow for psp."""
    if tree.scale != 1:
        cause = "would make the racks unequal, and elastic jobs need a regular tree. Set fanout."
        raise FieldError(("datacenter", "scale"), cause)
    kinds = tree.kinds()
    slots = np.repeat([kind.cpu // CORE for kind in kinds], [kind.count for kind in kinds])
    if slots.sum() > MAX_SLOTS:
        cause = f"makes {slots.sum():,} slots, one a core; the limit is {MAX_SLOTS:,}"
        raise FieldError(("datacenter", "server"), cause)
    for children, speed in (
        zip(tree.fanout, tree.speeds(), strict=True) if dispatch == "psp" else ()
    ):
        below = int(slots.max())
        if below and not below <= BANDWIDTH.parse(speed) <= MAX_TOTAL // below:
            raise FieldError(
                ("datacenter", "bandwidth"),
                f"psp cannot share {speed} among the {below:,} slots below a link. It takes from "
                f"1bps a slot, or a job might never end, up to {MAX_TOTAL // below:,}bps.",
            )
        slots = slots.reshape(-1, children).sum(axis=1)
