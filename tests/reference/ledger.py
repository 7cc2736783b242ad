"""What is free in a data centre, and what a placed request holds of it."""

from dataclasses import dataclass
from itertools import pairwise

from tests.reference.problem import RESOURCES, Request, cable


class OverbookedError(AssertionError):
    pass


def cables_of(path):
    return [cable(*hop) for hop in pairwise(path)]


@dataclass
class Embedding:
    request: Request
    servers: dict  # by pod
    grants: dict  # by container name, then resource
    paths: list  # a tuple of nodes for each link
    bandwidths: list


@dataclass
class Ledger:
    free: dict  # by resource, then server
    pods: list  # the number on each server
    bandwidth: dict  # free, by cable

    @classmethod
    def empty(cls, datacenter):
        free = {r: [getattr(server, r) for server in datacenter.servers] for r in RESOURCES}
        return cls(free, [0] * len(datacenter.servers), dict(datacenter.cables))

    def copy(self):
        free = {resource: list(amounts) for resource, amounts in self.free.items()}
        return Ledger(free, list(self.pods), dict(self.bandwidth))

    def least(self, other):
        """What is free in both ledgers, and the greater count of pods."""
        free = {r: list(map(min, self.free[r], other.free[r])) for r in RESOURCES}
        bandwidth = {key: min(own, other.bandwidth[key]) for key, own in self.bandwidth.items()}
        return Ledger(free, list(map(max, self.pods, other.pods)), bandwidth)

    def with_room(self, need):
        servers = range(len(self.pods))
        for resource, amount in need.items():
            servers = [server for server in servers if self.free[resource][server] >= amount]
        return servers

    def with_pod(self, server, need):
        after = self.copy()
        after.pods[server] += 1
        for resource, amount in need.items():
            after.free[resource][server] -= amount
        return after

    def bottleneck(self, path):
        return min(self.bandwidth[key] for key in cables_of(path))

    def can_hold(self, embedding):
        try:
            self.copy().book(embedding)
        except OverbookedError:
            return False
        return True

    def book_path(self, path, amount):
        for key in cables_of(path):
            self.bandwidth[key] -= amount
            if self.bandwidth[key] < 0:
                raise OverbookedError(f"cable {key}")

    def book(self, embedding, sign=1):
        for pod, server in embedding.servers.items():
            self.pods[server] += sign
            for container in embedding.request.pods[pod]:
                for resource, amount in embedding.grants[container.name].items():
                    self.free[resource][server] -= sign * amount
                    if self.free[resource][server] < 0:
                        raise OverbookedError(f"server {server}")
        for path, amount in zip(embedding.paths, embedding.bandwidths, strict=True):
            self.book_path(path, sign * amount)

    def release(self, embedding):
        self.book(embedding, -1)
