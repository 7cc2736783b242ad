"""An elastic job's allocation: its VMs' servers, and what it reserves on the links of the tree."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from tests.reference import clusters
from tests.reference.interference import clash
from tests.reference.problem import CORE
from tests.reference.resources import Allocation


class Crossing(NamedTuple):
    below: int
    smaller_side: int


def uplink(datacenter, node):
    """A parent has a higher number than its children. The root has no uplink."""
    parent = max(datacenter.graph[node])
    return (node, parent) if parent > node else None


def crossed_links(datacenter, servers):
    """The links that have some of the VMs on each side."""
    below, vms = Counter(), len(servers)
    for node in servers.values():
        while link := uplink(datacenter, node):
            below[link] += 1
            node = link[1]
    return {link: Crossing(m, min(m, vms - m)) for link, m in sorted(below.items()) if m < vms}


def bandwidth_of(run, job, option):
    return job.options[option].bandwidth if run.policy.reserves else 0


def allocation_of(run, job, servers, option, turn=None):
    links = crossed_links(run.cluster, servers) if run.policy.reserves else {}
    amounts = [each.smaller_side * bandwidth_of(run, job, option) for each in links.values()]
    minimal = Allocation.at_minimums(job, servers, list(links), option=option, turn=turn)
    return replace(minimal, bandwidths=amounts)


def in_lowest_subtree(run, job, option, room, passing, turn):
    """The exact search among the `passing` servers. An Allocation, or why there is none."""
    cluster = run.cluster
    most = 1 if job.kind and clash(run.problem.matrix, job.kind, job.kind) else job.vms
    slots = [min(most, cpu // CORE) * (s in passing) for s, cpu in enumerate(room.free["cpu"])]
    tree = clusters.Tree(cluster.fanout, [0] * len(cluster.fanout), slots)
    for node in tree.links:
        node.capacity = room.bandwidth[uplink(cluster, node.number)]
    counts = clusters.place(tree, [], job.vms, bandwidth_of(run, job, option))
    if not counts:
        return "no_server" if sum(slots) < job.vms else "no_bandwidth"
    servers = sorted(node.number for node, count in counts.items() for _ in range(count))
    return allocation_of(run, job, dict(zip(job.pods, servers, strict=True)), option, turn)
