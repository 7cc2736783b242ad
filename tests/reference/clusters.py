"""Virtual clusters on a tree, by sets of feasible counts and by brute force."""

from dataclasses import dataclass, field
from itertools import product


@dataclass(eq=False)
class Node:
    number: int
    capacity: int | None  # of its link upwards; the root has none
    slots: int = 0
    children: list = field(default_factory=list)

    @property
    def servers(self):
        return [s for child in self.children for s in child.servers] if self.children else [self]


class Tree:
    """A cluster is a dict from servers to numbers of VMs. `held` lists (cluster, bandwidth)."""

    def __init__(self, fanout, speeds, slots):
        above = [*speeds, None]
        self.levels = [[Node(number, above[0], each) for number, each in enumerate(slots)]]
        for children, capacity in zip(fanout, above[1:], strict=True):
            lower = self.levels[-1]
            self.levels.append(
                [
                    Node(lower[-1].number + 1 + at // children, capacity, 0, lower[at:][:children])
                    for at in range(0, len(lower), children)
                ]
            )
        self.nodes = [node for level in self.levels for node in level]
        self.links, self.servers = self.nodes[:-1], self.levels[0]

    def overloaded(self, held):
        return any(free_slots(server, held) < 0 for server in self.servers) or any(
            free_bandwidth(link, held) < 0 for link in self.links
        )


def below(node, cluster):
    return sum(cluster.get(server, 0) for server in node.servers)


def crossing(node, cluster):
    return min(below(node, cluster), sum(cluster.values()) - below(node, cluster))


def free_slots(server, held):
    return server.slots - sum(cluster.get(server, 0) for cluster, _ in held)


def free_bandwidth(link, held):
    return link.capacity - sum(crossing(link, cluster) * bandwidth for cluster, bandwidth in held)


def sums(sets):
    totals = {0}
    for counts in sets:
        totals = {total + count for total in totals for count in counts}
    return totals


def place(tree, held, vms, bandwidth):
    """The cluster in the lowest, and then first, subtree that can hold it; or None."""
    allowed = {}

    def spread(node, count):
        if not node.children or not count:
            return {node: count} if count else {}
        halves = {c: {n for n in allowed[c] if 2 * n <= vms} for c in node.children}
        given = {}
        for child in node.children:
            most, siblings = max(allowed[child]), [halves[c] for c in halves if c is not child]
            if 2 * most > vms and count - most in sums(siblings):
                given[child] = most
                break
        for child in node.children:
            if child not in given:
                given[child] = min(max(halves[child]), count - sum(given.values()))
        return {s: n for c in node.children for s, n in spread(c, given[c]).items()}

    for node in tree.nodes:
        inside = range(free_slots(node, held) + 1)
        if node.children:
            inside = sums(allowed[child] for child in node.children)
        if vms in inside:
            return spread(node, vms)
        if node.capacity is not None:
            free = free_bandwidth(node, held)
            allowed[node] = {n for n in inside if n <= vms and min(n, vms - n) * bandwidth <= free}
    return None


def every_cluster(tree, held, vms, bandwidth):
    """Each way to put the VMs on servers that overloads nothing."""
    free = {link: free_bandwidth(link, held) for link in tree.links}
    for counts in product(*(range(free_slots(server, held) + 1) for server in tree.servers)):
        if sum(counts) == vms:
            cluster = {server: n for server, n in zip(tree.servers, counts, strict=True) if n}
            if all(crossing(link, cluster) * bandwidth <= free[link] for link in tree.links):
                yield cluster


def root_of(tree, cluster):
    """The number of the lowest node with all of a cluster below it."""
    return next(n.number for n in tree.nodes if below(n, cluster) == sum(cluster.values()))


def greedy_fits(tree, held, vms, bandwidth):
    """Whether some subtree takes the job when each child in turn gets the most that it can."""

    def fill(node, wanted):
        taken = 0 if node.children else min(wanted, free_slots(node, held))
        for child in node.children:
            free, count = free_bandwidth(child, held), wanted - taken
            while (got := fill(child, count)) and min(got, vms - got) * bandwidth > free:
                count -= 1
            taken += got
        return taken

    return any(fill(node, vms) == vms for node in tree.nodes)
