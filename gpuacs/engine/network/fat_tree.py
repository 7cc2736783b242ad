"""Up-then-down paths in a fat-tree, found by arithmetic on cable numbers.

With n servers and radix h, cable s joins server s to its rack, cable n + rack * h + j joins a rack
to its pod's aggregation switch j, and cable 2n + (pod * h + j) * h + c joins that switch to its
core c. Trying j and c upwards gives the least list of node ids among equal paths.
"""

from gpuacs.engine.booking import spare
from gpuacs.engine.codes import NONE, Routing, ThreadGroup
from gpuacs.engine.language import compiled
from gpuacs.engine.network.choice import next_hop
from gpuacs.engine.network.graph import FreeAndLimit
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.threads import share
from gpuacs.engine.world import World


@compiled
def set_hop(world: World, link: int, hop: int, hops: int, up: int, down: int) -> None:
    """Record a cable on the way up and its mirror image on the way down."""
    first = link * world.cluster.max_hops
    world.allocations.path[first + hop] = up
    world.allocations.path[first + hops - 1 - hop] = down


@compiled
def ways_through(
    world: World, both: FreeAndLimit, link: int, racks: tuple[int, int], switch: int, skips: int
) -> int:
    """Count the paths between two racks over one aggregation switch that have room for the link.

    If `skips` is not NONE, return instead the core of the path after so many.
    """
    servers, radix, need = world.cluster.servers, world.cluster.radix, world.requests.link_min[link]
    (view, limit), count = both, 0
    up, down = servers + racks[0] * radix + switch, servers + racks[1] * radix + switch
    if min(spare(view, limit, up), spare(view, limit, down)) < need:
        return 0
    up = 2 * servers + racks[0] // radix * radix * radix
    down = 2 * servers + racks[1] // radix * radix * radix
    if up == down:
        return 1
    for core in range(switch * radix, (switch + 1) * radix):
        if min(spare(view, limit, up + core), spare(view, limit, down + core)) >= need:
            if count == skips:
                return core
            count += 1
    return count


@compiled
def choose_blindly(
    world: World, both: FreeAndLimit, link: int, racks: tuple[int, int], target: int
) -> tuple[int, int]:
    """Return the aggregation switch and the core under `ecmp` or `dmodk`; or NONE for both."""
    radix, switches = world.cluster.radix, 0
    for switch in range(radix):
        switches += int(ways_through(world, both, link, racks, switch, NONE) > 0)
    skips = next_hop(world, link, racks[0], target, switches) if switches > 0 else NONE
    for switch in range(radix if switches > 0 else 0):
        cores = ways_through(world, both, link, racks, switch, NONE)
        if cores > 0 and skips == 0:
            above = world.cluster.servers + racks[0] // radix * radix + switch
            skips = next_hop(world, link, above, target // switches, cores)
            return switch, ways_through(world, both, link, racks, switch, skips)
        skips -= int(cores > 0)
    return NONE, NONE


@compiled
def width_over(view: FreeResources, limit: FreeResources, up: int, down: int, core: int) -> int:
    """Return what is free on both of a core's cables, given each pod's first cable to a core."""
    return min(spare(view, limit, up + core), spare(view, limit, down + core))


@hook(Part.FAT_TREE)
def route(
    world: World, view: FreeResources, limit: FreeResources, link: int, source: int, target: int
) -> int:
    """Write a path between two different servers, and return its hops; NONE if there is none."""
    servers, radix, need = world.cluster.servers, world.cluster.radix, world.requests.link_min[link]
    ceiling = min(spare(view, limit, source), spare(view, limit, target))
    if ceiling < need:
        return NONE
    if world.policy.routing == Routing.SHORTEST:
        ceiling = need  # every path that carries the minimum is then equally wide
    source_rack, target_rack = source // radix, target // radix
    source_pod, target_pod = source_rack // radix, target_rack // radix
    hops = 2 if source_rack == target_rack else 4 if source_pod == target_pod else 6
    set_hop(world, link, 0, hops, source, target)
    if hops == 2:
        return hops

    widest, best_switch, best_core = need - 1, 0, 0
    up, down = servers + source_rack * radix, servers + target_rack * radix
    core_up = 2 * servers + source_pod * radix * radix
    core_down = 2 * servers + target_pod * radix * radix
    is_blind = world.policy.routing > Routing.SHORTEST
    if is_blind:
        racks = source_rack, target_rack
        best_switch, best_core = choose_blindly(world, (view, limit), link, racks, target)
        widest += int(best_switch != NONE)
    for switch in range(0 if is_blind else radix):
        reach = min(ceiling, spare(view, limit, up + switch), spare(view, limit, down + switch))
        if reach <= widest:
            continue
        if hops == 4:
            widest, best_switch = reach, switch
            continue
        width = widest
        for core in range(switch * radix, (switch + 1) * radix):
            width = max(width, width_over(view, limit, core_up, core_down, core))
        best_switch, widest = switch if width > widest else best_switch, min(width, reach)
        if widest == ceiling:
            break
    if hops == 6 and widest >= need and not is_blind:
        for core in range((best_switch + 1) * radix - 1, best_switch * radix - 1, -1):
            is_wide = width_over(view, limit, core_up, core_down, core) >= widest
            best_core = core if is_wide else best_core
    set_hop(world, link, 1, hops, up + best_switch, down + best_switch)
    if hops == 6:
        set_hop(world, link, 2, hops, core_up + best_core, core_down + best_core)
    return hops if widest >= need else NONE


@compiled
def joins_racks(
    world: World, view: FreeResources, limit: FreeResources, one: int, other: int, need: int
) -> bool:
    """Whether a path between two racks' switches has this much free."""
    servers, radix = world.cluster.servers, world.cluster.radix
    up = 2 * servers + one // radix * radix * radix
    down = 2 * servers + other // radix * radix * radix
    for switch in range(radix):
        width = spare(view, limit, servers + one * radix + switch)
        if min(width, spare(view, limit, servers + other * radix + switch)) >= need:
            for core in range(switch * radix, (switch + 1) * radix):
                width = min(spare(view, limit, up + core), spare(view, limit, down + core))
                if up == down or width >= need:
                    return True
    return False


@hook(Part.FAT_TREE)
def find_reachable(
    world: World,
    view: FreeResources,
    limit: FreeResources,
    source: int,
    need: int,
    threads: ThreadGroup,
) -> None:
    """Mark in `retry.reachable` the servers to which a path from the source has this much free."""
    reachable = world.scratch.retry.reachable
    radix, leaves = world.cluster.radix, spare(view, limit, source) >= need
    for rack in share(world.cluster.servers // radix, threads):
        is_near = rack == source // radix
        joins = leaves and (is_near or joins_racks(world, view, limit, source // radix, rack, need))
        for server in range(rack * radix, (rack + 1) * radix):
            reachable[server] = joins & (spare(view, limit, server) >= need)
        if is_near:
            reachable[source] = 1
