"""The hosts that carry the tenants' nodes, and how an overloaded one is shared."""

from fractions import Fraction
from math import floor
from typing import NamedTuple

from tests.reference.problem import FULL_SPEED
from tests.reference.progress import Execution


class RunningPod(NamedTuple):
    execution: Execution
    name: str

    @property
    def node(self):
        return self.execution.allocation.servers[self.name]

    @property
    def granted(self):
        return self.execution.allocation.granted(self.name)

    @property
    def demand(self):
        members = self.execution.request.pods[self.name]
        usage = sum(c.cpu.high if c.usage is None else min(c.usage, c.cpu.high) for c in members)
        return min(usage, self.granted["cpu"])


def pods_of(execution):
    return [RunningPod(execution, name) for name in execution.request.pods]


class Hosts:
    def __init__(self, run):
        self.run, self.terms = run, run.problem.virtualization
        self.hosts, self.host_of = run.problem.datacenter.servers, {}
        self.arriving = []  # the pods of a starting request that put no load on a host yet
        nodes, is_packed = (
            range(self.terms.tenants * self.terms.nodes),
            self.terms.start == "packed",
        )
        for node in sorted(nodes, key=lambda node: node % self.terms.nodes) if is_packed else nodes:
            vacant = [host for host in range(len(self.hosts)) if self.is_vacant(host)]
            emptiest = min(vacant, key=lambda h: Fraction(len(self.nodes_on(h)), self.hosts[h].cpu))
            self.host_of[node] = vacant[0] if is_packed else emptiest
        self.first_hosts = dict(self.host_of)

    def nodes_on(self, host):
        return [node for node, its in self.host_of.items() if its == host]

    def is_vacant(self, host):
        """Whether it can carry one more node."""
        count, node, own = len(self.nodes_on(host)) + 1, self.terms.node, self.hosts[host]
        has_cpu = count * node.cpu <= self.terms.ratio * own.cpu
        return has_cpu and count * node.ram <= own.ram and count * node.gpu <= own.gpu

    def pods_on(self, nodes):
        return [pod for each in self.run.running for pod in pods_of(each) if pod.node in nodes]

    def load(self, *nodes):
        return sum(pod.demand for pod in self.pods_on(nodes) if pod not in self.arriving)

    def room(self, host):
        return self.hosts[host].cpu - self.load(*self.nodes_on(host))

    def used(self):
        return [
            own.cpu - max(0, self.room(host)) if self.pods_on(self.nodes_on(host)) else None
            for host, own in enumerate(self.hosts)
        ]

    def level(self, host):
        """The share of each granted core at which the pods' shares add up to the host.

        Taking any number of the least demanding pods as satisfied bounds it from below, and it is
        the greatest of those bounds.
        """
        pods = [(p.demand, p.granted["cpu"]) for p in self.pods_on(self.nodes_on(host)) if p.demand]
        demands, grants = zip(*sorted(pods, key=lambda pod: Fraction(*pod)), strict=True)
        cpu = self.hosts[host].cpu
        return max(Fraction(cpu - sum(demands[:n]), sum(grants[n:])) for n in range(len(pods)))

    def pod_speed(self, pod):
        host, demand, granted = self.host_of[pod.node], pod.demand, pod.granted["cpu"]
        if not demand or self.room(host) >= 0 or demand <= (level := self.level(host)) * granted:
            return FULL_SPEED
        return floor(level * FULL_SPEED) * granted // demand

    def speed(self, execution):
        return min(map(self.pod_speed, pods_of(execution)))
