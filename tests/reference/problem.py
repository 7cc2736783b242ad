"""What is to be simulated: a data centre, requests and a scheduler."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import networkx as nx

SECOND, CORE, GB, MBPS = 10**6, 10**3, 10**9, 10**6
RESOURCES = ("cpu", "ram", "gpu")
FULL_SPEED = 2**20
NEVER = 2**63 - 1


class Range(NamedTuple):
    low: int
    high: int


class Container(NamedTuple):
    name: str
    pod: str
    cpu: Range
    ram: Range
    gpu: Range
    kind: str | None = None  # its class under interference
    usage: int | None = None  # of CPU, under virtualization


class Link(NamedTuple):
    source: str
    target: str
    bandwidth: Range


def total(containers, resource):
    asked = [getattr(container, resource) for container in containers]
    return Range(sum(each.low for each in asked), sum(each.high for each in asked))


@dataclass(eq=False)
class Request:
    name: str
    submit: int
    walltime: int
    runtime: int
    deadline: int | None
    containers: list[Container]
    links: list[Link]
    reward = 1
    is_elastic = False

    @cached_property
    def pods(self):
        """Each pod's containers, with the pods in order of first appearance."""
        pods = {}
        for container in self.containers:
            pods.setdefault(container.pod, []).append(container)
        return pods

    @cached_property
    def needs(self):
        """Each pod's minimum of each resource."""
        return {
            pod: {resource: total(members, resource).low for resource in RESOURCES}
            for pod, members in self.pods.items()
        }

    @cached_property
    def classes(self):
        """The classes of each pod's containers, of those that have one."""
        return {pod: [c.kind for c in members if c.kind] for pod, members in self.pods.items()}

    @cached_property
    def link_ends(self):
        """The two pods of each link."""
        pod_of = {container.name: container.pod for container in self.containers}
        return [(pod_of[link.source], pod_of[link.target]) for link in self.links]

    def traffic(self, some, others):
        """The minimum bandwidth of the links between two sets of pods."""
        return sum(
            link.bandwidth.low
            for link, (a, b) in zip(self.links, self.link_ends, strict=True)
            if a != b and ((a in some and b in others) or (b in some and a in others))
        )

    @property
    def latest_start(self):
        return None if self.deadline is None else self.deadline - self.walltime

    def time_left(self, now):
        return (NEVER if self.deadline is None else self.deadline) - now


class Option(NamedTuple):
    bandwidth: int  # of each VM
    time: int


class ElasticJob(Request):
    """Each VM is a pod of one core. The walltime and the runtime are the nominal option's time."""

    is_elastic = True

    def __init__(self, name, submit, deadline, vms, reward, options, nominal, kind=None):
        self.vms, self.reward, self.kind = vms, reward, kind
        self.options = [Option(*each) for each in options]  # by rising bandwidth
        self.nominal = nominal
        core, none, time = Range(CORE, CORE), Range(0, 0), self.options[nominal].time
        containers = [Container(str(n), str(n), core, none, none, kind) for n in range(vms)]
        super().__init__(name, submit, time, time, deadline, containers, [])


class Power(NamedTuple):
    idle: int
    peak: int
    empty: int


class Server(NamedTuple):
    cpu: int
    ram: int
    gpu: int
    power: Power | None = None


def cable(one, other):
    """The key of an undirected physical link."""
    return (one, other) if one < other else (other, one)


@dataclass(eq=False)
class Datacenter:
    """Nodes 0..n-1 of the graph are the servers, and every edge has a `bandwidth`.

    A node with `forwards=False` can only end a path. Where nodes have a `level`, a path goes up
    and then down.
    """

    servers: list[Server]
    graph: nx.Graph
    groups: list[list[int]] | None = None  # each in order, and in order of their first servers
    fanout: list[int] | None = None  # of a tree

    @cached_property
    def cables(self):
        return {cable(a, b): bandwidth for a, b, bandwidth in self.graph.edges(data="bandwidth")}

    @cached_property
    def own_cables(self):
        return [[cable(s, other) for other in self.graph[s]] for s in range(len(self.servers))]

    @cached_property
    def capacities(self):
        """By resource and for bandwidth, then by server."""
        own = {r: [getattr(server, r) for server in self.servers] for r in RESOURCES}
        return own | {"bandwidth": [sum(map(self.cables.get, keys)) for keys in self.own_cables]}

    def total(self, resource):
        return sum(getattr(server, resource) for server in self.servers)


class OwnOrder(NamedTuple):
    """A user's queue order, as the model and as the product are given it."""

    key: Callable
    expression: object


class Scheduler(NamedTuple):
    placement: str | Callable = "ahp"
    weights: str | dict = "network"
    queue: str | OwnOrder = "fcfs"
    dispatch: str = "greedy"
    routing: str = "widest"
    groups: str = "none"
    on_no_route: str = "retry"
    overrun: str = "continue"


class Virtualization(NamedTuple):
    tenants: int
    nodes: int  # of each tenant
    node: Server
    ratio: Fraction
    start: str
    migration: str
    penalty: int


class Problem(NamedTuple):
    datacenter: Datacenter
    requests: list[Request]
    scheduler: Scheduler
    matrix: dict | None = None  # each class's speed beside each
    virtualization: Virtualization | None = None
    seed: int = 1

    @property
    def can_slow(self):
        return bool(self.matrix or self.virtualization)

    @property
    def arrivals(self):
        return sorted(self.requests, key=lambda request: request.submit)
