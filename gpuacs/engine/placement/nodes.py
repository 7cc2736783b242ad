"""The placement `slurm`, which chooses the nodes of all of a job's identical pods together.

The lowest weights go first. Without switches it takes the run of consecutive nodes whose free CPUs
fit most tightly. With them it keeps to few leaves.
"""

from gpuacs.engine.bitmaps import WORD_BITS, WORD_MASK, bit_of, contains
from gpuacs.engine.booking import fits
from gpuacs.engine.codes import NEVER, NONE, TOP, ThreadGroup
from gpuacs.engine.language import bit_count, compiled, lowest_bit
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.filter import filter_servers, has_room, is_feasible
from gpuacs.engine.placement.leaves import take_leaves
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
def measure_runs(world: World, runs: int) -> bool:
    """Add up the free CPU of each run. Return whether all their nodes have the same."""
    choice, before = world.node_choice, world.node_choice.layout.cpu_before
    is_even, each = True, NONE
    for run in range(runs):
        first, length = int(choice.run_first[run]), int(choice.run_length[run])
        room = before[first + length] - before[first]
        for word in range(first >> WORD_BITS, ((first + length - 1) >> WORD_BITS) + 1):
            bits = choice.in_use[word]
            while bits != 0:
                node = (word << WORD_BITS) + lowest_bit(bits)
                bits ^= bit_of(node)
                if first <= node < first + length:
                    room -= before[node + 1] - before[node] - choice.free_cpu[node]
                    is_even = False
        each = before[first + 1] - before[first] if each == NONE else each
        is_even &= room == length * each and choice.layout.alike_until[first] >= first + length
        choice.run_cpu[run] = room
    return is_even


@compiled
def fullest_node(world: World, run: int) -> int:
    """Return the first node of a run that has the least free CPU."""
    choice, before = world.node_choice, world.node_choice.layout.cpu_before
    best, least = NONE, NEVER
    for node in range(choice.run_first[run], choice.run_first[run] + choice.run_length[run]):
        is_used = contains(choice.in_use, 0, node)
        free = choice.free_cpu[node] if is_used else before[node + 1] - before[node]
        if free < least:
            best, least = node, free
    return best


@compiled
def take_by_cpu(world: World, runs: int, at: int, end: int) -> int:
    """Take the run with the least CPU that has enough nodes, or else that with the most, and so on.

    Returns the next pod. If only one node is wanted, it is the fullest of its run.
    """
    choice = world.node_choice
    while at < end:
        best, least = NONE, NEVER
        for run in range(runs):
            room, length = choice.run_cpu[run], choice.run_length[run]
            key = room if length >= end - at else NEVER - 1 - room
            if length > 0 and key < least:
                best, least = run, key
        if best == NONE:
            break
        if end - at == 1:
            choice.run_first[best] = fullest_node(world, best)
        at = take_run(world, best, at, end)
    return at


@compiled
def take_by_length(world: World, runs: int, longest: int, at: int, end: int) -> int:
    """Do the same where all nodes count alike, which is quicker."""
    lengths, best, least = world.node_choice.run_length, NONE, TOP
    if longest < end - at:
        at = take_longest(world, runs, longest, at, end)
    for run in range(runs):
        if end - at <= lengths[run] < least:
            best, least = run, int(lengths[run])
    return at if best == NONE else take_run(world, best, at, end)


@compiled
def take_consecutive(world: World, at: int, end: int) -> bool:
    """Slurm trims each node's CPUs to the needs of a job that has GPUs, so they count alike."""
    choice, weight = world.node_choice, 0
    while at < end and weight < choice.layout.weights:
        runs, longest = list_runs(world, weight * choice.layout.words)
        if choice.has_gpus or measure_runs(world, runs):
            at = take_by_length(world, runs, longest, at, end)
        else:
            at = take_by_cpu(world, runs, at, end)
        weight += 1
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
    choice, before, count = world.node_choice, world.node_choice.layout.cpu_before, 0
    choice.has_gpus = int(world.requests.pod_gpu[pod] > 0)
    for word in range(choice.layout.words):
        bits, in_use, first = 0, 0, word << WORD_BITS
        for server in range(first, min(first + WORD_MASK + 1, world.cluster.servers)):
            bits |= bit_of(server) * int(is_feasible(world, view, limit, server, pod))
            choice.free_cpu[server] = free = view.cpu[server]
            in_use |= bit_of(server) * int(free < before[server + 1] - before[server])
        choice.in_use[word] = in_use & bits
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
