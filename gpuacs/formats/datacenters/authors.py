"""The data centre files of the GPUACS authors' own scheduler: a topology, and its hosts."""

from dataclasses import replace
from functools import partial

import numpy as np

from gpuacs.datacenter import topologies
from gpuacs.datacenter.arrays import MAX_SERVERS, Datacenter, check_size
from gpuacs.datacenter.attributes import Server
from gpuacs.datacenter.server_list import ServerList
from gpuacs.errors import quoted
from gpuacs.text.document import as_name
from gpuacs.text.entries import Entry
from gpuacs.text.header import folded
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally
from gpuacs.text.units import BANDWIDTH, CPU, MEMORY, in_unit, whole_number

BARE = 0, 0, 0, 0  # no CPU, memory, GPUs or bandwidth yet


def recognises(source: Source) -> bool:
    return source.has_keys("hosts", "topology|vcpu") and not source.has_keys("apiVersion")


def network_of(topology: Entry, hosts: int) -> Datacenter:
    kind = folded(topology.need("type", as_name))
    if kind not in ("fattree", "bcube", "dcell"):
        shown = quoted(topology.fields["type"])
        raise topology.error(f"{shown} is not fat_tree, bcube or dcell", "type")
    size = topology.need("size", lambda value: whole_number(value, 2, MAX_SERVERS))
    if kind == "fattree":
        if size % 2:
            raise topology.error(f"{size} is odd, and a fat-tree needs an even size", "size")
        servers, links_each, build = size**3 // 4, 3, partial(topologies.fat_tree, size)
    elif kind == "bcube":
        level = topology.need("level", lambda value: whole_number(value, 0, 18))
        servers, links_each = size ** (level + 1), level + 1
        build = partial(topologies.bcube, size, level)
    else:
        level = topology.need("level", lambda value: whole_number(value, 0, 3))
        servers, links_each = topologies.dcell_sizes(size, level)[-1], 3
        build = partial(topologies.dcell, size, level)
    check_size(servers, servers * links_each)
    if servers != hosts:
        raise topology.error(f"has places for {servers:,} hosts, but the file lists {hosts:,}")
    return build(*BARE)


def read(source: Source) -> tuple[ServerList, RowTally]:
    top, by_id = Entry.top(source.document()), dict[int, Entry]()
    for host in top.entries("hosts"):
        number = host.need("id", lambda value: whole_number(value, 0, 2**31))
        if by_id.setdefault(number, host) is not host:
            raise host.error(f"{number} is the id of an earlier host too", "id")
    network, listed, speeds = network_of(top.child("topology"), len(by_id)), [], []
    for number, host in sorted(by_id.items()):
        cpu, ram = host.need("vcpu", CPU.parse), host.need("ram", partial(in_unit, MEMORY, "GB"))
        listed.append((str(number), Server(cpu, ram, 0, False, None)))
        speeds.append(host.need("bandwidth", partial(in_unit, BANDWIDTH, "Mbps")))
    tally = RowTally(len(listed))
    if min(speeds) < (fastest := max(speeds)):
        tally.notes.append(
            f"links between switches get {BANDWIDTH.spell(fastest)}, as the fastest host"
        )
    of_node = np.append(speeds, np.full(network.nodes - len(speeds), fastest)).astype(np.int64)
    capacity = np.minimum(of_node[network.cable_source], of_node[network.cable_target])
    return ServerList(listed, replace(network, cable_capacity=capacity)), tally
