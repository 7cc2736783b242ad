"""`locality`: planning a request whole, on one server or divided among subtrees.

Where no pod has traffic with a growing set, the engine takes the next of an order that its heap has
shuffled. That is left to `choose`, as a tie, for requests with links and over three pods. A search
that ends after 1,024 subtrees is not modelled, since the model's networks are smaller.
"""

from functools import partial
from itertools import accumulate
from math import inf
from typing import NamedTuple

from tests.reference.grants import at_step
from tests.reference.interference import has_anti_affinity
from tests.reference.problem import RESOURCES, total
from tests.reference.ranking import shifted
from tests.reference.routing import route_links
from tests.reference.ties import every_outcome

STEPS = (0, 5, 10)  # the maximums, halfway and the minimums


class Offer(NamedTuple):
    """How many of some pods a subtree takes, from the first on."""

    takes: int
    holder: tuple  # if it takes all: the height and the room of its lowest subtree that does
    uplink: int


def asked(request, pods, step):
    return {r: sum(at_step(total(request.pods[p], r), step) for p in pods) for r in RESOURCES}


class Division:
    """One try to divide a request. With `detours`, all of a server's links count as its uplink."""

    def __init__(self, selector, state, passing, step, detours, choose):
        self.root = selector.run.hierarchy.root
        self.cluster, self.request = selector.run.cluster, selector.request
        self.choose, self.state, self.step, self.detours = choose, state, step, detours
        self.open, self.used, self.servers = set(passing), set(), {}
        self.asks = {pod: asked(self.request, [pod], step) for pod in self.request.pods}

    def pull(self, pod, members):
        return sum(
            sum(link.bandwidth) // 2
            for link, ends in zip(self.request.links, self.request.link_ends, strict=True)
            if pod in ends and set(ends) & set(members)
        )

    def grown(self, pods):
        """The pods in the order in which they join a set that begins with the first."""
        order, names = pods[:1], list(self.request.pods)
        while rest := [pod for pod in pods if pod not in order]:
            closest = max(sorted(rest, key=names.index), key=lambda pod: self.pull(pod, order))
            if self.pull(closest, order):
                order.append(closest)
            else:
                order.append(
                    self.choose(rest if self.request.links and len(names) > 3 else rest[:1])
                )
        return order

    def uplink(self, subtree):
        cables = subtree.uplinks
        if self.detours and subtree.server is not None:
            return sum(map(self.state.room.bandwidth.get, self.cluster.own_cables[subtree.server]))
        return sum(map(self.state.room.bandwidth.get, cables)) if cables else inf

    def cut(self, members):
        return self.request.traffic(members, [p for p in self.request.pods if p not in members])

    def pods_with_room(self, server, order):
        fits = [
            [need <= free[server] for need in accumulate(self.asks[pod][resource] for pod in order)]
            for resource, free in self.state.room.free.items()
        ]
        return min(map(sum, fits)) if server in self.open else 0

    def offer(self, subtree, order):
        if subtree in self.used:
            return Offer(0, (inf,), 0)
        offers = [self.offer(child, order) for child in subtree.children]
        room = left = sum(each.takes for each in offers)
        if (server := subtree.server) is not None:
            room, largest = self.pods_with_room(server, order), max(self.cluster.capacities["cpu"])
            [left] = shifted([self.state.scored.free["cpu"][server]], largest)
        uplink = self.uplink(subtree)
        takes = max(n for n in range(min(room, len(order)) + 1) if self.cut(order[:n]) <= uplink)
        holder = min([(subtree.height, left), *(each.holder for each in offers)])
        return Offer(takes, holder if takes == len(order) else (inf,), uplink)

    def best_child(self, subtree, order):
        """The child that takes the most and how many, or None."""
        offers = {child: self.offer(child, order) for child in subtree.children}
        room = sum(each.takes for each in offers.values())
        if not room or (not self.servers and room < len(order)):
            return None

        def preference(child):
            takes, holder, uplink = offers[child]
            return -takes, holder if takes == len(order) else (-uplink,)

        child = min(offers, key=preference)
        return child, offers[child].takes

    def fill(self, subtree, order):
        """Give servers to some of the pods, which are in the order of a set. Returns the others."""
        if subtree.server is not None:
            self.servers |= dict.fromkeys(order, subtree.server)
            self.open.remove(subtree.server)
            return []
        while order and (best := self.best_child(subtree, order)):
            child, takes = best
            left = self.fill(child, order[:takes])
            self.used.add(child)
            order = self.grown(left + order[takes:])
        return order

    def outcome(self):
        return {} if self.fill(self.root, self.grown(list(self.request.pods))) else self.servers


def divided(selector, state, passing, step):
    run, request = selector.run, selector.request
    network = run.cluster.graph, run.scheduler.routing, state.room
    for detours in (False, True)[: 1 + run.hierarchy.has_detours]:
        divide = partial(Division, selector, state, passing, step, detours)
        servers = selector.choose(every_outcome(lambda choose, new=divide: new(choose).outcome()))
        if servers and route_links(*network, request, servers) is not None:
            run.seen["divided among subtrees"] += 1
            return servers
    return {}


def plan(selector, state):
    """A server for each pod, or for none. The whole request is under its first pod's filter."""
    run, request = selector.run, selector.request
    first = next(iter(request.pods))
    passing, last = selector.passing(first, state.room), None
    if has_anti_affinity(run.problem.matrix, request.classes[first]):
        passing = [s for s in passing if state.room.free["cpu"][s] >= request.needs[first]["cpu"]]
    can_divide = len(request.pods) > 1 and not run.provider
    is_scarce = sum(run.free.free["cpu"]) < run.cluster.total("cpu") // 3
    for step in STEPS[-1:] if is_scarce else STEPS:
        if last == (last := asked(request, request.pods, step)):
            continue
        if whole := [server for server in state.room.with_room(last) if server in passing]:
            server = selector.choose(selector.ranked("best_fit", state, whole))
            return dict.fromkeys(request.pods, server)
        if can_divide and (servers := divided(selector, state, passing, step)):
            return servers
    return {}
