"""Routing on whichever kind of network the data centre has."""

from gpuacs.engine.booking import claim_path
from gpuacs.engine.codes import NONE
from gpuacs.engine.features import WITH_GRAPHS
from gpuacs.engine.language import Int8s, compiled
from gpuacs.engine.ledger import Ledger
from gpuacs.engine.routing import fat_tree, graph
from gpuacs.engine.world import World


@compiled
def book_link(world: World, ledger: Ledger, limit: Ledger, link: int) -> bool:
    """Book a link's minimum between its pods' servers, and return whether it has a path."""
    demand, embedding, hops = world.demand, world.embedding, 0
    source = int(embedding.server[demand.link_source[link]])
    target = int(embedding.server[demand.link_target[link]])
    if source != target and demand.link_max[link] > 0:
        if WITH_GRAPHS and world.site.radix == 0:
            hops = graph.route(world, ledger, limit, link, source, target)
        else:
            hops = fat_tree.route(world, ledger, limit, link, source, target)
    if hops == NONE:
        return False
    embedding.hops[link] = hops
    embedding.bandwidth[link] = demand.link_min[link]
    claim_path(world, ledger, limit, link, demand.link_min[link])
    return True


@compiled
def find_reachable(
    world: World, ledger: Ledger, limit: Ledger, source: int, need: int, reachable: Int8s
) -> None:
    """Say for each server whether a path from the source has this much free."""
    if WITH_GRAPHS and world.site.radix == 0:
        graph.find_reachable(world, (ledger, limit), source, need, reachable)
    else:
        fat_tree.find_reachable(world, ledger, limit, source, need, reachable)
    reachable[source] = 1
