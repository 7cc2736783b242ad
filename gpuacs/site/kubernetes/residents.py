"""The room that DaemonSets and running pods take before a run begins."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpuacs.datacenter.arrays import Datacenter
from gpuacs.engine.codes import WHOLE_GPU
from gpuacs.engine.language import Int64s
from gpuacs.site.kubernetes.nodes import Nodes
from gpuacs.workload.kubernetes import NODE_NAME, Resident


class Placed(NamedTuple):
    resident: Resident
    servers: Int64s  # each of which has one such pod


def is_bound_to_a_name(resident: Resident) -> bool:
    return any(each.key == NODE_NAME for term in resident.rules.nodes.terms for each in term)


def template_of(pods: list[Resident], placed: bool) -> Resident | None:
    """Return what a DaemonSet gives to further nodes. If it has only live pods, one stands in."""
    if stated := [each for each in pods if not each.rules.node_name]:
        return stated[-1]
    if placed:
        return None
    first = pods[0]
    choice = (
        first.rules.nodes._replace(terms=()) if is_bound_to_a_name(first) else first.rules.nodes
    )
    return first._replace(rules=first.rules._replace(nodes=choice))


class Occupancy:
    """The residents of the nodes, and what they take of CPU, memory and thousandths of GPUs."""

    def __init__(self, nodes: Nodes, datacenter: Datacenter, residents: list[Resident]) -> None:
        self.nodes, self.datacenter = nodes, datacenter
        self.placed, self.lost, self.pending = list[Placed](), 0, list[str]()
        self.sizes = np.array([datacenter.cpu, datacenter.ram, datacenter.gpu * WHOLE_GPU])
        self.taken = np.zeros_like(self.sizes)
        copies, daemon_sets = defaultdict(list), defaultdict(list)
        for server, name in enumerate(nodes.originals if nodes.is_named else ()):
            copies[name].append(server)
        served: dict[str, list[int]] = defaultdict(list)
        for each in residents:
            servers = copies[each.rules.node_name][: None if each.daemon_set else 1]
            self.add(each, np.array(servers, np.int64))
            if each.daemon_set:
                daemon_sets[each.daemon_set].append(each)
                served[each.daemon_set] += servers
            else:
                self.lost += not servers
        for name, pods in daemon_sets.items():
            if template := template_of(pods, bool(served[name])):
                self.spread(template, served[name])

    def add(self, resident: Resident, servers: Int64s) -> None:
        if len(servers):
            self.placed.append(Placed(resident, servers))
            self.taken[:, servers] += np.array([[resident.cpu], [resident.ram], [resident.gpu]])

    def spread(self, daemon: Resident, served: list[int]) -> None:
        """Give a DaemonSet's pod to each other node that suits it and has room."""
        choice, asked = daemon.rules.nodes, np.array([[daemon.cpu], [daemon.ram], [daemon.gpu]])
        suits = self.nodes.accepted(choice) & self.nodes.tolerable(choice.tolerations)
        suits[served] = False
        fits = (self.taken + asked <= self.sizes).all(axis=0)
        self.add(daemon, np.flatnonzero(suits & fits))
        self.pending += [daemon.daemon_set] * bool((suits & ~fits).any())

    def used(self) -> dict[str, Int64s]:
        """Return what the residents take of each further resource, and of each port."""
        used: dict[str, Int64s] = defaultdict(lambda: np.zeros(self.nodes.count, np.int64))
        for resident, servers in self.placed:
            for name, amount in resident.rules.counted:
                used[name][servers] += amount
        return used

    def rest(self) -> Datacenter:
        """Return the data centre without what is taken. A GPU that is partly taken is gone."""
        if not self.placed:
            return self.datacenter
        cpu, ram, gpu = np.maximum(self.sizes - self.taken, 0)
        used, own = self.used(), self.datacenter.resources
        resources = {name: np.maximum(each - used[name], 0) for name, each in own.items()}
        return replace(self.datacenter, cpu=cpu, ram=ram, gpu=gpu // WHOLE_GPU, resources=resources)

    def notes(self) -> Iterator[str]:
        daemons = sum(len(each.servers) for each in self.placed if each.resident.daemon_set)
        if pods := sum(len(each.servers) for each in self.placed):
            cpu, ram, gpu = self.taken.sum(axis=1, dtype=np.float64)
            yield (
                f"pods that are on the nodes throughout the run: {pods:,} ({daemons:,} "
                f"of DaemonSets). They take {cpu / 1000:,.6g} cores, {ram / 1e9:,.1f} GB and "
                f"{gpu / WHOLE_GPU:,.6g} GPUs, which the results do not count as capacity."
            )
        if self.lost:
            yield f"running pods that are left out, as their nodes are: {self.lost:,}"
        if self.pending:
            yield f"DaemonSets that lack room on some nodes: {', '.join(self.pending[:10])}"
