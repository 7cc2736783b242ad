"""Containers on one server slow each other by their classes, and some classes clash."""

from collections import defaultdict
from fractions import Fraction
from functools import cache
from itertools import combinations
from math import floor

from tests.reference.problem import FULL_SPEED

COST_UNIT = 2**24


def clash(matrix, one, other):
    return 0 in (matrix[one][other], matrix[other][one])


def has_anti_affinity(matrix, classes):
    return any(clash(matrix, kind, other) for kind in classes for other in matrix)


def has_clash_in_a_pod(matrix, request):
    return any(clash(matrix, *p) for own in request.classes.values() for p in combinations(own, 2))


def clashing_servers(matrix, free, classes):
    """Those on which something is booked that clashes with one of the classes."""
    booked = +free.classes
    return {server for server, other in booked for kind in classes if clash(matrix, kind, other)}


def clashes_in(matrix, free, allocation):
    classes = allocation.request.classes
    return any(
        server in clashing_servers(matrix, free, classes[pod])
        for pod, server in allocation.servers.items()
    )


def residents(placed):
    """Each server's classed containers as (request, class), from pairs of request and servers."""
    found = defaultdict(list)
    for request, servers in placed:
        for pod, server in servers.items():
            found[server] += [(request, kind) for kind in request.classes[pod]]
    return found


def placements(running):
    return [(each.request, each.allocation.servers) for each in running]


@cache
def cost(speed):
    return round((1 / Fraction(speed) - 1) * COST_UNIT)


def container_speed(matrix, request, kind, together):
    """A pair that clashes costs nothing. Such pairs meet only in an estimate for a later time."""
    beside = [other for owner, other in together if owner is not request]
    costs = sum(cost(matrix[kind][other]) for other in beside if not clash(matrix, kind, other))
    return floor(FULL_SPEED / (1 + Fraction(costs, COST_UNIT)))


def speed(matrix, execution, running):
    """That of the request's slowest container."""
    request, found = execution.request, residents(placements(running) if matrix else [])
    speeds = [
        container_speed(matrix, request, kind, found[server])
        for pod, server in execution.allocation.servers.items()
        for kind in request.classes[pod]
    ]
    return min(speeds, default=FULL_SPEED)


def affinity(matrix, together):
    speeds = [container_speed(matrix, *resident, together) for resident in together]
    return sum(speeds) // len(speeds) if speeds else FULL_SPEED


def affinities(matrix, running):
    found = residents(placements(running) if matrix else [])
    return [affinity(matrix, together) for together in found.values() if together]
