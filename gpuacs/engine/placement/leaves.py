"""Slurm's choice of nodes under topology/tree.

It works below the highest switch that holds the job. It takes all the nodes that are lighter than
the heaviest that it needs, then the rest of their leaves, and then further leaves that are near.
"""

from gpuacs.engine.bitmaps import WORD_BITS, bit_of, count_common, put
from gpuacs.engine.codes import NONE
from gpuacs.engine.language import Int64s, bit_count, compiled, lowest_bit
from gpuacs.engine.world import World


@compiled
def count_below(world: World, nodes: Int64s, switch: int) -> int:
    layout = world.node_choice.layout
    first, end = layout.first_word[switch], layout.end_word[switch]
    return count_common(nodes, layout.below, switch * layout.words, first, end)


@compiled
def usable_of_weight(world: World, switch: int, weight: int, word: int) -> int:
    choice, layout = world.node_choice, world.node_choice.layout
    below = choice.usable[word] & layout.below[switch * layout.words + word]
    return int(below & layout.of_weight[weight * layout.words + word])


@compiled
def top_switch(world: World, count: int) -> int:
    """Return the last switch that has so many usable nodes and the lightest of them, or NONE."""
    choice, layout = world.node_choice, world.node_choice.layout
    top, least = NONE, layout.weights
    for switch in range(layout.switches - 1, -1, -1):
        if least == 0:
            break
        for weight in range(least if count_below(world, choice.usable, switch) >= count else 0):
            for word in range(layout.first_word[switch], layout.end_word[switch]):
                if weight < least and usable_of_weight(world, switch, weight, word) != 0:
                    top, least = switch, weight
    return top


@compiled
def take_word(world: World, word: int, bits: int, at: int, end: int) -> int:
    """Choose some nodes of one word in order, for the pods from `at`. Return the next pod."""
    choice = world.node_choice
    while bits != 0 and at < end:
        choice.chosen[at] = node = (word << WORD_BITS) + lowest_bit(bits)
        put(choice.lightest, node, False)  # it may be on another leaf too
        bits, at = bits ^ bit_of(node), at + 1
    return at


@compiled
def take_leaf(world: World, leaf: int, at: int, end: int) -> int:
    choice, layout = world.node_choice, world.node_choice.layout
    for word in range(layout.first_word[leaf], layout.end_word[leaf]):
        bits = choice.lightest[word] & layout.below[leaf * layout.words + word]
        at = take_word(world, word, bits, at, end)
    choice.usable_below[leaf] = 0
    for other in range(layout.leaves):
        choice.remoteness[other] += layout.distance[leaf * layout.leaves + other]
    return at


@compiled
def compare(world: World, one: int, other: int, count: int) -> int:
    """Return more than 0 if one leaf is the better: it fits more tightly, or else is larger.

    If neither has so many nodes, the switches above them are compared in their place.
    """
    below, parent = world.node_choice.usable_below, world.node_choice.layout.parent
    while max(below[one], below[other]) < count and parent[one] != parent[other]:
        if parent[one] == one and parent[other] == other:
            break
        one, other = int(parent[one]), int(parent[other])
    more = int(below[one] - below[other])
    return -more if min(below[one], below[other]) >= count else more


@compiled
def best_leaf(world: World, count: int) -> int:
    """Go along the leaves, and change to one that is nearer and no worse, or as near and better."""
    choice, best = world.node_choice, NONE
    for leaf in range(choice.layout.leaves):
        if choice.usable_below[leaf] == 0:
            continue
        if best == NONE or (
            choice.remoteness[leaf] <= choice.remoteness[best]
            and compare(world, leaf, best, count)
            >= int(choice.remoteness[leaf] == choice.remoteness[best])
        ):
            best = leaf
    return best


@compiled
def add_weights(world: World, top: int, count: int) -> int:
    """Gather a switch's lightest usable nodes until there are so many. Return the last weight."""
    choice, weight = world.node_choice, -1
    for word in range(choice.layout.words):
        choice.lightest[word] = 0
    while count > 0:
        weight += 1
        for word in range(choice.layout.words):
            bits = usable_of_weight(world, top, weight, word)
            choice.lightest[word], count = choice.lightest[word] | bits, count - bit_count(bits)
    return weight


@compiled
def take_leaves(world: World, at: int, end: int) -> bool:
    choice, layout, top = world.node_choice, world.node_choice.layout, top_switch(world, end - at)
    if top == NONE:
        return False
    heaviest = add_weights(world, top, end - at)
    for switch in range(layout.switches):
        choice.usable_below[switch] = count_below(world, choice.lightest, switch)
    for leaf in range(layout.leaves):
        choice.remoteness[leaf] = 0
    if heaviest > 0:
        for word in range(layout.words):
            lighter = choice.lightest[word] & ~layout.of_weight[heaviest * layout.words + word]
            at = take_word(world, word, lighter, at, end)
        for leaf in range(layout.leaves):
            if count_below(world, choice.lightest, leaf) < choice.usable_below[leaf]:
                at = take_leaf(world, leaf, at, end)
    while at < end:
        leaf = best_leaf(world, end - at)
        if leaf == NONE:
            return False
        at = take_leaf(world, leaf, at, end)
    return True
