"""The mutable part of a world, as it is before the first event."""

from itertools import accumulate

import numpy as np

from gpuacs.datacenter.table import Datacenter
from gpuacs.engine.codes import GAUGES, Dispatch
from gpuacs.engine.team import GROUPS, MAX_THREADS
from gpuacs.engine.waiting import WORD_BITS
from gpuacs.engine.world import (
    Backfill,
    Demand,
    Embedding,
    Ledger,
    Queue,
    Running,
    Schedule,
    Scratch,
    Site,
    Timeline,
    World,
)
from gpuacs.packing.model import Scheduler, pack_demand, pack_policy, pack_site, server_bandwidth
from gpuacs.workload.table import Workload

TIMELINE_ROWS = 2048  # even, since rows merge in pairs


def empty_ledger(datacenter: Datacenter, site: Site) -> Ledger:
    bandwidth = server_bandwidth(datacenter)
    return Ledger(
        cpu=datacenter.cpu.copy(),
        ram=datacenter.ram.copy(),
        gpu=datacenter.gpu.astype(np.int32),
        pods=np.zeros(site.servers, np.int32),
        cable=datacenter.cable_capacity.copy(),
        bandwidth=bandwidth,
        coarse_cpu=(datacenter.cpu >> site.cpu_shift).astype(np.int32),
        coarse_ram=(datacenter.ram >> site.ram_shift).astype(np.int32),
        coarse_bandwidth=(bandwidth >> site.bandwidth_shift).astype(np.int32),
        total_cpu=site.total_cpu,
        total_ram=site.total_ram,
        total_gpu=int(datacenter.gpu.sum()),
    )


def empty_embedding(site: Site, demand: Demand, requests: int) -> Embedding:
    pods, links = int(demand.first_pod[requests]), int(demand.first_link[requests])
    return Embedding(
        server=np.zeros(pods, np.int32),
        cpu=np.zeros(pods, np.int64),
        ram=np.zeros(pods, np.int64),
        cpu_step=np.zeros(pods, np.int8),
        ram_step=np.zeros(pods, np.int8),
        bandwidth=np.zeros(links, np.int64),
        hops=np.zeros(links, np.int8),
        path=np.zeros(links * site.max_hops, np.int32),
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
        cursor=requests,
    )


def none_running(requests: int) -> Running:
    return Running(time=np.zeros(requests, np.int64), request=np.zeros(requests, np.int32))


def new_world(
    datacenter: Datacenter, workload: Workload, scheduler: Scheduler, demand: Demand | None = None
) -> World:
    """A run ready to start. Runs of one workload can share its packed `demand`."""
    site, demand = pack_site(datacenter), demand or pack_demand(workload)
    policy = pack_policy(datacenter, workload, demand, scheduler)
    requests = workload.requests
    plannable = requests if policy.dispatch == Dispatch.EASY else 0
    rows = min(TIMELINE_ROWS, 4 * requests + 2)
    return World(
        site=site,
        demand=demand,
        policy=policy,
        live=empty_ledger(datacenter, site),
        embedding=empty_embedding(site, demand, requests),
        schedule=Schedule(
            fate=np.zeros(requests, np.int8),
            decided_at=np.zeros(requests, np.int64),
            order=np.zeros(requests, np.int32),
        ),
        queue=empty_queue(requests),
        finishes=none_running(requests),
        backfill=Backfill(
            planned=none_running(plannable),
            shadow=empty_ledger(datacenter, site),
            reserved=empty_embedding(site, demand, plannable),
        ),
        timeline=Timeline(rows, np.zeros(rows, np.int64), np.zeros(rows * GAUGES, np.float64)),
        scratch=Scratch(
            room=np.zeros(site.servers, np.int32),
            score=np.zeros(site.servers, np.float32),
            priority=np.zeros(site.servers, np.int32),
            per_thread=np.zeros(MAX_THREADS, np.int64),
            per_group=np.zeros(GROUPS, np.int64),
        ),
        now=int(workload.submit[0]) if requests else 0,
    )
