"""The scores that follow from a pod's preferences. Each is scaled over the sampled servers."""

import numpy as np

from gpuacs.engine.codes import NONE, TOP, ThreadGroup
from gpuacs.engine.language import compiled
from gpuacs.engine.placement.kubernetes.domains import count_pods, map_of
from gpuacs.engine.state.kubernetes import Rule
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.threads import from_leader, greatest, is_leader, least, meet, share, total
from gpuacs.engine.world import World

IGNORED = 2  # in `sampled`: the server lacks a label of the pod's soft spread constraints


@compiled
def extremes(world: World, most_flag: int, threads: ThreadGroup) -> tuple[int, int]:
    """Return the least and greatest of `counts` on the servers flagged from 1 to `most_flag`."""
    state, low, high = world.kubernetes, np.int32(TOP), np.int32(-TOP)
    for server in share(world.cluster.servers, threads):
        counts = (state.sampled[server] > 0) & (state.sampled[server] <= most_flag)
        low = min(low, state.counts[server] if counts else np.int32(TOP))
        high = max(high, state.counts[server] if counts else np.int32(-TOP))
    return int(least(low, threads)), int(greatest(high, threads))


@compiled
def add_labels(world: World, term: int, threads: ThreadGroup) -> None:
    """Add TaintToleration or NodeAffinity, as a percent of the greatest raw score."""
    state, at, profile = world.kubernetes, map_of(world, term), world.kubernetes.profile
    for server in share(world.cluster.servers, threads):
        state.counts[server] = state.terms.maps[at + server] * (state.sampled[server] > 0)
    most = max(1.0, np.float64(extremes(world, IGNORED, threads)[1]))
    is_taints = state.terms.rule[term] == Rule.TAINTS
    weight = -profile.taint_toleration if is_taints else profile.node_affinity
    for server in share(world.cluster.servers, threads):
        state.scores[server] += weight * np.int32(100.0 * state.counts[server] / most)


@compiled
def sampled_domains(world: World, term: int, threads: ThreadGroup) -> int:
    """Return how many domains the sampled servers are in. Those in none count as one more."""
    state, terms, at, found = world.kubernetes, world.kubernetes.terms, map_of(world, term), 0
    if terms.domains[terms.map[term]] == 0:
        for server in share(world.cluster.servers, threads):
            found += int(state.sampled[server] == 1)
        return total(found, threads)
    meet(threads)
    if is_leader():
        for domain in range(terms.domains[terms.map[term]] + 1):
            state.sums[domain] = 0
        for server in range(world.cluster.servers):
            state.sums[terms.maps[at + server] + 1] |= state.sampled[server] == 1
        for domain in range(terms.domains[terms.map[term]] + 1):
            found += int(state.sums[domain])
    return from_leader(found, threads)


@compiled
def add_spread(
    world: World, view: FreeResources, first: int, end: int, threads: ThreadGroup
) -> None:
    """Add PodTopologySpread for these terms, which is greatest where the domains have fewest."""
    state, terms, servers = world.kubernetes, world.kubernetes.terms, world.cluster.servers
    at, ignores = map_of(world, first), terms.rule[first] == Rule.SOFT_SPREAD
    for server in share(servers, threads):
        is_out = ignores & (terms.maps[at + server] == NONE) & (state.sampled[server] > 0)
        state.sampled[server] = IGNORED if is_out else state.sampled[server]
        state.raw[server] = 0.0
    for term in range(first, end):
        each = state.profile.logarithms[sampled_domains(world, term, threads)]
        at, slack = map_of(world, term), np.float64(terms.amount[term] - 1)
        count_pods(world, view, term, threads)
        for server in share(servers, threads):
            cost = state.counts[server] * each + slack
            state.raw[server] += cost if terms.maps[at + server] != NONE else 0.0
    for server in share(servers, threads):
        state.counts[server] = np.int32(min(state.raw[server] + 0.5, TOP))
    low, high = extremes(world, 1, threads)
    both, most = np.float64(low + high if high > 0 else 1), np.float64(max(high, 1))
    for server in share(servers, threads):
        left = both - state.counts[server] if state.sampled[server] == 1 else 0.0
        state.scores[server] += state.profile.topology_spread * np.int32(100.0 * left / most)


@compiled
def add_affinity(
    world: World, view: FreeResources, first: int, end: int, threads: ThreadGroup
) -> None:
    """Add InterPodAffinity for these terms, from 0 on the worst server to 100 on the best."""
    state, servers = world.kubernetes, world.cluster.servers
    for server in share(servers, threads):
        state.raw[server] = 0.0
    for term in range(first, end):
        weight = np.float64(state.terms.amount[term])
        count_pods(world, view, term, threads)
        for server in share(servers, threads):
            state.raw[server] += weight * state.counts[server]
    for server in share(servers, threads):
        state.counts[server] = np.int32(max(min(state.raw[server], TOP), -TOP))
    low, high = extremes(world, IGNORED, threads)
    span = np.float64(max(high - low, 1))
    for server in share(servers, threads):
        above = np.float64(int(state.counts[server]) - low) if state.sampled[server] > 0 else 0.0
        state.scores[server] += state.profile.pod_affinity * np.int32(100.0 * (above / span))


@compiled
def add_preferences(world: World, view: FreeResources, pod: int, threads: ThreadGroup) -> None:
    """Add the scores of the pod's terms. Those of one rule are listed together."""
    terms, profile = world.kubernetes.terms, world.kubernetes.profile
    template = terms.template_of[pod]
    first, last = int(terms.first[template]), int(terms.first[template + 1])
    while first < last:
        rule, end = terms.rule[first], first + 1
        while end < last and terms.rule[end] == rule:
            end += 1
        if rule >= Rule.TAINTS:
            add_labels(world, first, threads)
        elif rule == Rule.NEAR and profile.pod_affinity > 0:
            add_affinity(world, view, first, end, threads)
        elif Rule.SOFT_SPREAD <= rule < Rule.NEAR and profile.topology_spread > 0:
            add_spread(world, view, first, end, threads)
        first = end
