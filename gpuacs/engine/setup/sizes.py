"""Sorting requests by their size, in exact integers, so that equal sizes really tie.

A size is a sum of demand / capacity. Over the capacities' common denominator it is a sum of
demand × weight, which with the walltime as a further factor takes up to four 64-bit words.
"""

from gpuacs.engine.codes import Resource, ThreadGroup
from gpuacs.engine.language import compiled, multiply_add
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.reductions import sort_keys
from gpuacs.engine.state.inputs import DemandRange
from gpuacs.engine.threads import share
from gpuacs.engine.world import World

SIZE_WORDS = 4  # the lowest comes first, as it does in a weight


@compiled
def demand_of(world: World, asked: DemandRange, request: int) -> int:
    """Return a request's minimum, its maximum or their difference, as the order asks."""
    setup, first_pod, most = world.setup, world.requests.first_pod, 0
    for pod in range(first_pod[request], first_pod[request + 1]):
        most += int(asked.pod_max[pod])
    return setup.size_maximums * most + setup.size_minimums * int(asked.request_min[request])


@compiled
def add_weighted(world: World, request: int, resource: int, demand: int) -> None:
    """Add a demand times its resource's weight to a request's size."""
    sizes, carry = world.scratch.reductions.sizes, 0
    for word in range(SIZE_WORDS):
        at, weight = request * SIZE_WORDS + word, world.setup.weights[resource * SIZE_WORDS + word]
        high, low = multiply_add(0, weight, 0, demand, 0, carry)
        carry, sizes[at] = multiply_add(0, sizes[at], 0, 1, high, low)


@hook(Part.SIZES)
def sort_by_size(world: World) -> None:
    """Sort the requests in `scratch.reductions` by size, a word at a time."""
    setup, requests, space = world.setup, world.requests, world.scratch.reductions
    for request in share(requests.count, ThreadGroup.ALL):
        gpus = (setup.size_maximums + setup.size_minimums) * int(requests.request_gpu[request])
        add_weighted(world, request, Resource.CPU, demand_of(world, requests.cpu, request))
        add_weighted(world, request, Resource.RAM, demand_of(world, requests.ram, request))
        add_weighted(world, request, Resource.GPU, gpus)
        factor, carry = int(requests.walltime[request]) if setup.size_is_timed else 1, 0
        for at in range(request * SIZE_WORDS, (request + 1) * SIZE_WORDS):
            carry, space.sizes[at] = multiply_add(0, space.sizes[at], 0, factor, 0, carry)
    for word in range(SIZE_WORDS):
        for place in share(requests.count, ThreadGroup.ALL):
            space.keys[place] = space.sizes[int(space.items[place]) * SIZE_WORDS + word]
        sort_keys(world, requests.count)
