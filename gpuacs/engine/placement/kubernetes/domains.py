"""Constraints between pods, over domains such as hosts and zones."""

import numpy as np

from gpuacs.engine.codes import NONE, TOP, ThreadGroup
from gpuacs.engine.language import compiled, same
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.state.kubernetes import Rule
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.threads import greatest, is_leader, least, meet, share
from gpuacs.engine.world import World


@compiled
def map_of(world: World, term: int) -> int:
    """Return where a term's map begins."""
    return int(world.kubernetes.terms.map[term]) * world.cluster.servers


@compiled
def count_pods(world: World, view: FreeResources, term: int, threads: ThreadGroup) -> None:
    """Fill `counts` with a term's pods in each server's domain, or 0 if the server is in none."""
    state, terms, servers = world.kubernetes, world.kubernetes.terms, world.cluster.servers
    row, at = int(terms.row[term]) * servers, map_of(world, term)
    domains = int(terms.domains[terms.map[term]])
    if domains == 0:
        for server in share(servers, threads):
            state.counts[server] = (TOP - view.extra[row + server]) * (terms.maps[at + server] >= 0)
        return
    meet(threads)
    if is_leader():  # the first sum is of the servers in no domain
        for domain in range(domains + 1):
            state.sums[domain] = 0
        for server in range(servers):
            state.sums[terms.maps[at + server] + 1] += TOP - view.extra[row + server]
        state.sums[0] = 0
    meet(threads)
    for server in share(servers, threads):
        state.counts[server] = state.sums[terms.maps[at + server] + 1]


@compiled
def apply_term(world: World, view: FreeResources, term: int, threads: ThreadGroup) -> None:
    """Keep the servers whose domain has a count that the term allows."""
    state, terms, servers = world.kubernetes, world.kubernetes.terms, world.cluster.servers
    allowed, at, rule = world.scratch.filter.allowed, map_of(world, term), terms.rule[term]
    count_pods(world, view, term, threads)
    if rule == Rule.APART:
        for server in share(servers, threads):
            allowed[server] &= state.counts[server] == 0
        return
    fewest, most = np.int32(TOP), np.int32(0)
    for server in share(servers, threads):
        count = state.counts[server]
        fewest = min(fewest, count if terms.maps[at + server] != NONE else np.int32(TOP))
        most = max(most, count)
    low, high, itself = 0, int(TOP), int(terms.counts_itself[term])
    if rule == Rule.SPREAD:
        emptiest = int(least(fewest, threads)) * int(terms.lacks_domains[term] == 0)
        high = emptiest + int(terms.amount[term]) - itself
    elif greatest(most, threads) > 0 or itself == 0:
        low = 1
    for server in share(servers, threads):
        count = state.counts[server]
        allowed[server] &= (terms.maps[at + server] != NONE) & (count >= low) & (count <= high)


@hook(Part.KUBERNETES)
def filter_domains(
    world: World, view: FreeResources, limit: FreeResources, pod: int, threads: ThreadGroup
) -> None:
    """Take the servers on which the pod would break a constraint out of the mask.

    A backfill must also suit the pods of the reservation, but may outlast those that it joins.
    """
    terms = world.kubernetes.terms
    template = terms.template_of[pod]
    for term in range(terms.first[template], terms.first[template + 1]):
        if terms.rule[term] <= Rule.TOGETHER:
            apply_term(world, view, term, threads)
        if terms.rule[term] < Rule.TOGETHER and not same(view, limit):
            apply_term(world, limit, term, threads)
