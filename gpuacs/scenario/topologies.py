"""The settings of the built-in topologies."""

import math
from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BeforeValidator, model_validator

from gpuacs.datacenter import topologies
from gpuacs.datacenter.arrays import MAX_SERVERS, MAX_TOTAL, Datacenter, check_size
from gpuacs.datacenter.kinds import ServerKind, with_kinds
from gpuacs.errors import quoted
from gpuacs.scale import CORE
from gpuacs.scenario.fields import Bandwidth, Section, whole
from gpuacs.scenario.servers import TOO_MUCH, Servers, ServerSettings, kinds_of
from gpuacs.text.units import BANDWIDTH
from gpuacs.text.validation import FieldError

MAX_K = 128
MAX_TREE_LEVELS = 16
NO_SIZE = 0, 0, 0  # of the servers in a network that is yet to be equipped
GRAPH_KEYS = dict.fromkeys(
    ("servers_per_node", "default_bandwidth", "format"),
    "is a setting of a file or graph, not of a topology",
)


class Topology(Section):
    misplaced: ClassVar = GRAPH_KEYS
    size_key: ClassVar[str]  # the setting to blame for a network that is too large

    topology: str
    server: Servers = ServerSettings()

    @property
    @abstractmethod
    def servers(self) -> int: ...

    @abstractmethod
    def cables(self) -> list[tuple[int, str]]:
        """How many there are of each bandwidth."""

    @abstractmethod
    def network(self) -> Datacenter: ...

    def check_shape(self) -> None:
        """Raises a FieldError for keys that describe no such network."""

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
        return self

    def kinds(self) -> list[ServerKind]:
        return kinds_of(self.server, self.servers)

    def build(self) -> Datacenter:
        return with_kinds(self.network(), self.kinds())


class FatTree(Topology):
    misplaced: ClassVar = GRAPH_KEYS | dict.fromkeys(
        ("n", "level", "fanout"), "is not a setting of a fat-tree. Set datacenter.topology too."
    )
    size_key: ClassVar = "k"

    topology: str = "fat_tree"
    k: Annotated[int, whole(2, MAX_K)] = 12
    bandwidth: Bandwidth = "1Gbps"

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


class BCube(Topology):
    misplaced: ClassVar = GRAPH_KEYS | {"k": "the k of a BCube is called level here"}
    size_key: ClassVar = "level"

    topology: str = "bcube"
    n: Annotated[int, whole(2, MAX_SERVERS)] = 8
    level: Annotated[int, whole(0, 18)] = 2
    bandwidth: Bandwidth = "1Gbps"

    @property
    def servers(self) -> int:
        return int(self.n ** (self.level + 1))

    def cables(self) -> list[tuple[int, str]]:
        return [((self.level + 1) * self.servers, self.bandwidth)]

    def network(self) -> Datacenter:
        return topologies.bcube(self.n, self.level, *NO_SIZE, BANDWIDTH.parse(self.bandwidth))


class DCell(Topology):
    misplaced: ClassVar = GRAPH_KEYS | {"k": "the k of a DCell is called level here"}
    size_key: ClassVar = "level"

    topology: str = "dcell"
    n: Annotated[int, whole(2, MAX_SERVERS)] = 4
    level: Annotated[int, whole(0, 3)] = 2  # level 4 has at least 3,263,442 servers
    bandwidth: Bandwidth = "1Gbps"

    @property
    def servers(self) -> int:
        return topologies.dcell_sizes(self.n, self.level)[-1]

    def cables(self) -> list[tuple[int, str]]:
        return [(self.servers + self.level * self.servers // 2, self.bandwidth)]

    def network(self) -> Datacenter:
        return topologies.dcell(self.n, self.level, *NO_SIZE, BANDWIDTH.parse(self.bandwidth))


def levels(given: Any) -> Any:
    if not isinstance(given, list | tuple) or not 1 <= len(given) <= MAX_TREE_LEVELS:
        raise ValueError(
            f"{quoted(given)} is not a list of 1 to {MAX_TREE_LEVELS} levels, from the servers up"
        )
    return given


def one_or_each_level(given: Any) -> Any:
    if not isinstance(given, list | tuple):
        return BANDWIDTH.spell(BANDWIDTH.parse(given))
    speeds = []
    for level, speed in enumerate(levels(given)):
        try:
            speeds.append(BANDWIDTH.spell(BANDWIDTH.parse(speed)))
        except ValueError as error:
            raise FieldError((level,), str(error)) from None
    return tuple(speeds)


Fanout = Annotated[int, whole(1, MAX_SERVERS)]


class Tree(Topology):
    size_key: ClassVar = "fanout"

    topology: str = "tree"
    fanout: Annotated[tuple[Fanout, ...], BeforeValidator(levels)] = (24, 6, 3)
    bandwidth: Annotated[str | tuple[str, ...], BeforeValidator(one_or_each_level)] = "1Gbps"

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

    topology: str = "pool"

    @property
    def servers(self) -> int:
        return 1

    def cables(self) -> list[tuple[int, str]]:
        return []

    def network(self) -> Datacenter:
        return topologies.pool(*NO_SIZE)


TOPOLOGIES: dict[str, type[Topology]] = {
    "fat_tree": FatTree,
    "bcube": BCube,
    "dcell": DCell,
    "tree": Tree,
    "pool": Pool,
}


FANOUT, SPEEDS, SERVER = (40, 20, 2), ("1Gbps", "8Gbps", "32Gbps"), {"cpu": 4}
MAX_SLOTS = 2**31


def with_default_tree(given: Any) -> Any:
    """A `datacenter` section that describes no other network adjusts the tree of the study."""
    if not isinstance(given, dict) or given.get("topology", "tree") != "tree":
        return given
    if given.keys() & {"file", "graph"} or ("k" in given and "topology" not in given):
        return given
    fanout, server = given.get("fanout", FANOUT), given.get("server", {})
    has_three_levels = isinstance(fanout, list | tuple) and len(fanout) == len(SPEEDS)
    defaults = {"topology": "tree", "fanout": FANOUT}
    defaults |= {"bandwidth": SPEEDS} if has_three_levels else {}
    return defaults | given | ({"server": SERVER | server} if isinstance(server, dict) else {})


def check_tree(site: Tree, dispatch: str) -> None:
    kinds = site.kinds()
    slots = np.repeat([kind.cpu // CORE for kind in kinds], [kind.count for kind in kinds])
    if slots.sum() > MAX_SLOTS:
        cause = f"makes {slots.sum():,} slots, one a core; the limit is {MAX_SLOTS:,}"
        raise FieldError(("datacenter", "server"), cause)
    for children, speed in (
        zip(site.fanout, site.speeds(), strict=True) if dispatch == "psp" else ()
    ):
        below = int(slots.max())
        if below and not below <= BANDWIDTH.parse(speed) <= MAX_TOTAL // below:
            raise FieldError(
                ("datacenter", "bandwidth"),
                f"psp cannot share {speed} among the {below:,} slots below a link. It takes from "
                f"1bps a slot, or a job might never end, up to {MAX_TOTAL // below:,}bps.",
            )
        slots = slots.reshape(-1, children).sum(axis=1)
