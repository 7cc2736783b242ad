"""The links of each pod of the request in hand, to its other pods."""

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import compiled
from gpuacs.engine.scratch import Ties
from gpuacs.engine.world import World


@compiled
def add(ties: Ties, tie: int, pod: int, peer: int, link: int) -> None:
    ties.peer[tie], ties.link[tie] = peer, link
    ties.after[tie], ties.first[pod] = ties.first[pod], tie


@compiled
def list_ties(world: World, request: int) -> None:
    demand, ties, first = world.demand, world.scratch.ties, int(world.demand.first_pod[request])
    for pod in range(demand.first_pod[request + 1] - first):
        ties.first[pod] = NONE
    count = 0
    for link in range(demand.first_link[request], demand.first_link[request + 1]):
        source, target = demand.link_source[link] - first, demand.link_target[link] - first
        if source != target:
            add(ties, count, source, target, link)
            add(ties, count + 1, target, source, link)
            count += 2
