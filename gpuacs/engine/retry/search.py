"""A retry's search. Its caller ranks the servers, so every placement is retried in the same way:

    begin(...)
    while goes_on(...):
        offer(..., the best server within `retry.allowed` for next_pod(...))

The request is then booked if `succeeded`, and otherwise nothing is. One thread does all this.
"""

from gpuacs.engine.booking import claim_minimum, claim_path, claim_pod
from gpuacs.engine.codes import NEVER, NONE, Mark, OnNoRoute
from gpuacs.engine.language import compiled
from gpuacs.engine.network.paths import book_link, find_reachable
from gpuacs.engine.placement.adjacency import list_adjacent
from gpuacs.engine.resources import FreeResources
from gpuacs.engine.retry.filter import BARRED, allow_only, allow_servers
from gpuacs.engine.retry.order import order_pods
from gpuacs.engine.world import World

RANKINGS, RANKINGS_PER_POD = 256, 8  # after so many, a retry does not start over again
BY_SIZE, ALL_CLOSED = 2, 3  # what follows so many setbacks


@compiled
def is_wanted(world: World, placed: bool, is_idle: bool) -> bool:
    """Whether to retry a request whose links had no paths, or whose pod `retry.stuck` no server.

    Earlier pods may have taken that pod's room. But where equal servers are in use, that means
    that they are nearly full, and a second try of every waiting request would gain little.
    """
    may_be_displaced = world.scratch.retry.stuck > 0 and (is_idle or world.cluster.is_mixed != 0)
    is_allowed = world.policy.on_no_route == OnNoRoute.RETRY and not world.done
    return is_allowed and (placed or may_be_displaced)


@compiled
def change_marks(world: World, having: int, lacking: int, added: int, removed: int) -> None:
    """Add marks to the servers that have and lack certain ones, and remove some from all."""
    marks = world.scratch.retry.marks
    for server in range(world.cluster.servers):
        is_meant = marks[server] & (having | lacking) == having
        marks[server] = (marks[server] | (added if is_meant else 0)) & ~removed


@compiled
def begin(world: World, request: int, placed: bool, skips_unused: bool) -> None:
    """`skips_unused` says that the caller's ranking stops at the first server never used."""
    retry, requests, allocations = world.scratch.retry, world.requests, world.allocations
    retry.first_pod = int(requests.first_pod[request])
    retry.pods = int(requests.first_pod[request + 1]) - retry.first_pod
    retry.head, retry.skips_unused = 0 if placed else retry.stuck, int(skips_unused)
    retry.placed, retry.group = 0, 0
    retry.island, retry.confined, retry.setbacks = NEVER, 0, 0
    retry.rankings = RANKINGS + RANKINGS_PER_POD * retry.pods
    for link in range(requests.first_link[request], requests.first_link[request + 1]):
        allocations.hops[link], allocations.bandwidth[link] = 0, requests.link_min[link]
    change_marks(world, 0, 0, 0, Mark.ALL)
    list_adjacent(world, request)


@compiled
def succeeded(world: World) -> bool:
    return world.scratch.retry.placed == world.scratch.retry.pods


@compiled
def goes_on(world: World) -> bool:
    retry = world.scratch.retry
    retry.active = int(not succeeded(world) and retry.head != NONE and not world.done)
    return retry.active != 0


@compiled
def next_pod(world: World, resources: FreeResources, limit: FreeResources) -> int:
    """The pod to place next. The servers that it may take are then in `retry.allowed`."""
    retry = world.scratch.retry
    retry.rankings -= 1
    if retry.placed == 0:
        order_pods(world, retry.setbacks == BY_SIZE)
    pod = retry.first_pod + int(retry.order[retry.placed])
    if retry.group < retry.placed:
        server = int(world.allocations.server[retry.first_pod + retry.order[retry.group]])
        allow_only(world, resources, limit, server, pod)
    else:
        allow_servers(world, resources, limit)
        if retry.placed > 0 and (retry.confined or retry.setbacks == BY_SIZE):  # pack tightly
            last = int(world.allocations.server[retry.first_pod + retry.order[retry.placed - 1]])
            if retry.allowed.cpu[last] != BARRED:
                allow_only(world, resources, limit, last, pod)
    return pod


@compiled
def count_owed(world: World, position: int, sign: int) -> None:
    """A placed pod's server owes its traffic with later pods, and earlier ones' owe it no more."""
    retry, adjacency, servers = (
        world.scratch.retry,
        world.scratch.adjacency,
        world.allocations.server,
    )
    pod = int(retry.order[position])
    edge = int(adjacency.first[pod])
    while edge != NONE:
        peer, amount = (
            int(adjacency.peer[edge]),
            sign * world.requests.link_min[adjacency.link[edge]],
        )
        if retry.position[peer] < position:
            retry.owed[servers[retry.first_pod + peer]] -= amount
        else:
            retry.owed[servers[retry.first_pod + pod]] += amount
        edge = int(adjacency.after[edge])


@compiled
def route_to_earlier(
    world: World, resources: FreeResources, limit: FreeResources, position: int
) -> int:
    """Book a pod's links to the pods before it. Returns the edge that has no path, or NONE."""
    retry, adjacency = world.scratch.retry, world.scratch.adjacency
    edge = int(adjacency.first[retry.order[position]])
    while edge != NONE:
        is_due = retry.position[adjacency.peer[edge]] < position
        if is_due and not book_link(world, resources, limit, int(adjacency.link[edge])):
            break
        edge = int(adjacency.after[edge])
    return edge


@compiled
def undo_from(world: World, resources: FreeResources, limit: FreeResources, position: int) -> None:
    retry, adjacency = world.scratch.retry, world.scratch.adjacency
    while retry.placed > position:
        retry.placed -= 1
        pod = int(retry.order[retry.placed])
        count_owed(world, retry.placed, -1)
        claim_pod(world, resources, limit, retry.first_pod + pod, -1)
        edge = int(adjacency.first[pod])
        while edge != NONE:
            link = int(adjacency.link[edge])
            claim_path(world, resources, limit, link, -world.requests.link_min[link])
            world.allocations.hops[link], edge = 0, int(adjacency.after[edge])


@compiled
def rule_out_unreachable(
    world: World, resources: FreeResources, limit: FreeResources, edge: int
) -> None:
    """Rule out at once all servers that a link cannot reach from its placed end.

    Those that it can reach are an island. The smallest one that a pod meets is remembered.
    """
    retry, adjacency, size = world.scratch.retry, world.scratch.adjacency, 0
    source = int(world.allocations.server[retry.first_pod + adjacency.peer[edge]])
    need = world.requests.link_min[adjacency.link[edge]]
    find_reachable(world, resources, limit, source, need, retry.reachable)
    for server in range(world.cluster.servers):
        size += int(retry.reachable[server])
    stale = Mark.ISLAND if size < retry.island else 0
    for server in range(world.cluster.servers):
        marks = retry.marks[server] & ~stale
        retry.marks[server] = marks | (stale if retry.reachable[server] else Mark.FAILED)
    retry.island = min(retry.island, size)


@compiled
def start_over(world: World, resources: FreeResources, limit: FreeResources) -> None:
    """Begin again with the pod that has no server left, on narrower terms; or give up."""
    retry = world.scratch.retry
    retry.head, was_first = int(retry.order[retry.placed]), retry.placed == 0
    undo_from(world, resources, limit, 0)
    if retry.rankings <= 0:
        retry.head = NONE
    elif retry.confined:
        change_marks(world, 0, Mark.OUTSIDE, Mark.CLOSED, Mark.OUTSIDE)
        retry.confined = 0
    elif retry.island != NEVER:
        change_marks(world, 0, Mark.ISLAND, Mark.OUTSIDE, 0)
        retry.confined = 1
    elif was_first and retry.setbacks < BY_SIZE and retry.pods > 2:
        retry.setbacks = BY_SIZE
    elif was_first or retry.setbacks == ALL_CLOSED:
        retry.head = NONE
    else:
        retry.setbacks += 1
        change_marks(world, 0, 0, Mark.CLOSED if retry.setbacks == ALL_CLOSED else 0, 0)


@compiled
def place(world: World, resources: FreeResources, limit: FreeResources, server: int) -> bool:
    """Book the next pod on a server, and return whether its links to earlier pods have paths."""
    retry, position = world.scratch.retry, world.scratch.retry.placed
    claim_minimum(world, resources, limit, retry.first_pod + int(retry.order[position]), server)
    count_owed(world, position, 1)
    retry.placed += 1
    edge = route_to_earlier(world, resources, limit, position)
    if edge != NONE:
        rule_out_unreachable(world, resources, limit, edge)
    return edge == NONE


@compiled
def offer(world: World, resources: FreeResources, limit: FreeResources, server: int) -> None:
    """Go on with the server that was chosen for the pod, or with NONE."""
    retry = world.scratch.retry
    if server == NONE and retry.group == retry.placed:
        start_over(world, resources, limit)
    elif server == NONE or not place(world, resources, limit, server):
        retry.skips_unused = 0  # they differ in what they can reach
        server = int(world.allocations.server[retry.first_pod + retry.order[retry.group]])
        retry.marks[server] |= Mark.FAILED
        undo_from(world, resources, limit, retry.group)
        return
    else:
        spare = min(resources.bandwidth[server], limit.bandwidth[server])
        if retry.owed[server] > (0 if retry.marks[server] & Mark.CLOSED else spare):
            return  # the next pod must join it
    retry.group, retry.island = retry.placed, NEVER
    change_marks(world, 0, 0, 0, Mark.FAILED | Mark.ISLAND)
