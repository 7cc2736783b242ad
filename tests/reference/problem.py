"""What is to be simulated: a data centre, requests and a scheduler."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import networkx as nx

SECOND, CORE, GB, MBPS = 10**6, 10**3, 10**9, 10**6
RESOURCES = ("cpu", "ram", "gpu")


class Range(NamedTuple):
    low: int
    high: int


class Container(NamedTuple):
    name: str
    pod: str
    cpu: Range
    ram: Range
    gpu: Range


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

    @property
    def latest_start(self):
        return None if self.deadline is None else self.deadline - self.walltime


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


class Scheduler(NamedTuple):
    placement: str = "ahp"
    weights: str | dict = "network"
    queue: str = "fcfs"
    dispatch: str = "greedy"
    routing: str = "widest"
    groups: str = "none"
    on_no_route: str = "retry"


class Problem(NamedTuple):
    datacenter: Datacenter
    requests: list[Request]
    scheduler: Scheduler

    @property
    def arrivals(self):
        return sorted(self.requests, key=lambda request: request.submit)
