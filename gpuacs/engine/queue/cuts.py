"""The room for requests that must be cut among servers: what is free where a cut can be carried.

A fat-tree's path goes up and down through aggregation switches of the same number. Servers whose
own cables are idle often cannot reach each other, as their racks' free uplinks differ in number.
"""

from gpuacs.engine.booking import spare, spare_at
from gpuacs.engine.codes import NONE
from gpuacs.engine.language import compiled
from gpuacs.engine.queue.sizes import (
    CLASSES,
    MOST,
    NEXT_MOST,
    class_of,
    scarce_on,
    shifted,
    surveyed_servers,
)
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.world import World

WIDEST = 12  # servers, whose paths to each other are looked at


@compiled
def uplink(world: World, limit: FreeResources, server: int, switch: int) -> int:
    """Return the most that a server can send through its rack's uplink to a switch."""
    cable = world.cluster.servers + server - server % world.cluster.radix + switch
    return max(0, min(spare(world.live, limit, cable), spare_at(world.live, limit, server)))


@compiled
def reach(world: World, limit: FreeResources, server: int, cut: int, listed: int) -> int:
    """Return a bound on a server's traffic with the other listed servers that may carry the cut."""
    index, radix, traffic = world.queue_index, world.cluster.radix, 0
    for switch in range(radix):
        near = far = 0
        for other in range(listed):
            partner = int(index.widest[other])
            if index.widest_cut[other] >= cut and partner // radix != server // radix:
                far += uplink(world, limit, partner, switch)
            elif index.widest_cut[other] >= cut and partner != server and switch == 0:
                near += spare_at(world.live, limit, partner)
        traffic += near + min(far, uplink(world, limit, server, switch))
    return traffic


@compiled
def enter(world: World, limit: FreeResources, room: int, server: int, cut: int) -> None:
    """Count a server among the two roomiest of each class, up to this one."""
    free, most, next_most = world.queue_index.free, room + MOST, room + NEXT_MOST
    amount = shifted(world, world.index_settings.scarce, scarce_on(world, limit, server))
    while cut >= 0 and amount > free[next_most + cut]:
        free[next_most + cut] = min(free[most + cut], amount)
        free[most + cut] = max(free[most + cut], amount)
        cut -= 1


@compiled
def survey_cuts(world: World, limit: FreeResources, room: int) -> None:
    """Find the two roomiest servers for each class of cut.

    Cuts above the class `common` can be carried only among the servers that are listed as widest.
    """
    index, settings, surveyed = (
        world.queue_index,
        world.index_settings,
        surveyed_servers(world, limit),
    )
    is_known = world.cluster.radix > 0 and world.live.credit == 0
    listed, common = 0, 0 if is_known and surveyed == world.cluster.servers else CLASSES
    for cell in range(room + MOST, room + NEXT_MOST + CLASSES):
        index.free[cell] = NONE
    for server in range(surveyed):
        if scarce_on(world, limit, server) >= settings.least_pod:
            cut = class_of(settings.cut_bounds, CLASSES, spare_at(world.live, limit, server))
            at = listed
            while cut > common and at > 0 and index.widest_cut[at - 1] < cut:
                index.widest[at], index.widest_cut[at] = (
                    index.widest[at - 1],
                    index.widest_cut[at - 1],
                )
                at -= 1
            index.widest[at], index.widest_cut[at] = server, cut
            if cut > common and listed < WIDEST:
                listed += 1
            else:
                common = max(common, int(index.widest_cut[listed]))
                enter(world, limit, room, int(index.widest[listed]), int(index.widest_cut[listed]))
    for at in range(listed):
        server, cut = int(index.widest[at]), int(index.widest_cut[at])
        while (
            cut > common
            and reach(world, limit, server, cut, listed) <= settings.cut_bounds[cut - 1]
        ):
            cut -= 1
        enter(world, limit, room, server, cut)
