"""A retry's search. It only narrows the filter, so every placement is retried in the same way.

The leader makes the decisions and the bookings. All threads share the scans over servers.
"""

from gpuacs.engine.booking import claim_minimum, claim_path, claim_pod, spare_at
from gpuacs.engine.codes import NEVER, NONE, Mark, Placement, ThreadGroup
from gpuacs.engine.language import compiled
from gpuacs.engine.network.paths import book_link, find_reachable
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.adjacency import fill_adjacency
from gpuacs.engine.placement.choose import choose_server
from gpuacs.engine.placement.retry.filter import allow_only, allow_servers
from gpuacs.engine.placement.retry.order import order_pods
from gpuacs.engine.requests import tenant_of
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.threads import from_leader, is_leader, meet, share, total
from gpuacs.engine.world import World

RANKINGS, RANKINGS_PER_POD = 256, 8  # after so many, a retry does not start over again
BY_SIZE, ALL_CLOSED = 2, 3  # the numbers of setbacks at which these tactics begin


@compiled
def change_marks(
    world: World, lacking: int, added: int, removed: int, threads: ThreadGroup
) -> None:
    """Add marks to the servers that lack certain ones, and remove some from all."""
    marks = world.scratch.retry.marks
    for server in share(world.cluster.servers, threads):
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
    fill_adjacency(world, request)
    retry.active = world.scratch.filter.active = 1


@compiled
def next_pod(world: World) -> int:
    """Return the pod to place next, or NONE if the search is over."""
    retry = world.scratch.retry
    if retry.placed == retry.pods or retry.head == NONE or world.done:
        return NONE
    retry.rankings -= 1
    if retry.placed == 0:
        order_pods(world, retry.setbacks == BY_SIZE)
    return retry.first_pod + int(retry.order[retry.placed])


@compiled
def narrow_filter(
    world: World, view: FreeResources, limit: FreeResources, pod: int, threads: ThreadGroup
) -> None:
    """Put the servers that the next pod may take in the filter's mask."""
    retry, servers, only = world.scratch.retry, world.allocations.server, NONE
    if retry.group < retry.placed:
        only = int(servers[retry.first_pod + retry.order[retry.group]])
    else:
        allow_servers(world, view, limit, threads)
        if retry.placed > 0 and (retry.confined or retry.setbacks == BY_SIZE):  # pack tightly
            last = int(servers[retry.first_pod + retry.order[retry.placed - 1]])
            only = last if world.scratch.filter.allowed[last] else NONE
            meet(threads)
    if only != NONE:
        allow_only(world, view, limit, only, pod, threads)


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
    world: World, view: FreeResources, limit: FreeResources, edge: int, threads: ThreadGroup
) -> None:
    """Rule out at once all servers that a link cannot reach from its placed end.

    Those that it can reach are an island. The smallest one that a pod meets is remembered.
    """
    retry, adjacency, size = world.scratch.retry, world.scratch.adjacency, 0
    source = int(world.allocations.server[retry.first_pod + adjacency.peer[edge]])
    need = world.requests.link_min[adjacency.link[edge]]
    smallest = retry.island
    find_reachable(world, view, limit, source, need, threads)
    for server in share(world.cluster.servers, threads):
        size += int(retry.reachable[server])
    size = total(size, threads)
    stale = Mark.ISLAND if size < smallest else 0
    for server in share(world.cluster.servers, threads):
        marks = retry.marks[server] & ~stale
        retry.marks[server] = marks | (stale if retry.reachable[server] else Mark.FAILED)
    if is_leader():
        retry.island = min(smallest, size)
    meet(threads)


@compiled
def start_over(world: World, view: FreeResources, limit: FreeResources) -> None:
    """Begin again from the pod that has no server left, with tighter limits; or give up."""
    retry = world.scratch.retry
    retry.head, was_first = int(retry.order[retry.placed]), retry.placed == 0
    undo_from(world, view, limit, 0)
    if retry.rankings <= 0:
        retry.head = NONE
    elif retry.confined:
        change_marks(world, Mark.OUTSIDE, Mark.CLOSED, Mark.OUTSIDE, ThreadGroup.LEADER)
        retry.confined = 0
    elif retry.island != NEVER:
        change_marks(world, Mark.ISLAND, Mark.OUTSIDE, 0, ThreadGroup.LEADER)
        retry.confined = 1
    elif was_first and retry.setbacks < BY_SIZE and retry.pods > 2:
        retry.setbacks = BY_SIZE
    elif was_first or retry.setbacks == ALL_CLOSED:
        retry.head = NONE
    else:
        retry.setbacks += 1
        change_marks(
            world, 0, Mark.CLOSED if retry.setbacks == ALL_CLOSED else 0, 0, ThreadGroup.LEADER
        )


@compiled
def place(world: World, view: FreeResources, limit: FreeResources, server: int) -> int:
    """Book the next pod and its links to earlier pods. Return the edge with no path, or NONE."""
    retry, position = world.scratch.retry, world.scratch.retry.placed
    world.scratch.turn = server + 1
    claim_minimum(world, view, limit, retry.first_pod + int(retry.order[position]), server)
    count_owed(world, position, 1)
    retry.placed += 1
    return route_to_earlier(world, view, limit, position)


@compiled
def go_on_or_back(
    world: World, view: FreeResources, limit: FreeResources, server: int, is_routed: bool
) -> bool:
    """Back up if the pod has no server or no paths. Return whether a new group now begins."""
    retry = world.scratch.retry
    if server == NONE and retry.group == retry.placed:
        start_over(world, view, limit)
    elif server == NONE or not is_routed:
        retry.skips_unused = 0  # they differ in what they can reach
        server = int(world.allocations.server[retry.first_pod + retry.order[retry.group]])
        retry.marks[server] |= Mark.FAILED
        undo_from(world, view, limit, retry.group)
        return False
    else:
        spare = spare_at(view, limit, server)
        if retry.owed[server] > (0 if retry.marks[server] & Mark.CLOSED else spare):
            return False  # the next pod must join it
    retry.group, retry.island = retry.placed, NEVER
    return True


@compiled
def handle_choice(
    world: World, view: FreeResources, limit: FreeResources, server: int, threads: ThreadGroup
) -> None:
    """Book the pod on the server that was chosen for it, or back up if that fails or is NONE."""
    edge = place(world, view, limit, server) if server != NONE and is_leader() else NONE
    edge = from_leader(edge, threads)
    if edge != NONE:
        rule_out_unreachable(world, view, limit, edge, threads)
    is_new_group = is_leader() and go_on_or_back(world, view, limit, server, edge == NONE)
    if from_leader(int(is_new_group), threads):
        change_marks(world, 0, 0, Mark.FAILED | Mark.ISLAND, threads)


@hook(Part.RETRY)
def retry_request(
    world: World,
    view: FreeResources,
    limit: FreeResources,
    request: int,
    placed: bool,
    threads: ThreadGroup,
) -> bool:
    """Search for other servers for a request, and return whether it is now booked.

    `placed` means that its pods had servers but its links had no paths. Otherwise the pod
    `retry.stuck` had no server. A search that fails leaves nothing booked.
    """
    retry, mask = world.scratch.retry, world.scratch.filter
    change_marks(world, 0, 0, Mark.ALL, threads)
    if is_leader():
        begin(world, request, placed)
    while True:
        pod = from_leader(next_pod(world) if is_leader() else NONE, threads)
        if pod == NONE:
            break
        narrow_filter(world, view, limit, pod, threads)
        server = choose_server(world, view, limit, request, pod, threads)
        handle_choice(world, view, limit, server, threads)
    if is_leader():
        retry.active = mask.active = mask.count = 0
    return from_leader(int(is_leader() and retry.placed == retry.pods), threads) != 0
