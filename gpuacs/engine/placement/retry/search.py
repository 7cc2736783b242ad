"""A retry's search. It only narrows the filter, so every placement is retried in the same way."""

from gpuacs.engine.booking import claim_minimum, claim_path, claim_pod
from gpuacs.engine.codes import NEVER, NONE, Mark, Placement
from gpuacs.engine.language import compiled
from gpuacs.engine.network.paths import book_link, find_reachable
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.adjacency import fill_adjacency
from gpuacs.engine.placement.choose import choose_alone
from gpuacs.engine.placement.retry.filter import allow_only, allow_servers
from gpuacs.engine.placement.retry.order import order_pods
from gpuacs.engine.requests import tenant_of
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.world import World

RANKINGS, RANKINGS_PER_POD = 256, 8  # after so many, a retry does not start over again
BY_SIZE, ALL_CLOSED = 2, 3  # the numbers of setbacks at which these tactics begin


@compiled
def change_marks(world: World, lacking: int, added: int, removed: int) -> None:
    """Add marks to the servers that lack certain ones, and remove some from all."""
    marks = world.scratch.retry.marks
    for server in range(world.cluster.servers):
        marks[server] = (marks[server] | (0 if marks[server] & lacking else added)) & ~removed


@compiled
def begin(world: World, request: int, placed: bool) -> None:
    """Reset the retry's state for a request."""
    retry, requests, allocations = world.scratch.retry, world.requests, world.allocations
    retry.first_pod = int(requests.first_pod[request])
    retry.pods = int(requests.first_pod[request + 1]) - retry.first_pod
    retry.head = 0 if placed else retry.stuck
    world.scratch.turn = world.tenants.turn[tenant_of(world, request)]
    retry.skips_unused = int(world.policy.placement < Placement.LOCALITY and not world.groups.count)
    retry.placed, retry.group = 0, 0
    retry.island, retry.confined, retry.setbacks = NEVER, 0, 0
    retry.rankings = RANKINGS + RANKINGS_PER_POD * retry.pods
    for link in range(requests.first_link[request], requests.first_link[request + 1]):
        allocations.hops[link], allocations.bandwidth[link] = 0, requests.link_min[link]
    change_marks(world, 0, 0, Mark.ALL)
    fill_adjacency(world, request)


@compiled
def next_pod(world: World, view: FreeResources, limit: FreeResources) -> int:
    """Return the pod to place next, and put the servers that it may take in the filter's mask."""
    retry = world.scratch.retry
    retry.rankings -= 1
    if retry.placed == 0:
        order_pods(world, retry.setbacks == BY_SIZE)
    pod = retry.first_pod + int(retry.order[retry.placed])
    if retry.group < retry.placed:
        server = int(world.allocations.server[retry.first_pod + retry.order[retry.group]])
        allow_only(world, view, limit, server, pod)
    else:
        allow_servers(world, view, limit)
        if retry.placed > 0 and (retry.confined or retry.setbacks == BY_SIZE):  # pack tightly
            last = int(world.allocations.server[retry.first_pod + retry.order[retry.placed - 1]])
            if world.scratch.filter.allowed[last]:
                allow_only(world, view, limit, last, pod)
    return pod


@compiled
def count_owed(world: World, position: int, sign: int) -> None:
    """Update the traffic that servers owe to pods yet to be placed, for the pod at a position.

    Its server now owes its traffic with later pods, and earlier pods' servers no longer owe it.
    """
    retry, adjacency = world.scratch.retry, world.scratch.adjacency
    servers = world.allocations.server
    pod = int(retry.order[position])
    edge = int(adjacency.first[pod])
    while edge != NONE:
        peer = int(adjacency.peer[edge])
        amount = sign * world.requests.link_min[adjacency.link[edge]]
        if retry.position[peer] < position:
            retry.owed[servers[retry.first_pod + peer]] -= amount
        else:
            retry.owed[servers[retry.first_pod + pod]] += amount
        edge = int(adjacency.after[edge])


@compiled
def route_to_earlier(world: World, view: FreeResources, limit: FreeResources, position: int) -> int:
    """Book a pod's links to the pods before it. Returns the edge that has no path, or NONE."""
    retry, adjacency = world.scratch.retry, world.scratch.adjacency
    edge = int(adjacency.first[retry.order[position]])
    while edge != NONE:
        is_due = retry.position[adjacency.peer[edge]] < position
        if is_due and not book_link(world, view, limit, int(adjacency.link[edge])):
            break
        edge = int(adjacency.after[edge])
    return edge


@compiled
def undo_from(world: World, view: FreeResources, limit: FreeResources, position: int) -> None:
    """Give back the pods from a position in the order on, and their links."""
    retry, adjacency = world.scratch.retry, world.scratch.adjacency
    while retry.placed > position:
        retry.placed -= 1
        pod = int(retry.order[retry.placed])
        count_owed(world, retry.placed, -1)
        claim_pod(world, view, limit, retry.first_pod + pod, -1)
        edge = int(adjacency.first[pod])
        while edge != NONE:
            link = int(adjacency.link[edge])
            claim_path(world, view, limit, link, -world.requests.link_min[link])
            world.allocations.hops[link], edge = 0, int(adjacency.after[edge])


@compiled
def rule_out_unreachable(
    world: World, view: FreeResources, limit: FreeResources, edge: int
) -> None:
    """Rule out at once all servers that a link cannot reach from its placed end.

    Those that it can reach are an island. The smallest one that a pod meets is remembered.
    """
    retry, adjacency, size = world.scratch.retry, world.scratch.adjacency, 0
    source = int(world.allocations.server[retry.first_pod + adjacency.peer[edge]])
    need = world.requests.link_min[adjacency.link[edge]]
    find_reachable(world, view, limit, source, need)
    for server in range(world.cluster.servers):
        size += int(retry.reachable[server])
    stale = Mark.ISLAND if size < retry.island else 0
    for server in range(world.cluster.servers):
        marks = retry.marks[server] & ~stale
        retry.marks[server] = marks | (stale if retry.reachable[server] else Mark.FAILED)
    retry.island = min(retry.island, size)


@compiled
def start_over(world: World, view: FreeResources, limit: FreeResources) -> None:
    """Begin again from the pod that has no server left, with tighter limits; or give up."""
    retry = world.scratch.retry
    retry.head, was_first = int(retry.order[retry.placed]), retry.placed == 0
    undo_from(world, view, limit, 0)
    if retry.rankings <= 0:
        retry.head = NONE
    elif retry.confined:
        change_marks(world, Mark.OUTSIDE, Mark.CLOSED, Mark.OUTSIDE)
        retry.confined = 0
    elif retry.island != NEVER:
        change_marks(world, Mark.ISLAND, Mark.OUTSIDE, 0)
        retry.confined = 1
    elif was_first and retry.setbacks < BY_SIZE and retry.pods > 2:
        retry.setbacks = BY_SIZE
    elif was_first or retry.setbacks == ALL_CLOSED:
        retry.head = NONE
    else:
        retry.setbacks += 1
        change_marks(world, 0, Mark.CLOSED if retry.setbacks == ALL_CLOSED else 0, 0)


@compiled
def place(world: World, view: FreeResources, limit: FreeResources, server: int) -> bool:
    """Book the next pod on a server, and return whether its links to earlier pods have paths."""
    retry, position = world.scratch.retry, world.scratch.retry.placed
    claim_minimum(world, view, limit, retry.first_pod + int(retry.order[position]), server)
    count_owed(world, position, 1)
    retry.placed += 1
    edge = route_to_earlier(world, view, limit, position)
    if edge != NONE:
        rule_out_unreachable(world, view, limit, edge)
    return edge == NONE


@compiled
def handle_choice(world: World, view: FreeResources, limit: FreeResources, server: int) -> None:
    """Book the pod on the server that was chosen for it, or back up if that fails or is NONE."""
    retry = world.scratch.retry
    if server == NONE and retry.group == retry.placed:
        start_over(world, view, limit)
    elif server == NONE or not place(world, view, limit, server):
        retry.skips_unused = 0  # they differ in what they can reach
        server = int(world.allocations.server[retry.first_pod + retry.order[retry.group]])
        retry.marks[server] |= Mark.FAILED
        undo_from(world, view, limit, retry.group)
        return
    else:
        spare = min(view.bandwidth[server], limit.bandwidth[server])
        if retry.owed[server] > (0 if retry.marks[server] & Mark.CLOSED else spare):
            return  # the next pod must join it
    retry.group, retry.island = retry.placed, NEVER
    change_marks(world, 0, 0, Mark.FAILED | Mark.ISLAND)


@hook(Part.RETRY)
def retry_request(
    world: World, view: FreeResources, limit: FreeResources, request: int, placed: bool
) -> bool:
    """Search for other servers for a request, and return whether it is now booked.

    `placed` means that its pods had servers but its links had no paths. Otherwise the pod
    `retry.stuck` had no server. A search that fails leaves nothing booked.
    """
    retry, mask = world.scratch.retry, world.scratch.filter
    begin(world, request, placed)
    retry.active = mask.active = 1
    while retry.placed < retry.pods and retry.head != NONE and not world.done:
        pod = next_pod(world, view, limit)
        server = choose_alone(world, view, limit, request, pod)
        world.scratch.turn = world.scratch.turn if server == NONE else server + 1
        handle_choice(world, view, limit, server)
    retry.active = mask.active = mask.count = 0
    return retry.placed == retry.pods
