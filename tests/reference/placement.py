"""Placing one request: servers and paths at the minimums, and then growth."""

from dataclasses import replace
from typing import NamedTuple

from tests.reference.ledger import Embedding
from tests.reference.problem import RESOURCES
from tests.reference.ranking import best_servers
from tests.reference.routing import route

STEPS = range(11)


class Stuck(NamedTuple):
    """A failure of the pod with this number to find a server."""

    pod: int


def assignments(problem, needs, scored, room):
    """Each list of servers that near ties allow for the pods. It is short if one finds no room."""
    if not needs:
        yield []
        return
    need, *others = needs
    servers = best_servers(problem.datacenter, problem.scheduler, scored, room.with_room(need))
    if not servers:
        yield []
    for server in servers:
        after = scored.with_pod(server, need), room.with_pod(server, need)
        for rest in assignments(problem, others, *after):
            yield [server, *rest]


def embed(problem, request, servers, room):
    """The request at its minimums on the given servers, or the reason why not."""
    if len(servers) < len(request.pods):
        return Stuck(len(servers))
    servers = dict(zip(request.pods, servers, strict=True))
    host = {container.name: servers[container.pod] for container in request.containers}
    room, paths = room.copy(), []
    for link in request.links:
        ends, (low, high), path = (host[link.source], host[link.target]), link.bandwidth, ()
        if high > 0 and ends[0] != ends[1]:
            path = route(problem.datacenter.graph, problem.scheduler.routing, room, *ends, low)
            if path is None:
                return "no_bandwidth"
            room.book_path(path, low)
        paths.append(path)
    grants = {c.name: {r: getattr(c, r).low for r in RESOURCES} for c in request.containers}
    return Embedding(request, servers, grants, paths, [x.bandwidth.low for x in request.links])


def outcomes(problem, request, scored, room):
    """Every distinct result that an attempt may have: an Embedding, or a reason for failure.

    Servers are scored on `scored`, and the request must fit in `room`.
    """
    distinct = []
    for servers in assignments(problem, list(request.needs.values()), scored, room):
        if (outcome := embed(problem, request, servers, room)) not in distinct:
            distinct.append(outcome)
    return distinct


def largest_step(ranges, free):
    steps = ([(10 * high - j * (high - low)) // 10 for low, high in ranges] for j in STEPS)
    return next(amounts for amounts in steps if sum(amounts) <= free)


def grow(minimal, room):
    """The embedding with its final grants. `room` does not yet hold the minimums."""
    request, room = minimal.request, room.copy()
    room.book(minimal)
    grants = {container.name: {} for container in request.containers}
    for pod, server in minimal.servers.items():
        members = request.pods[pod]
        for resource in RESOURCES:
            free = room.free[resource][server] + request.needs[pod][resource]
            amounts = largest_step([getattr(member, resource) for member in members], free)
            room.free[resource][server] = free - sum(amounts)
            for member, amount in zip(members, amounts, strict=True):
                grants[member.name][resource] = amount
    bandwidths = []
    for link, path in zip(request.links, minimal.paths, strict=True):
        low, amount = link.bandwidth
        if path:
            [amount] = largest_step([link.bandwidth], room.bottleneck(path) + low)
            room.book_path(path, amount - low)
        bandwidths.append(amount)
    return replace(minimal, grants=grants, bandwidths=bandwidths)
