"""Slurm's choice among the nodes that have room for a job."""

from itertools import groupby


def consecutive(site, usable, count):
    """Take runs of neighbours: the lightest, then the tightest fit, or else the largest."""

    def room(run):
        return sum(usable[node] for node in run)

    def kind(node):
        return site.nodes[node].weight if node in usable else None

    runs = groupby(range(len(site.nodes)), kind)
    runs, chosen = [list(run) for weight, run in runs if weight is not None], []
    while left := count - len(chosen):
        lightest = min(kind(run[0]) for run in runs)
        light = [run for run in runs if kind(run[0]) == lightest]
        fitting = [run for run in light if len(run) >= left]
        runs.remove(best := min(fitting, key=room) if fitting else max(light, key=room))
        chosen += [min(best, key=usable.get)] if left == 1 else best[:left]
    return frozenset(chosen)


def ancestors(site, leaf):
    """A leaf and the switches above it, lowest first."""
    above = [each for each in site.switches if each.level and leaf.nodes <= each.nodes]
    return [leaf, *sorted(above, key=lambda switch: switch.level)]


def distance(site, one, other):
    return 2 * min(each.level for each in ancestors(site, one) if each in ancestors(site, other))


def compare(site, one, other, free, left):
    """Positive if the first leaf is the better. If neither fits, their parents decide."""
    pairs = zip(ancestors(site, one), ancestors(site, other), strict=False)
    for mine, theirs in (pair for pair in pairs if pair[0] is not pair[1]):
        a, b = free[mine], free[theirs]
        if a >= left or b >= left:
            return b - a if min(a, b) >= left else a - b
    return a - b


def in_tree(site, usable, count):
    """Take leaves under a switch that holds the job, each near to those already taken."""
    top = None
    for switch in site.switches:
        if len(below := switch.nodes & usable) >= count:
            weight = min(site.nodes[node].weight for node in below)
            if not top or (switch.level >= top[0].level and weight <= top[1]):
                top = switch, weight
    if not top:
        return None
    usable = usable & top[0].nodes
    heaviest = sorted(site.nodes[node].weight for node in usable)[count - 1]
    usable = {node for node in usable if site.nodes[node].weight <= heaviest}
    chosen = [node for node in usable if site.nodes[node].weight < heaviest]
    leaves = [switch for switch in site.switches if switch.level == 0]
    taken = [leaf for leaf in leaves if leaf.nodes & set(chosen)]
    chosen += [n for leaf in taken for n in sorted(leaf.nodes & usable) if n not in chosen]
    free = {switch: len(switch.nodes & usable) for switch in site.switches}
    while (left := count - len(chosen)) > 0:
        best, *others = [leaf for leaf in leaves if free[leaf] and leaf not in taken]
        far = {leaf: sum(distance(site, leaf, each) for each in taken) for leaf in [best, *others]}
        for leaf in others:
            merit = compare(site, leaf, best, free, left)
            if (far[leaf] < far[best] and merit >= 0) or (far[leaf] == far[best] and merit > 0):
                best = leaf
        taken.append(best)
        chosen += sorted(best.nodes & usable)
    return frozenset(chosen[:count])


def choose(site, usable, count):
    """Return `count` of the usable nodes, or None. `usable` maps each to its room."""
    if len(usable) < count:
        return None
    return in_tree(site, set(usable), count) if site.switches else consecutive(site, usable, count)
