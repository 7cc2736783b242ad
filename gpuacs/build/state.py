"""The mutable part of a world, as it is before the first event."""

from dataclasses import replace
from itertools import accumulate

import numpy as np

from gpuacs.build.cluster import PackedDatacenter
from gpuacs.build.features import features_for
from gpuacs.build.hierarchy import no_hierarchy
from gpuacs.build.memory import Slab, aligned
from gpuacs.build.queue_index import empty_queue_index, pack_index_settings
from gpuacs.build.scratch import new_scratch
from gpuacs.engine.codes import GAUGES, NONE, Dispatch, Stop
from gpuacs.engine.language import Int64s
from gpuacs.engine.model import Cluster, Policy, Requests
from gpuacs.engine.placement.own.views import POD_FIELDS, SERVER_FIELDS
from gpuacs.engine.queue.waiting import WORD_BITS
from gpuacs.engine.resources import JOURNAL, Candidates, Criterion, FreeResources
from gpuacs.engine.world import (
    Allocations,
    Backfill,
    Profiles,
    Queue,
    Reservations,
    Running,
    Schedule,
    Timeline,
    World,
)

TIMELINE_ROWS = 2048  # even, since rows merge in pairs
FIRST_GUESS_STEPS = 2**20  # a run that fills its arena is repeated with a larger one
GROWTH = 4


def criterion(amounts: Int64s, shift: int) -> Criterion:
    values = amounts >> shift
    return Criterion(aligned(values.astype(np.int32)), int(values @ values))


def all_free(packed: PackedDatacenter, in_use: bool = True) -> FreeResources:
    cluster, scale = packed.cluster, packed.cluster.scale
    servers, cables = (cluster.servers, cluster.cables) if in_use else (0, 0)
    cpu, ram, gpu, bandwidth = (amounts[:servers].copy() for amounts in packed.capacities)
    scanned = packed.first_of_last_kind + 1
    seen = Candidates(
        cpu=criterion(cpu, scale.cpu_shift),
        ram=criterion(ram, scale.ram_shift),
        pods=criterion(np.zeros_like(cpu), 0),
        bandwidth=criterion(bandwidth, scale.bandwidth_shift),
        gpu=aligned(gpu.astype(np.int32)),
        count=scanned,
        repeats=cluster.servers - scanned,
    )
    cable, journal = cluster.cable_capacity[:cables].copy(), np.zeros(JOURNAL * in_use, np.int32)
    return FreeResources(
        cpu,
        ram,
        cable,
        bandwidth,
        seen,
        journal,
        cluster.total_cpu,
        cluster.total_ram,
        int(gpu.sum()),
    )


def empty_allocations(slab: Slab, cluster: Cluster, requests: Requests, count: int) -> Allocations:
    pods, links = int(requests.first_pod[count]), int(requests.first_link[count])
    return Allocations(
        server=slab.zeros(pods, np.int32),
        cpu=slab.zeros(pods, np.int64),
        ram=slab.zeros(pods, np.int64),
        cpu_step=slab.zeros(pods, np.int8),
        ram_step=slab.zeros(pods, np.int8),
        bandwidth=slab.zeros(links, np.int64),
        hops=slab.zeros(links, np.int32),
        path=slab.zeros(links * cluster.max_hops, np.int32),
    )


def empty_queue(requests: int) -> Queue:
    words = [(requests >> WORD_BITS) + 1]
    while words[-1] > 1:
        words.append((words[-1] >> WORD_BITS) + 1)
    return Queue(
        end=requests,
        after=np.full(requests + 1, requests, np.int32),
        before=np.full(requests + 1, requests, np.int32),
        levels=len(words),
        level_start=np.array([0, *accumulate(words)], np.int32),
        marks=np.zeros(sum(words), np.int64),
        summarised=np.zeros(sum(words), np.int8),
        cursor=requests,
    )


def none_running(requests: int) -> Running:
    return Running(time=np.zeros(requests, np.int64), request=np.zeros(requests, np.int32))


def empty_reservations(packed: PackedDatacenter, requests: int, steps: int) -> Reservations:
    cpu, ram, gpu, _ = packed.capacities
    in_order = [0], cpu, ram, gpu, np.zeros_like(cpu), packed.cluster.cable_capacity
    capacity = np.concatenate(in_order) if steps else np.zeros(0, np.int64)
    first, lengths, room, needed, cables = (np.zeros(len(capacity), np.int32) for _ in range(5))
    time, booked = np.zeros(steps, np.int64), np.zeros(steps, np.int64)
    return Reservations(
        profiles=Profiles(first, lengths, room, np.full_like(capacity, NONE), time, booked, steps),
        capacity=capacity,
        window=all_free(packed, steps > 0),
        start=np.full(requests if steps else 0, NONE, np.int64),
        need=np.zeros_like(capacity),
        needed=needed,
        used_cables=cables,
    )


def new_world(
    packed: PackedDatacenter, requests: Requests, policy: Policy, outgrown: World | None = None
) -> World:
    """A run ready to start, with more room than an earlier try that stopped for lack of it."""
    cluster, count = packed.cluster, requests.count
    easy, reserve = policy.dispatch == Dispatch.EASY, policy.dispatch == Dispatch.RESERVE
    steps = reserve * min(
        FIRST_GUESS_STEPS, 64 * (len(requests.pod_gpu) + len(requests.link_min) + 1)
    )
    if outgrown:
        hops, steps = outgrown.cluster.max_hops, outgrown.reservations.profiles.arena_size
        cluster = replace(
            cluster, max_hops=hops * (GROWTH if outgrown.done == Stop.PATH_TOO_LONG else 1)
        )
        steps *= GROWTH if outgrown.done == Stop.ARENA_FULL else 1
    rows, queue = min(TIMELINE_ROWS, 4 * count + 2), empty_queue(count)
    slab, index_settings = Slab(), pack_index_settings(packed, requests, policy)
    features = features_for(packed.datacenter, packed.grouped, policy.placement, policy.dispatch)
    return World(
        features=features.value,
        cluster=cluster,
        groups=packed.groups,
        hierarchy=packed.hierarchy if policy.plugin else no_hierarchy(),
        requests=requests,
        policy=policy,
        index_settings=index_settings,
        live=all_free(packed),
        allocations=empty_allocations(slab, cluster, requests, count),
        schedule=Schedule(
            status=slab.zeros(count, np.int8),
            decided_at=slab.zeros(count, np.int64),
            order=slab.zeros(count, np.int32),
        ),
        queue=queue,
        queue_index=empty_queue_index(index_settings, len(queue.marks)),
        finishes=none_running(count),
        backfill=Backfill(
            planned=none_running(count * easy),
            shadow=all_free(packed, easy),
            reserved=empty_allocations(slab, cluster, requests, count * easy),
        ),
        reservations=empty_reservations(packed, count, steps),
        timeline=Timeline(rows, slab.zeros(rows, np.int64), slab.zeros(rows * GAUGES, np.float64)),
        scratch=new_scratch(packed, requests, policy, features),
        failed_call=np.zeros(SERVER_FIELDS + POD_FIELDS if policy.plugin else 0),
        now=int(requests.submit[0]) if count else 0,
    )
