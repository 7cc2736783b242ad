"""The mutable part of a world, as it is before the first event."""

from dataclasses import replace
from itertools import accumulate

import numpy as np

from gpuacs.engine.codes import GAUGES, NONE, Dispatch, Stop
from gpuacs.engine.language import Int64s
from gpuacs.engine.ledger import JOURNAL, Candidates, Criterion, Ledger
from gpuacs.engine.model import Demand, Policy, Site
from gpuacs.engine.placement.own.views import POD_FIELDS, SERVER_FIELDS
from gpuacs.engine.waiting import WORD_BITS
from gpuacs.engine.world import (
    Agenda,
    Backfill,
    Embedding,
    Profiles,
    Queue,
    Running,
    Schedule,
    Timeline,
    World,
)
from gpuacs.packing.features import features_for
from gpuacs.packing.hierarchy import no_hierarchy
from gpuacs.packing.memory import Slab, aligned
from gpuacs.packing.scratch import new_scratch
from gpuacs.packing.sieve import empty_backlog, pack_sieve
from gpuacs.packing.site import PackedDatacenter

TIMELINE_ROWS = 2048  # even, since rows merge in pairs
FIRST_GUESS_STEPS = 2**20  # a run that fills its arena is repeated with a larger one
GROWTH = 4


def criterion(amounts: Int64s, shift: int) -> Criterion:
    values = amounts >> shift
    return Criterion(aligned(values.astype(np.int32)), int(values @ values))


def empty_ledger(packed: PackedDatacenter, in_use: bool = True) -> Ledger:
    site, scale = packed.site, packed.site.scale
    servers, cables = (site.servers, site.cables) if in_use else (0, 0)
    cpu, ram, gpu, bandwidth = (amounts[:servers].copy() for amounts in packed.capacities)
    scanned = packed.first_of_last_kind + 1
    seen = Candidates(
        cpu=criterion(cpu, scale.cpu_shift),
        ram=criterion(ram, scale.ram_shift),
        pods=criterion(np.zeros_like(cpu), 0),
        bandwidth=criterion(bandwidth, scale.bandwidth_shift),
        gpu=aligned(gpu.astype(np.int32)),
        count=scanned,
        repeats=site.servers - scanned,
    )
    cable, journal = site.cable_capacity[:cables].copy(), np.zeros(JOURNAL * in_use, np.int32)
    return Ledger(
        cpu, ram, cable, bandwidth, seen, journal, site.total_cpu, site.total_ram, int(gpu.sum())
    )


def empty_embedding(slab: Slab, site: Site, demand: Demand, requests: int) -> Embedding:
    pods, links = int(demand.first_pod[requests]), int(demand.first_link[requests])
    return Embedding(
        server=slab.zeros(pods, np.int32),
        cpu=slab.zeros(pods, np.int64),
        ram=slab.zeros(pods, np.int64),
        cpu_step=slab.zeros(pods, np.int8),
        ram_step=slab.zeros(pods, np.int8),
        bandwidth=slab.zeros(links, np.int64),
        hops=slab.zeros(links, np.int32),
        path=slab.zeros(links * site.max_hops, np.int32),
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


def empty_agenda(packed: PackedDatacenter, requests: int, steps: int) -> Agenda:
    cpu, ram, gpu, _ = packed.capacities
    in_order = [0], cpu, ram, gpu, np.zeros_like(cpu), packed.site.cable_capacity
    capacity = np.concatenate(in_order) if steps else np.zeros(0, np.int64)
    first, lengths, room, needed, cables = (np.zeros(len(capacity), np.int32) for _ in range(5))
    time, booked = np.zeros(steps, np.int64), np.zeros(steps, np.int64)
    return Agenda(
        profiles=Profiles(first, lengths, room, np.full_like(capacity, NONE), time, booked, steps),
        capacity=capacity,
        window=empty_ledger(packed, steps > 0),
        start=np.full(requests if steps else 0, NONE, np.int64),
        need=np.zeros_like(capacity),
        needed=needed,
        used_cables=cables,
    )


def new_world(
    packed: PackedDatacenter, demand: Demand, policy: Policy, outgrown: World | None = None
) -> World:
    """A run ready to start, with more room than an earlier try that stopped for lack of it."""
    site, requests = packed.site, demand.requests
    easy, reserve = policy.dispatch == Dispatch.EASY, policy.dispatch == Dispatch.RESERVE
    steps = reserve * min(FIRST_GUESS_STEPS, 64 * (len(demand.pod_gpu) + len(demand.link_min) + 1))
    if outgrown:
        hops, steps = outgrown.site.max_hops, outgrown.agenda.profiles.arena_size
        site = replace(site, max_hops=hops * (GROWTH if outgrown.done == Stop.PATH_TOO_LONG else 1))
        steps *= GROWTH if outgrown.done == Stop.ARENA_FULL else 1
    rows, queue = min(TIMELINE_ROWS, 4 * requests + 2), empty_queue(requests)
    slab, sieve = Slab(), pack_sieve(packed, demand, policy)
    features = features_for(packed.datacenter, packed.grouped, policy.placement, policy.dispatch)
    return World(
        features=features.value,
        site=site,
        groups=packed.groups,
        hierarchy=packed.hierarchy if policy.plugin else no_hierarchy(),
        demand=demand,
        policy=policy,
        sieve=sieve,
        live=empty_ledger(packed),
        embedding=empty_embedding(slab, site, demand, requests),
        schedule=Schedule(
            fate=slab.zeros(requests, np.int8),
            decided_at=slab.zeros(requests, np.int64),
            order=slab.zeros(requests, np.int32),
        ),
        queue=queue,
        backlog=empty_backlog(sieve, len(queue.marks)),
        finishes=none_running(requests),
        backfill=Backfill(
            planned=none_running(requests * easy),
            shadow=empty_ledger(packed, easy),
            reserved=empty_embedding(slab, site, demand, requests * easy),
        ),
        agenda=empty_agenda(packed, requests, steps),
        timeline=Timeline(rows, slab.zeros(rows, np.int64), slab.zeros(rows * GAUGES, np.float64)),
        scratch=new_scratch(packed, demand, policy, features),
        failed_call=np.zeros(SERVER_FIELDS + POD_FIELDS if policy.plugin else 0),
        now=int(demand.submit[0]) if requests else 0,
    )
