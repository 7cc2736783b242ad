"""The `datacenter` section: a built-in topology, a file or an inline graph."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Annotated, Any, ClassVar

from pydantic import (
    BeforeValidator,
    PlainSerializer,
    PlainValidator,
    SerializeAsAny,
    SerializerFunctionWrapHandler,
    WithJsonSchema,
    model_serializer,
    model_validator,
)

from gpuacs.datacenter import wiring
from gpuacs.datacenter.arrays import MAX_SERVERS
from gpuacs.datacenter.graph import Graph, as_graph, is_networkx
from gpuacs.datacenter.host_table import HostTable
from gpuacs.datacenter.kinds import with_kinds
from gpuacs.datacenter.scaling import scaled
from gpuacs.datacenter.server_list import ServerList
from gpuacs.errors import InputError
from gpuacs.formats.datacenters.registry import FORMATS, recognised, source_at
from gpuacs.scenario.fabrics import TOPOLOGIES, Oversubscription
from gpuacs.scenario.fields import (
    TEXT,
    Bandwidth,
    Parser,
    Section,
    Truth,
    absolute_path,
    check_name,
    errors_at,
    named,
    one_of,
    setting,
    whole,
)
from gpuacs.scenario.servers import Power, Servers, ServerSettings, kinds_of, listed
from gpuacs.scenario.topologies import Scalable, Topology
from gpuacs.storage.urls import local_file
from gpuacs.text.files import MIB
from gpuacs.text.units import BANDWIDTH
from gpuacs.text.validation import FieldError

MAX_INLINE_BYTES = 10 * MIB  # of a graph, as JSON
ATTACHED_KEYS = ("server", "bandwidth")
Described = Graph | ServerList | HostTable
SHAPE_KEYS = ("topology", "k", "n", "level", "fanout")


def has_only_power(server: Any) -> bool:
    return isinstance(server, dict) and server.keys() == {"power"}


class GraphSettings(Scalable):
    """A network that the user gives as a graph."""

    lacks_sizes: ClassVar = False

    servers_per_node: Annotated[int, whole(1, MAX_SERVERS)] | None = setting(
        None, "Attaches this many servers to each node of a graph that has no servers."
    )
    server: Servers = setting(
        ServerSettings(),
        "With a graph, these are the servers that servers_per_node attaches. "
        "For a file's own servers, it may hold only power.",
    )
    bandwidth: Bandwidth = setting(
        "1Gbps", "With a graph, it is the speed of each attached server's link."
    )
    default_bandwidth: Bandwidth | None = setting(
        None, "The speed of those links of a file or graph that state none."
    )

    @property
    def sizes_servers(self) -> bool:
        """Whether the servers are as these settings say, and not as the file does."""
        return self.lacks_sizes or bool(self.servers_per_node)

    @model_validator(mode="before")
    @classmethod
    def describes_only_attached_servers(cls, given: Any) -> Any:
        if isinstance(given, dict) and not (cls.lacks_sizes or given.get("servers_per_node")):
            for key, otherwise in (
                ("server", "A graph's own servers are as its nodes state."),
                ("bandwidth", "For links that state no speed, set default_bandwidth."),
            ):
                if key in given and not (key == "server" and has_only_power(given[key])):
                    cause = f"is for attached servers, so it needs servers_per_node. {otherwise}"
                    raise FieldError((key,), cause)
        return given

    @model_serializer(mode="wrap")
    def without_unused_keys(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Leave out the keys of attached servers if there are none, since they would be refused."""
        dumped = serialise(self)
        unused = self.unused_keys() + (() if self.sizes_servers else ATTACHED_KEYS)
        watts = {"server": {"power": dumped["server"]["power"]}} if self.own_power else {}
        return {key: value for key, value in dumped.items() if key not in unused} | watts

    @property
    def own_power(self) -> Power | None:
        """The watts that are given to the graph's own servers."""
        return None if self.sizes_servers else listed(self.server)[0].power

    def wire(self, graph: Described) -> wiring.BuiltDatacenter:
        """Build the data centre from the graph or the list of servers that these settings name."""
        built = self.unscaled(graph)
        try:
            datacenter = scaled(built.datacenter, self.scale)
        except ValueError as error:
            raise FieldError(("scale",), f"the network {error}") from None
        datacenter = self.own_power.given_to(datacenter) if self.own_power else datacenter
        switches = built.node_names[built.datacenter.servers :]
        return wiring.BuiltDatacenter(
            datacenter, [*(datacenter.names or ()), *switches], built.notes
        )

    def unscaled(self, graph: Described) -> wiring.BuiltDatacenter:
        default = BANDWIDTH.parse(self.default_bandwidth) if self.default_bandwidth else None
        if isinstance(graph, HostTable):  # the file has changed since it was recognised
            raise FieldError(("format",), "must be hosts for this file")
        if isinstance(graph, ServerList):
            if self.servers_per_node:
                raise FieldError(("servers_per_node",), "is for a network without any servers")
            return graph.build(default)
        if not self.servers_per_node:
            return wiring.with_own_servers(graph, default)
        bandwidth = BANDWIDTH.parse(self.bandwidth)
        bare = wiring.with_attached_servers(graph, default, self.servers_per_node, bandwidth)
        kinds = kinds_of(self.server, bare.datacenter.servers)
        return replace(bare, datacenter=with_kinds(bare.datacenter, kinds))


class GraphFile(GraphSettings):
    misplaced: ClassVar = dict.fromkeys((*SHAPE_KEYS, "graph"), "cannot be set beside a file")
    seldom: ClassVar = (*Scalable.seldom, "empty")

    file: Annotated[str, Parser(absolute_path, TEXT)] = setting(
        ..., "A file with a graph or a list of hosts, which takes the place of a topology."
    )
    format: Annotated[str, one_of("data centre format", FORMATS)] | None = setting(
        None, "The format of the file. By default it is recognised from the content."
    )
    empty: Truth = setting(
        False, "Leaves out the pods that run on the nodes of a Kubernetes snapshot."
    )


class HostFile(GraphFile):
    """A table of hosts and their switches."""

    lacks_sizes: ClassVar = True

    bandwidth: Bandwidth = setting("100Gbps", "With a table of hosts, it is that of a host's link.")
    oversubscription: Oversubscription = setting(
        1.0, "With a table of hosts, it is that of each of the lowest switches."
    )

    def unscaled(self, graph: Described) -> wiring.BuiltDatacenter:
        if self.servers_per_node or not isinstance(graph, HostTable):
            raise FieldError(("servers_per_node",), "is for a network without any servers")
        bare = graph.build(
            BANDWIDTH.parse(self.default_bandwidth or self.bandwidth), self.oversubscription
        )
        kinds = kinds_of(self.server, bare.datacenter.servers)
        return replace(bare, datacenter=with_kinds(bare.datacenter, kinds))


def lists_hosts(keys: dict[str, Any]) -> bool:
    """Tell whether the file is a table of hosts. A fault in it is reported when it is read."""
    if keys.get("format"):
        return bool(keys["format"] == "hosts")
    with suppress(InputError, ValueError):
        return (
            recognised(source_at(local_file(absolute_path(keys["file"])), None)) == FORMATS["hosts"]
        )
    return False


def inline_graph(given: Any) -> Graph:
    """Convert a graph and check its size. One that is converted already was checked then."""
    graph = as_graph(given)
    if graph is not given and len(json.dumps(graph.node_link())) > MAX_INLINE_BYTES:
        raise ValueError(
            f"is over {MAX_INLINE_BYTES // MIB} MiB as node-link data, too large to be kept in a "
            "scenario. Write it to a file, and give that as datacenter.file."
        )
    return graph


class InlineGraph(GraphSettings):
    misplaced: ClassVar = dict.fromkeys(SHAPE_KEYS, "cannot be set beside a graph")

    graph: Annotated[
        Graph,
        PlainValidator(inline_graph),
        PlainSerializer(Graph.node_link, when_used="json"),
        WithJsonSchema(named({})),
    ] = setting(..., "NetworkX node-link data, which takes the place of a topology.")


HAS_OWN_SERVERS = "cannot be set beside slurm.conf, which gives the nodes. To resize it, set scale."


class NodeSettings(Section):
    misplaced: ClassVar = dict.fromkeys(("cpu", "ram", "gpu"), HAS_OWN_SERVERS)

    power: Power | None = setting(None, "With slurm.conf, these are the watts of each node.")


class SiteServers(Scalable):
    """The nodes of a slurm.conf, or the machines of a site's partitions."""

    misplaced: ClassVar = dict.fromkeys(
        (*SHAPE_KEYS, "file", "graph", "bandwidth", "servers_per_node"), HAS_OWN_SERVERS
    )

    server: NodeSettings = setting(NodeSettings(), "With slurm.conf, it may hold only power.")
    default_bandwidth: Bandwidth | None = setting(None, "With slurm.conf, it is that of each link.")

    seldom: ClassVar = "sharing", "power_down", "server", "default_bandwidth"


def datacenter_settings(given: Any) -> Any:
    """Validate a `datacenter` section with the model that its keys choose."""
    if isinstance(given, Topology | GraphFile | InlineGraph | SiteServers):
        return given
    if is_networkx(given):
        given = {"graph": given}
    keys = given if isinstance(given, dict) else {}
    if "file" in keys and lists_hosts(keys):
        return HostFile.model_validate(keys | {"format": "hosts"})
    if "file" in keys or "graph" in keys:
        return (GraphFile if "file" in keys else InlineGraph).model_validate(given)
    with errors_at("topology"):
        name = check_name(keys.get("topology", "fat_tree"), "topology", TOPOLOGIES)
    return TOPOLOGIES[name].model_validate(given)


DatacenterSettings = Annotated[
    SerializeAsAny[Topology] | SerializeAsAny[GraphFile] | InlineGraph | SiteServers,
    BeforeValidator(
        datacenter_settings,
        json_schema_input_type=reduce(
            or_, [*TOPOLOGIES.values(), GraphFile, HostFile, InlineGraph]
        ),
    ),
]
