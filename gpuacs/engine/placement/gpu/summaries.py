"""Keeping a summary of each server, and knowing which servers have changed since any time."""

from gpuacs.engine.codes import NONE, WHOLE_GPU, Placement
from gpuacs.engine.devices import place_of
from gpuacs.engine.language import compiled, same
from gpuacs.engine.placement.gpu import fgd, lookahead
from gpuacs.engine.state.gpu_scores import ScoreCache
from gpuacs.engine.state.resources import JOURNAL, FreeResources
from gpuacs.engine.world import World

MOST_OF_A_CLASS = 2**30  # what is free in a class's row of `Extras`, where it has no pod


@compiled
def make_newest(cache: ScoreCache, head: int, server: int) -> None:
    cache.older[cache.newer[server]] = cache.older[server]
    cache.newer[cache.older[server]] = cache.newer[server]
    cache.older[server], cache.newer[server] = cache.older[head], head
    cache.newer[cache.older[head]] = server
    cache.older[head] = server
    cache.clock += 1
    cache.changed_at[server] = cache.clock


@compiled
def classes_on(world: World, view: FreeResources, limit: FreeResources, server: int) -> int:
    """Return a bit for each class of pod on a server."""
    count, present = world.gpu_scores.rules.classes, 0
    for each in range(count):
        at = (world.extras.count - count + each) * world.cluster.servers + server
        present |= int(min(view.extra[at], limit.extra[at]) < MOST_OF_A_CLASS) << each
    return present


@compiled
def summarise(world: World, view: FreeResources, limit: FreeResources, server: int) -> None:
    """Bring a server's summary up to date. If that changes it, its scores become stale."""
    servers, devices = world.gpu_scores.servers, world.devices.count
    cpu, ram = min(view.cpu[server], limit.cpu[server]), min(view.ram[server], limit.ram[server])
    counted = max(0, int(min(view.seen.gpu[server], limit.seen.gpu[server])))
    classes, whole, parts = classes_on(world, view, limit, server), 0, 0
    is_same = cpu == servers.cpu[server] and ram == servers.ram[server]
    for device in range(devices):
        place = place_of(world, server, device)
        free = max(0, min(view.extra[place], limit.extra[place]))
        is_same &= free == servers.device[server * devices + device]
        servers.device[server * devices + device] = free
        whole, parts = whole + int(free == WHOLE_GPU), parts + free % WHOLE_GPU
    whole = whole if devices > 0 else counted
    if is_same and whole == servers.untouched[server] and classes == servers.classes[server]:
        return
    servers.total_untouched += whole - int(servers.untouched[server])
    servers.cpu[server], servers.ram[server], servers.untouched[server] = cpu, ram, whole
    servers.gpu[server], servers.classes[server] = whole * WHOLE_GPU + parts, classes
    if world.policy.placement == Placement.FGD:
        fgd.summarise(world, server)
    elif world.policy.placement == Placement.GPU_LOOKAHEAD:
        lookahead.summarise(world, server)
    make_newest(world.gpu_scores.cache, world.cluster.servers, server)


@compiled
def refresh(world: World, view: FreeResources, limit: FreeResources) -> None:
    """Make the summaries those of a view and its limit. The live view's journal saves a scan."""
    servers, live = world.gpu_scores.servers, world.live
    is_live = same(view, live) and same(limit, live)
    is_all = not is_live or servers.changes == NONE or live.changes - servers.changes > JOURNAL
    for at in range(world.cluster.servers if is_all else live.changes - servers.changes):
        server = at if is_all else int(live.journal[(servers.changes + at) & (JOURNAL - 1)])
        summarise(world, view, limit, server)
    servers.changes = live.changes if is_live else NONE


@compiled
def list_stale(world: World, row: int) -> int:
    """List the servers that have changed since a row was scored, and return how many they are."""
    cache, count = world.gpu_scores.cache, 0
    server, since = int(cache.older[world.cluster.servers]), cache.scored_at[row]
    while cache.changed_at[server] > since:
        cache.stale[count] = server
        server, count = int(cache.older[server]), count + 1
    cache.scored_at[row] = cache.clock if row > 0 else 0
    return count
