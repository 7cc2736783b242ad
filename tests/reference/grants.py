"""Growing a placed request's grants from its minimums."""

from dataclasses import replace

from tests.reference.problem import RESOURCES

STEPS = range(11)


def at_step(amounts, step):
    """Step 0 is the maximum, and step 10 the minimum."""
    low, high = amounts
    return (10 * high - step * (high - low)) // 10


def largest_step(ranges, free):
    steps = ([at_step(each, step) for each in ranges] for step in STEPS)
    return next(amounts for amounts in steps if sum(amounts) <= free)


def grow(minimal, room):
    """The allocation with its final grants. `room` does not yet hold the minimums."""
    if minimal.request.is_elastic:
        return minimal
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
