"""The data centre files of the GPUACS authors' own scheduler: a topology, and its hosts."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator

from gpuacs.datacenter import topologies
from gpuacs.datacenter.arrays import MAX_SERVERS, Datacenter, check_size
from gpuacs.datacenter.attributes import ServerSpec
from gpuacs.datacenter.server_list import ServerList
from gpuacs.errors import quoted
from gpuacs.text.document import Place
from gpuacs.text.header import folded
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally
from gpuacs.text.units import BANDWIDTH, CPU, MEMORY, in_unit, whole_number
from gpuacs.text.validation import (
    EMPTY,
    MISSING,
    FieldError,
    Items,
    Name,
    Record,
    errors_at,
    parsed_by,
)

NO_CAPACITIES = 0, 0, 0, 0  # the hosts' CPU, memory, GPUs and bandwidth are filled in later


def recognises(source: Source) -> bool:
    return source.has_keys("hosts", "topology|vcpu") and not source.has_keys("apiVersion")


class AuthorsHost(Record):
    id: Annotated[int, parsed_by(whole_number, 0, 2**31)]
    vcpu: Annotated[int, PlainValidator(CPU.parse)]
    ram: Annotated[int, PlainValidator(partial(in_unit, MEMORY, "GB"))]
    bandwidth: Annotated[int, PlainValidator(partial(in_unit, BANDWIDTH, "Mbps"))]


class AuthorsTopology(Record):
    type: Name
    size: Annotated[int, parsed_by(whole_number, 2, MAX_SERVERS)]
    level: Any = None  # its bounds depend on the type, and a fat-tree's is ignored

    def checked_level(self, most: int) -> int:
        try:
            return whole_number(self.level, 0, most)
        except ValueError as error:
            raise FieldError(("level",), MISSING if self.level is None else str(error)) from None

    def network(self, hosts: int) -> Datacenter:
        """Build the network, which must have room for exactly this many hosts."""
        kind, size = folded(self.type), self.size
        if kind == "fattree":
            if size % 2:
                raise FieldError(("size",), f"{size} is odd, and a fat-tree needs an even size")
            servers, links_each, build = size**3 // 4, 3, partial(topologies.fat_tree, size)
        elif kind == "bcube":
            level = self.checked_level(18)
            servers, links_each = size ** (level + 1), level + 1
            build = partial(topologies.bcube, size, level)
        elif kind == "dcell":
            level = self.checked_level(3)
            servers, links_each = topologies.dcell_sizes(size, level)[-1], 3
            build = partial(topologies.dcell, size, level)
        else:
            raise FieldError(("type",), f"{quoted(self.type)} is not fat_tree, bcube or dcell")
        check_size(servers, servers * links_each)
        if servers != hosts:
            raise FieldError((), f"has places for {servers:,} hosts, but the file lists {hosts:,}")
        return build(*NO_CAPACITIES)


class AuthorsDatacenter(Record):
    hosts: Items[AuthorsHost] = ()
    topology: AuthorsTopology = EMPTY


def read(source: Source) -> tuple[ServerList, RowTally]:
    document = source.document()
    with errors_at(top := Place(document)):
        file = AuthorsDatacenter.model_validate(document.load())
    positions: dict[int, int] = {}
    for position, host in enumerate(file.hosts):
        if positions.setdefault(host.id, position) != position:
            raise top.at("hosts", position, "id").error(
                f"{host.id} is the id of an earlier host too"
            )
    hosts = sorted(file.hosts, key=lambda host: host.id)
    with errors_at(top.at("topology")):
        network = file.topology.network(len(hosts))
    servers = [(str(host.id), ServerSpec(host.vcpu, host.ram, 0, False, None)) for host in hosts]
    speeds, tally = [host.bandwidth for host in hosts], RowTally(len(hosts))
    if min(speeds) < (fastest := max(speeds)):
        tally.notes.append(
            f"links between switches get {BANDWIDTH.spell(fastest)}, as the fastest host"
        )
    of_node = np.append(speeds, np.full(network.nodes - len(speeds), fastest)).astype(np.int64)
    capacity = np.minimum(of_node[network.cable_source], of_node[network.cable_target])
    return ServerList(servers, replace(network, cable_capacity=capacity)), tally
