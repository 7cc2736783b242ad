"""The placement `slurm`, which chooses the nodes of all of a job's identical pods together.

The lowest weights go first. Without switches it takes the run of consecutive nodes that fits most
tightly. With them it keeps to as few leaves as it can, below the lowest switch that has room.
"""

from gpuacs.engine.bitmaps import WORD_BITS, WORD_MASK, bit_of, count_common, put
from gpuacs.engine.booking import fits
from gpuacs.engine.codes import NONE, TOP, ThreadGroup
from gpuacs.engine.language import bit_count, compiled, lowest_bit
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.filter import filter_servers, has_room, is_feasible
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.threads import is_leader, meet
from gpuacs.engine.world import World


@compiled
def list_runs(world: World, row: int) -> tuple[int, int]:
    """List the runs of consecutive usable nodes of one weight. Return how many, and the longest."""
    choice, layout = world.node_choice, world.node_choice.layout
    runs, longest, carry = 0, 0, 0
    for word in range(layout.words + 1):
        bits = choice.usable[word] & layout.of_weight[row + word] if word < layout.words else 0
        edges = bits ^ ((bits << 1) | carry)
        while edges != 0:
            node = (word << WORD_BITS) + lowest_bit(edges)
            edges ^= bit_of(node)
            if bits & bit_of(node):
                choice.run_first[runs] = node
            else:
                choice.run_length[runs] = length = node - int(choice.run_first[runs])
                runs, longest = runs + 1, max(longest, length)
        carry = (bits >> WORD_MASK) & 1
    return runs, longest


@compiled
def take_run(world: World, run: int, at: int, end: int) -> int:
    """Choose a run's nodes from its low end, for the pods from `at`. Return the next pod."""
    choice = world.node_choice
    count, choice.run_length[run] = min(int(choice.run_length[run]), end - at), 0
    for place in range(count):
        choice.chosen[at + place] = choice.run_first[run] + place
    return at + count


@compiled
def take_longest(world: World, runs: int, longest: int, at: int, end: int) -> int:
    """Take the longest runs for as long as none holds all that is left. Return the next pod."""
    choice, counts = world.node_choice, world.node_choice.runs_of_length
    for length in range(longest + 1):
        counts[length] = 0
    for run in range(runs):
        counts[choice.run_length[run]] += 1
    length, left, of_last = longest + 1, end - at, 0
    while length > 1 and of_last == (counts[length] if length <= longest else 0):
        length -= 1
        of_last = min(int(counts[length]), (left - 1) // length)
        left -= of_last * length
    for run in range(runs):
        own = choice.run_length[run]
        if own > length or (own == length and of_last > 0):
            of_last -= int(own == length)
            at = take_run(world, run, at, end)
    return at


@compiled
def take_consecutive(world: World, at: int, end: int) -> bool:
    choice, layout = world.node_choice, world.node_choice.layout
    for weight in range(layout.weights):
        runs, longest = list_runs(world, weight * layout.words)
        if longest < end - at:
            at = take_longest(world, runs, longest, at, end)
        best, least = NONE, TOP
        for run in range(runs):
            if end - at <= choice.run_length[run] < least:
                best, least = run, int(choice.run_length[run])
        if best != NONE:
            take_run(world, best, at, end)
            return True
    return False


@compiled
def lowest_switch(world: World, count: int) -> int:
    """Return the lowest switch that has so many of the lightest nodes, and the fewest; or NONE."""
    choice, layout, best = world.node_choice, world.node_choice.layout, NONE
    for switch in range(layout.switches):
        if best != NONE and layout.level[switch] > layout.level[best]:
            break
        first, end = layout.first_word[switch], layout.end_word[switch]
        below = count_common(choice.lightest, layout.below, switch * layout.words, first, end)
        choice.usable_below[switch] = below
        if below >= count and (best == NONE or below < choice.usable_below[best]):
            best = switch
    return best


@compiled
def best_leaf(world: World, top: int, count: int) -> int:
    """Return the nearest leaf; of those, the tightest that has so many nodes, or the largest."""
    choice, layout = world.node_choice, world.node_choice.layout
    best, least = NONE, 0
    for leaf in range(layout.leaves):
        below = int(choice.usable_below[leaf])
        if below > 0 and layout.has_leaf[top * layout.leaves + leaf]:
            key = (int(choice.remoteness[leaf]) << 32) + (below if below >= count else TOP - below)
            if best == NONE or key < least:
                best, least = leaf, key
    return best


@compiled
def take_leaf(world: World, leaf: int, at: int, end: int) -> int:
    """Choose a leaf's nodes in order, for the pods from `at`. Return the next pod."""
    choice, layout = world.node_choice, world.node_choice.layout
    for word in range(layout.first_word[leaf], layout.end_word[leaf]):
        bits = choice.lightest[word] & layout.below[leaf * layout.words + word]
        while bits != 0 and at < end:
            choice.chosen[at] = node = (word << WORD_BITS) + lowest_bit(bits)
            put(choice.lightest, node, False)  # it may be on another leaf too
            bits, at = bits ^ bit_of(node), at + 1
    choice.usable_below[leaf] = 0
    for other in range(layout.leaves):
        choice.remoteness[other] += layout.distance[leaf * layout.leaves + other]
    return at


@compiled
def take_leaves(world: World, at: int, end: int) -> bool:
    choice, layout, top, weight = world.node_choice, world.node_choice.layout, NONE, 0
    for word in range(layout.words):
        choice.lightest[word] = 0
    while top == NONE and weight < layout.weights:
        for word in range(layout.words):
            of_weight = layout.of_weight[weight * layout.words + word]
            choice.lightest[word] |= choice.usable[word] & of_weight
        top, weight = lowest_switch(world, end - at), weight + 1
    for leaf in range(layout.leaves):
        choice.remoteness[leaf] = 0
    while top != NONE and at < end:
        at = take_leaf(world, best_leaf(world, top, end - at), at, end)
    return at == end


@hook(Part.NODES)
def pick(world: World, at: int, end: int) -> bool:
    """Choose usable nodes for the request's pods from `at` to `end`, if there are enough."""
    if world.node_choice.layout.switches > 0:
        return take_leaves(world, at, end)
    return take_consecutive(world, at, end)


@compiled
def find_usable(world: World, view: FreeResources, limit: FreeResources, pod: int) -> int:
    """Make the feasible servers the usable ones, and count them."""
    choice, count = world.node_choice, 0
    for word in range(choice.layout.words):
        bits, first = 0, word << WORD_BITS
        for server in range(first, min(first + WORD_MASK + 1, world.cluster.servers)):
            bits |= bit_of(server) * int(is_feasible(world, view, limit, server, pod))
        choice.usable[word], count = bits, count + bit_count(bits)
    return count


@compiled
def choose_component(
    world: World, view: FreeResources, limit: FreeResources, request: int, pod: int
) -> None:
    """Choose the nodes of the component that begins with this pod. A retry goes pod by pod."""
    choice, components = world.node_choice, world.node_choice.components
    first, end = int(world.requests.first_pod[request]), pod + 1
    if not world.scratch.retry.active:
        choice.component = int(components.first[request]) if pod == first else choice.component + 1
        end = int(components.first_pod[choice.component + 1])
    has_enough = find_usable(world, view, limit, pod) >= end - pod
    choice.found = int(has_enough and pick(world, pod - first, end - first))


@hook(Part.NODES)
def choose(
    world: World,
    view: FreeResources,
    limit: FreeResources,
    request: int,
    pod: int,
    threads: ThreadGroup,
) -> int:
    """Return the node that was chosen for the pod, with the first pod of its component."""
    choice, first = world.node_choice, int(world.requests.first_pod[request])
    is_retry, server = world.scratch.retry.active != 0, NONE
    if choice.is_chosen and not is_retry:
        server = int(choice.chosen[pod - first])
        if not (fits(world, view, limit, server, pod) and has_room(world, server, pod)):
            server = NONE
    else:
        if is_retry or pod == first or pod == choice.components.first_pod[choice.component + 1]:
            filter_servers(world, view, limit, request, pod, threads)
            if is_leader():
                choose_component(world, view, limit, request, pod)
            meet(threads)
        server = int(choice.chosen[pod - first]) if choice.found else NONE
    meet(threads)
    return server
