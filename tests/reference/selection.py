"""Choosing one pod's server: the filter, and then the placement."""

from typing import NamedTuple

import numpy as np

from tests.reference import interference, own_placement
from tests.reference.ranking import best_servers
from tests.reference.resources import FreeResources

PLACEMENT_STREAM = 16  # which of the seed's streams `random` draws from


class Partial(NamedTuple):
    """Some pods with their servers, and the links between them with their paths."""

    servers: dict
    paths: dict
    scored: FreeResources
    room: FreeResources

    def with_pod(self, server, request, pod):
        after = (free.with_pod(server, request, pod) for free in (self.scored, self.room))
        return Partial(self.servers | {pod: server}, self.paths, *after)


class Selector:
    """Serves one try of one request. `choose` settles near ties."""

    def __init__(self, run, request, choose):
        self.run, self.request, self.choose = run, request, choose
        self.own = run.servers_of(run.tenant_of(request))
        self.turn = run.turns.get(run.tenant_of(request), -1)

    def passing(self, pod, room):
        """The tenant's servers on which the pod clashes with nothing."""
        run, classes = self.run, self.request.classes[pod]
        barred = interference.clashing_servers(run.problem.matrix, room, classes)
        if barred and pod == self.request.containers[0].pod:
            now = interference.clashing_servers(run.problem.matrix, run.free, classes)
            run.seen["clash only in a plan"] += any(server in barred - now for server in self.own)
        return [server for server in self.own if server not in barred]

    def eligible(self, pod, state):
        roomy = state.room.with_room(self.request.needs[pod])
        return [server for server in self.passing(pod, state.room) if server in roomy]

    def server_for(self, pod, state, allowed=None):
        eligible = [s for s in self.eligible(pod, state) if allowed is None or s in allowed]
        tied = eligible and self.best(pod, state, eligible)
        if not tied:
            return None
        self.turn = self.choose(tied)
        return self.turn

    def best(self, pod, state, eligible):
        placement = self.run.scheduler.placement
        if len(self.run.cluster.servers) == 1:
            return eligible
        if callable(placement):
            return own_placement.best_servers(self.run, self.request, pod, state, eligible)
        if placement == "round_robin":
            return [min(eligible, key=lambda server: server <= self.turn)]
        if placement == "random":
            return [eligible[self.draw(pod) * len(eligible) >> 53]]
        if placement == "affinity":
            return [max(eligible, key=lambda server: self.affinity(state, pod, server))]
        return self.ranked("best_fit" if placement == "locality" else placement, state, eligible)

    def ranked(self, placement, state, eligible):
        scheduler = self.run.scheduler._replace(placement=placement)
        return best_servers(self.run.cluster, scheduler, state.scored, eligible, self.own)

    def draw(self, pod):
        """The pod's one draw, of 53 bits."""
        problem, request = self.run.problem, self.request
        earlier = problem.arrivals[: self.run.numbers[request]]
        number = sum(len(each.pods) for each in earlier) + list(request.pods).index(pod)
        bits = np.random.PCG64(np.random.SeedSequence(problem.seed, spawn_key=(PLACEMENT_STREAM,)))
        return int(bits.random_raw(number + 1)[-1]) >> 11

    def affinity(self, state, pod, server):
        """By what runs now, whatever time is being planned."""
        placed = interference.placements(self.run.running)
        placed.append((self.request, state.servers | {pod: server}))
        together = interference.residents(placed)[server]
        return interference.affinity(self.run.problem.matrix, together)
