"""The adjacency lists of the request being placed: each pod's links to its other pods."""

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import compiled
from gpuacs.engine.state.scratch import PodAdjacency
from gpuacs.engine.world import World


@compiled
def add(adjacency: PodAdjacency, edge: int, pod: int, peer: int, link: int) -> None:
    adjacency.peer[edge], adjacency.link[edge] = peer, link
    adjacency.after[edge], adjacency.first[pod] = adjacency.first[pod], edge


@compiled
def fill_adjacency(world: World, request: int) -> None:
    requests, adjacency = world.requests, world.scratch.adjacency
    first = int(world.requests.first_pod[request])
    for pod in range(requests.first_pod[request + 1] - first):
        adjacency.first[pod] = NONE
    count = 0
    for link in range(requests.first_link[request], requests.first_link[request + 1]):
        source, target = requests.link_source[link] - first, requests.link_target[link] - first
        if source != target:
            add(adjacency, count, source, target, link)
            add(adjacency, count + 1, target, source, link)
            count += 2
