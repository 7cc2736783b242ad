"""What is free in a data centre, and what a placed request holds of it."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

from tests.reference.problem import RESOURCES, Request, cable


class OverbookedError(AssertionError):
    pass


def cables_of(path):
    return [cable(*hop) for hop in pairwise(path)]


@dataclass
class Allocation:
    request: Request
    servers: dict  # by pod
    grants: dict  # by container name, then resource
    paths: list  # a tuple of nodes for each link
    bandwidths: list
    option: int | None = field(default=None, compare=False)  # of an elastic job
    turn: int | None = field(default=None, compare=False)  # the server that round_robin took last

    @classmethod
    def at_minimums(cls, request, servers, paths, **others):
        grants = {c.name: {r: getattr(c, r).low for r in RESOURCES} for c in request.containers}
        servers = {pod: servers[pod] for pod in request.pods}
        bandwidths = [link.bandwidth.low for link in request.links]
        return cls(request, servers, grants, paths, bandwidths, **others)

    def granted(self, pod):
        members = self.request.pods[pod]
        return {r: sum(self.grants[member.name][r] for member in members) for r in RESOURCES}


@dataclass
class FreeResources:
    free: dict  # by resource, then server
    pods: list  # the number on each server
    bandwidth: dict  # free, by cable
    classes: Counter  # of containers, by (server, class)

    @classmethod
    def empty(cls, datacenter):
        free = {r: [getattr(server, r) for server in datacenter.servers] for r in RESOURCES}
        return cls(free, [0] * len(datacenter.servers), dict(datacenter.cables), Counter())

    def copy(self):
        free = {resource: list(amounts) for resource, amounts in self.free.items()}
        return FreeResources(free, list(self.pods), dict(self.bandwidth), self.classes.copy())

    def least(self, other):
        """What is free in both, and the greater counts of pods and of classes."""
        free = {r: list(map(min, self.free[r], other.free[r])) for r in RESOURCES}
        bandwidth = {key: min(own, other.bandwidth[key]) for key, own in self.bandwidth.items()}
        pods = list(map(max, self.pods, other.pods))
        return FreeResources(free, pods, bandwidth, self.classes | other.classes)

    def with_room(self, need):
        servers = range(len(self.pods))
        for resource, amount in need.items():
            servers = [server for server in servers if self.free[resource][server] >= amount]
        return servers

    def with_pod(self, server, request, pod):
        after = self.copy()
        after.pods[server] += 1
        after.classes.update((server, kind) for kind in request.classes[pod])
        for resource, amount in request.needs[pod].items():
            after.free[resource][server] -= amount
        return after

    def bottleneck(self, path):
        return min(self.bandwidth[key] for key in cables_of(path))

    def can_hold(self, allocation):
        try:
            self.copy().book(allocation)
        except OverbookedError:
            return False
        return True

    def book_path(self, path, amount):
        for key in cables_of(path):
            self.bandwidth[key] -= amount
            if self.bandwidth[key] < 0:
                raise OverbookedError(f"cable {key}")

    def book(self, allocation, sign=1):
        for pod, server in allocation.servers.items():
            self.pods[server] += sign
            for kind in allocation.request.classes[pod]:
                self.classes[server, kind] += sign
            for container in allocation.request.pods[pod]:
                for resource, amount in allocation.grants[container.name].items():
                    self.free[resource][server] -= sign * amount
                    if self.free[resource][server] < 0:
                        raise OverbookedError(f"server {server}")
        for path, amount in zip(allocation.paths, allocation.bandwidths, strict=True):
            self.book_path(path, sign * amount)

    def release(self, allocation):
        self.book(allocation, -1)
