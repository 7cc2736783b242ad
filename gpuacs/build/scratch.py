"""A world's working space. What its policies do not use is left empty."""

import numpy as np

from gpuacs.build.cluster import SCORE_BITS, PackedDatacenter
from gpuacs.build.memory import aligned
from gpuacs.engine.codes import Placement
from gpuacs.engine.features import Feature
from gpuacs.engine.model import Policy, Requests
from gpuacs.engine.placement.ahp_published import STRIDE
from gpuacs.engine.placement.blocks import BLOCK, CRITERIA
from gpuacs.engine.resources import Candidates, Criterion, FreeResources
from gpuacs.engine.scratch import (
    Blocks,
    Free,
    Peers,
    Plan,
    PodAdjacency,
    Priorities,
    Retry,
    Scratch,
    Search,
    Tally,
)


def blank_candidates(count: int) -> Candidates:
    cpu, ram, pods, bandwidth = (Criterion(np.zeros(count, np.int32)) for _ in range(CRITERIA))
    return Candidates(cpu, ram, pods, bandwidth, gpu=np.zeros(count, np.int32), count=count)


def blank_tally(candidates: int, greatest_value: int) -> Tally:
    padded = candidates + STRIDE
    unsorted, places = (aligned(np.zeros(padded, np.int32)) for _ in range(2))
    values, weights, sums = (aligned(np.zeros(padded, np.float32)) for _ in range(3))
    of_value = np.zeros(greatest_value + 1 if candidates else 0, np.int32)
    size, excess = np.zeros(1, np.int32), aligned(np.zeros(padded, np.float64))
    return Tally(of_value, size, unsorted, places, values, weights, sums, excess)


def blank_adjacency(pods: int, links: int) -> PodAdjacency:
    return PodAdjacency(
        np.zeros(pods, np.int32), *(np.zeros(2 * links, np.int32) for _ in range(3))
    )


def blank_retry(pods: int, servers: int) -> Retry:
    """One array serves its resources for CPU and memory, since a server has all of both or none."""
    limit, room, owed, local = (aligned(np.zeros(servers, np.int64)) for _ in range(4))
    unused, gpu = Criterion(np.zeros(0, np.int32)), aligned(np.zeros(servers, np.int32))
    seen = Candidates(unused, unused, unused, unused, gpu, count=servers)
    allowed = FreeResources(limit, limit, limit[:0], limit[:0], seen, unused.values, 0, 0, 0)
    order, position, unlinked = (np.zeros(pods, np.int32) for _ in range(3))
    marks, reachable = (np.zeros(servers, np.int8) for _ in range(2))
    of_pods = order, position, np.zeros(pods, np.int64), np.zeros(pods), unlinked
    return Retry(allowed, *of_pods, room, owed, local, marks, reachable)


def blank_plan(pods: int, subtrees: int) -> Plan:
    server, order, place = (np.zeros(pods, np.int32) for _ in range(3))
    pull, cpu, ram, gpu, cut = (np.zeros(pods + 1, np.int64) for _ in range(5))
    taken, used = (np.zeros(subtrees, np.int8) for _ in range(2))
    end = np.zeros(subtrees, np.int32)
    room, holder = (np.zeros(subtrees, np.int64) for _ in range(2))
    return Plan(server, order, place, pull, cpu, ram, gpu, cut, taken, used, end, room, holder)


def blank_free(servers: int) -> Free:
    cpu, ram, bandwidth = (aligned(np.zeros(servers)) for _ in range(3))
    return Free(cpu, ram, bandwidth, masked_score=aligned(np.zeros(servers, np.int64)))


def blank_peers(pods: int, servers: int) -> Peers:
    on_server, in_rack, to_server, to_rack = (np.zeros(servers, np.int64) for _ in range(4))
    server, order = (np.zeros(pods, np.int32) for _ in range(2))
    return Peers(server, order, on_server, in_rack, to_server, to_rack)


def new_scratch(
    packed: PackedDatacenter, requests: Requests, policy: Policy, features: Feature
) -> Scratch:
    servers, groups = packed.cluster.servers, packed.groups
    nodes = 0 if packed.cluster.radix else packed.datacenter.nodes
    published = policy.placement == Placement.AHP_PUBLISHED
    blocks = -(-servers // BLOCK) if Feature.INDEX in features else 0
    pods, own = requests.most_pods, policy.placement == Placement.OWN
    subtrees = packed.hierarchy.count if policy.placement == Placement.LOCALITY else 0
    return Scratch(
        score=aligned(np.zeros(servers, np.float32)),
        masked_score=aligned(np.zeros(servers, np.int32)),
        priorities=Priorities(
            aligned(np.zeros(CRITERIA * servers, np.int32)), np.zeros(3 * CRITERIA, np.int64)
        ),
        forward=Search(np.zeros(nodes, np.int32), np.zeros(nodes, np.int32)),
        backward=Search(np.zeros(nodes, np.int32), np.zeros(nodes, np.int32)),
        width=np.zeros(nodes, np.int64),
        tally=blank_tally(servers if published else 0, max(2**SCORE_BITS, len(requests.pod_gpu))),
        blocks=Blocks(
            count=blocks,
            extremes=np.zeros(2 * CRITERIA * blocks, np.int32),
            bound=np.zeros(blocks, np.int64),
            axes=np.zeros(3 * CRITERIA, np.float64),
        ),
        groups=blank_candidates(groups.count),
        members=blank_candidates(int(np.diff(groups.first_member).max(initial=0))),
        adjacency=blank_adjacency(pods, requests.most_links),
        retry=blank_retry(pods, servers if pods > 1 else 0),
        plan=blank_plan(pods if subtrees else 0, subtrees),
        free=blank_free(servers * own),
        peers=blank_peers(pods * own, servers * own),
    )
