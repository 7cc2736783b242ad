"""The read-only part of a world."""

from dataclasses import dataclass

import numpy as np

from gpuacs.datacenter.table import Datacenter
from gpuacs.engine.codes import Dispatch, Fate, Placement, Routing
from gpuacs.engine.language import Int8s, Int64s
from gpuacs.engine.world import Demand, Elastic, Policy, Site
from gpuacs.packing.queue_order import QUEUE_ORDERS
from gpuacs.workload.table import NO_DEADLINE, Workload, group_sums

SCORE_BITS = 20  # amounts under 2^20 are exact in float32, and their squares add up within int64


@dataclass(frozen=True)
class Scheduler:
    placement: str
    weights: tuple[float, float, float, float]  # CPU, memory, fragmentation, bandwidth
    queue: str
    dispatch: str
    routing: str


def server_bandwidth(datacenter: Datacenter) -> Int64s:
    """The capacity of each server's own cables."""
    own = datacenter.cable_source < datacenter.servers
    bandwidth = np.zeros(datacenter.servers, np.int64)
    np.add.at(bandwidth, datacenter.cable_source[own], datacenter.cable_capacity[own])
    return bandwidth


def score_shift(capacities: Int64s) -> int:
    return max(0, int(capacities.max()).bit_length() - SCORE_BITS)


def per_largest(capacities: Int64s) -> float:
    largest = int(capacities.max()) >> score_shift(capacities)
    return 1 / largest if largest else 0.0


def pack_site(datacenter: Datacenter) -> Site:
    return Site(
        servers=datacenter.servers,
        radix=datacenter.radix,
        max_hops=6 if datacenter.radix else 0,
        cable_source=datacenter.cable_source,
        cable_capacity=datacenter.cable_capacity,
        total_cpu=int(datacenter.cpu.sum()),
        total_ram=int(datacenter.ram.sum()),
        cpu_shift=score_shift(datacenter.cpu),
        ram_shift=score_shift(datacenter.ram),
        bandwidth_shift=score_shift(server_bandwidth(datacenter)),
        per_cpu=per_largest(datacenter.cpu),
        per_ram=per_largest(datacenter.ram),
        per_gpu=per_largest(datacenter.gpu),
    )


def pack_demand(workload: Workload) -> Demand:
    members = np.argsort(workload.pod, kind="stable").astype(np.int32)
    first_member = np.zeros(workload.first_pod[-1] + 1, np.int32)
    np.cumsum(np.bincount(workload.pod), out=first_member[1:])

    def elastic(low: Int64s, high: Int64s) -> Elastic:
        return Elastic(
            request_min=group_sums(low, workload.first_container),
            pod_min=group_sums(low[members], first_member),
            pod_max=group_sums(high[members], first_member),
            container_min=low,
            container_max=high,
        )

    latest = workload.deadline - workload.walltime
    expiring = np.flatnonzero((workload.deadline != NO_DEADLINE) & (latest >= workload.submit))
    expiring = expiring[np.argsort(latest[expiring], kind="stable")]
    return Demand(
        requests=workload.requests,
        submit=workload.submit,
        walltime=workload.walltime,
        duration=workload.duration,
        first_pod=workload.first_pod,
        first_link=workload.first_link,
        first_member=first_member,
        members=members,
        cpu=elastic(workload.cpu_min, workload.cpu_max),
        ram=elastic(workload.ram_min, workload.ram_max),
        request_gpu=group_sums(workload.gpu, workload.first_container),
        pod_gpu=group_sums(workload.gpu[members], first_member),
        link_source=workload.pod[workload.link_source],
        link_target=workload.pod[workload.link_target],
        link_min=workload.link_min,
        link_max=workload.link_max,
        deadlines=len(expiring),
        expiring=expiring.astype(np.int32),
        latest_start=latest[expiring],
    )


def fates_on_arrival(datacenter: Datacenter, workload: Workload, demand: Demand) -> Int8s:
    fits_a_server = np.zeros(len(demand.pod_gpu), bool)
    kinds = zip(
        datacenter.cpu.tolist(), datacenter.ram.tolist(), datacenter.gpu.tolist(), strict=True
    )
    for cpu, ram, gpu in set(kinds):
        fits_a_server |= (
            (demand.cpu.pod_min <= cpu) & (demand.ram.pod_min <= ram) & (demand.pod_gpu <= gpu)
        )
    too_large = (
        (group_sums((~fits_a_server).astype(np.int64), demand.first_pod) > 0)
        | (demand.cpu.request_min > datacenter.cpu.sum())
        | (demand.ram.request_min > datacenter.ram.sum())
        | (demand.request_gpu > datacenter.gpu.sum())
    )
    fates = np.full(demand.requests, Fate.WAITING, np.int8)
    fates[workload.deadline - workload.walltime < workload.submit] = Fate.DEADLINE
    fates[too_large] = Fate.TOO_LARGE
    return fates


def pack_policy(
    datacenter: Datacenter, workload: Workload, demand: Demand, scheduler: Scheduler
) -> Policy:
    by_rank = QUEUE_ORDERS[scheduler.queue](workload, datacenter).astype(np.int32)
    rank = np.empty_like(by_rank)
    rank[by_rank] = np.arange(len(by_rank), dtype=np.int32)
    cpu, ram, fragmentation, bandwidth = (w / sum(scheduler.weights) for w in scheduler.weights)
    return Policy(
        placement=Placement[scheduler.placement.upper()].value,
        dispatch=Dispatch[scheduler.dispatch.upper()].value,
        routing=Routing[scheduler.routing.upper()].value,
        cpu_weight=cpu,
        ram_weight=ram,
        fragmentation_weight=fragmentation,
        bandwidth_weight=bandwidth,
        on_arrival=fates_on_arrival(datacenter, workload, demand),
        rank=rank,
        by_rank=by_rank,
    )
