"""A world's working space. What its parts do not use is left blank."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpuacs.build.cluster import SCORE_BITS
from gpuacs.build.memory import aligned, blank, int32s, int64s, no_marks
from gpuacs.build.problem import Problem
from gpuacs.engine.language import ROW_LENGTH
from gpuacs.engine.parts import Part
from gpuacs.engine.placement.box_index import BOX, CRITERIA
from gpuacs.engine.placement.distinct import PADDING
from gpuacs.engine.placement.filter import NAMED
from gpuacs.engine.placement.shortlist import WORD
from gpuacs.engine.state import scratch
from gpuacs.engine.state.inputs import Extras
from gpuacs.engine.state.resources import Candidates, Criterion
from gpuacs.errors import InputError


def candidates(count: int) -> Candidates:
    cpu, ram, pods, bandwidth = (Criterion(aligned(int32s(count))) for _ in range(CRITERIA))
    return Candidates(cpu, ram, pods, bandwidth, gpu=aligned(int32s(count)), count=count)


def distinct_values(count: int, greatest_value: int) -> scratch.DistinctValues:
    padded = count + PADDING
    values, weights, priorities, wanted_values, sums = (
        aligned(np.zeros(padded, np.float32)) for _ in range(5)
    )
    return scratch.DistinctValues(
        of_value=int32s(greatest_value + 1),
        size=int32s(1),
        unsorted=aligned(int32s(count)),
        servers=count,
        order=int32s(CRITERIA * count),
        ordered=int32s(CRITERIA),
        places=int32s(count),
        values=values,
        weights=weights,
        excess=aligned(np.zeros(count)),
        priorities=priorities,
        is_wanted=np.zeros(count, np.int8),
        listed=int32s(count),
        wanted=int32s(padded),
        wanted_values=wanted_values,
        sums=sums,
    )


def retry(pods: int, servers: int) -> scratch.Retry:
    room, owed, local = (aligned(int64s(servers)) for _ in range(3))
    marks, reachable = (np.zeros(servers, np.int8) for _ in range(2))
    of_pods = int32s(pods), int32s(pods), int64s(pods), np.zeros(pods), int32s(pods)
    return scratch.Retry(*of_pods, room, owed, local, marks, reachable)


def plan(pods: int, subtrees: int) -> scratch.LocalityPlan:
    server, order, place = (int32s(pods) for _ in range(3))
    pull, cpu, ram, gpu, cut = (int64s(pods + 1) for _ in range(5))
    taken, used = (np.zeros(subtrees, np.int8) for _ in range(2))
    of_subtrees = taken, used, int32s(subtrees), int64s(subtrees), int64s(subtrees)
    return scratch.LocalityPlan(server, order, place, pull, cpu, ram, gpu, cut, *of_subtrees)


def shortlist(servers: int) -> scratch.Shortlist:
    capacity = servers // 4  # copying more would cost as much as scoring all
    return scratch.Shortlist(capacity, candidates(capacity + WORD), int32s(capacity + WORD))


def boxes(servers: int) -> scratch.Boxes:
    count = (3 * servers // BOX // WORD + 1) * WORD
    return scratch.Boxes(
        capacity=count,
        known=candidates(servers),
        key=int64s(servers),
        slot=int32s(servers),
        members=candidates(count * BOX),
        server=aligned(int32s(count * BOX)),
        size=int32s(count),
        low=candidates(count),
        high=candidates(count),
        first_server=aligned(int32s(count)),
        bound=aligned(int32s(count)),
        stale=no_marks(count),
        ordered=int32s(count),
        least_key=int64s(count),
        origin=np.zeros(CRITERIA),
        unit=np.zeros(CRITERIA),
    )


def server_views(problem: Problem, servers: int) -> scratch.ServerViews:
    cpu, ram, bandwidth, next_end = (aligned(np.zeros(servers)) for _ in range(4))
    function = problem.scheduler.plugin and problem.scheduler.plugin.placement
    has_gpus, has_ends = (bool(function and function.reads(f)) for f in ("gpus", "next_end"))
    if function and function.code.has_source and has_gpus:
        check_gpus_fit(function.code.location(), int(problem.packed.datacenter.gpu.max()))
    gpus = np.zeros(ROW_LENGTH * (servers if has_gpus else 1))
    arrays = cpu, ram, bandwidth, aligned(int64s(servers)), gpus, next_end
    return scratch.ServerViews(*arrays, ROW_LENGTH * has_gpus, int(has_ends))


def check_gpus_fit(where: str, most: int) -> None:
    if most > ROW_LENGTH:
        cause = f"server.gpus lists at most {ROW_LENGTH} GPUs, and a server here has {most:,}"
        raise InputError(f"{where}: {cause}. Use server.free_gpu, or a dispatch in Python.")


def ahp_priorities(servers: int) -> scratch.AhpPriorities:
    return scratch.AhpPriorities(aligned(int32s(CRITERIA * servers)), int64s(3 * CRITERIA))


def peers(pods: int, servers: int) -> scratch.Peers:
    on_server, in_rack, to_server, to_rack = (int64s(servers) for _ in range(4))
    return scratch.Peers(int32s(pods), int32s(pods), on_server, in_rack, to_server, to_rack)


def subtree_counts(nodes: int) -> scratch.Subtrees:
    slots, free, minority, majority, spread = (int64s(nodes) for _ in range(5))
    return scratch.Subtrees(slots, free, minority, majority, spread, int32s(nodes))


def sorting(requests: int, servers: int) -> scratch.Sorting:
    is_wanted = np.zeros(servers, np.int8)
    return scratch.Sorting(int32s(requests), int64s(requests), int32s(requests), is_wanted)


def new_scratch(
    problem: Problem, parts: Part, extras: Extras, subtrees: int, reductions: scratch.Reductions
) -> scratch.Scratch:
    """Make the working space of the parts that a run uses."""
    packed, requests, servers = problem.packed, problem.requests, problem.packed.cluster.servers
    nodes, pods, ends = packed.datacenter.nodes, requests.most_pods, 2 * requests.most_links
    sorts = Part.PRIORITIES | Part.RESERVE | Part.OUTAGES | Part.PREEMPTION
    kinds = len(extras.first)
    greatest = max(2**SCORE_BITS, len(requests.pod_gpu))
    of_parts: list[tuple[Part, str, Callable[[], Any]]] = [
        (Part.AHP, "priorities", lambda: ahp_priorities(servers)),
        (Part.AHP_PUBLISHED, "distinct", lambda: distinct_values(servers, greatest)),
        (Part.BOXES, "boxes", lambda: boxes(servers)),
        (Part.SHORTLIST, "shortlist", lambda: shortlist(servers)),
        (Part.GROUPS, "groups", lambda: candidates(packed.groups.count)),
        (Part.GROUPS, "members", lambda: candidates(servers)),
        (Part.GRAPHS, "forward", lambda: scratch.PathSearch(int32s(nodes), int32s(nodes))),
        (Part.GRAPHS, "backward", lambda: scratch.PathSearch(int32s(nodes), int32s(nodes))),
        (Part.GRAPHS, "width", lambda: int64s(nodes)),
        (Part.LOCALITY, "plan", lambda: plan(pods, subtrees)),
        (Part.OWN, "views", lambda: server_views(problem, servers)),
        (Part.OWN, "peers", lambda: peers(pods, servers)),
        (Part.LOWEST_SUBTREE, "subtrees", lambda: subtree_counts(nodes)),
        (sorts, "sorting", lambda: sorting(requests.count, servers)),
    ]
    return blank(
        scratch.Scratch,
        score=aligned(np.zeros(servers, np.float32)),
        reductions=reductions,
        masked_score=aligned(int32s(servers)),
        adjacency=scratch.PodAdjacency(int32s(pods), int32s(ends), int32s(ends), int32s(ends)),
        filter=scratch.Filter(
            np.zeros(servers, np.int8),
            int64s(kinds * NAMED),
            int64s(kinds),
            int32s(servers * (Part.DEVICES in parts)),
        ),
        retry=retry(pods, servers) if Part.RETRY in parts and pods > 1 else blank(scratch.Retry),
        **{name: make() for users, name, make in of_parts if users & parts},
    )
