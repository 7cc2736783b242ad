"""The read-only records of a workload and a scheduler."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpuacs.build.cluster import firsts
from gpuacs.build.plugin import Plugin
from gpuacs.build.queue_order import QUEUE_ORDERS, QueueOrder
from gpuacs.datacenter.table import Datacenter
from gpuacs.engine.codes import NEVER, Dispatch, OnNoRoute, Placement, Routing, Status
from gpuacs.engine.language import Int8s, Int64s
from gpuacs.engine.model import Elastic, Policy, Requests
from gpuacs.workload.table import NO_DEADLINE, Workload, group_sums


@dataclass(frozen=True)
class Scheduler:
    placement: str
    weights: tuple[float, float, float, float]  # CPU, memory, fragmentation, bandwidth
    queue: str | QueueOrder
    dispatch: str
    routing: str
    plugin: Plugin | None = None  # a user's own placement
    parameters: tuple[float, ...] = ()
    on_no_route: str = "retry"


def pack_demand(workload: Workload) -> Requests:
    members = np.argsort(workload.pod, kind="stable")
    first_member = firsts(workload.pod, int(workload.first_pod[-1]))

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
    return Requests(
        count=workload.requests,
        most_pods=int(np.diff(workload.first_pod).max(initial=0)),
        most_links=int(np.diff(workload.first_link).max(initial=0)),
        submit=workload.submit,
        walltime=workload.walltime,
        duration=workload.duration,
        latest_start=np.minimum(latest, NEVER - 1),
        first_pod=workload.first_pod,
        first_link=workload.first_link,
        first_member=first_member,
        members=members.astype(np.int32),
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
    )


def largest_kinds(datacenter: Datacenter) -> Iterator[tuple[int, int, int]]:
    """Servers enough that each of the others is no larger than one of them in any resource."""
    cpu, ram, gpu = datacenter.cpu, datacenter.ram, datacenter.gpu
    while len(cpu):
        kind = int(np.argmax(cpu))
        yield int(cpu[kind]), int(ram[kind]), int(gpu[kind])
        larger = (ram > ram[kind]) | (gpu > gpu[kind])
        cpu, ram, gpu = cpu[larger], ram[larger], gpu[larger]


def statuses_on_arrival(datacenter: Datacenter, workload: Workload, requests: Requests) -> Int8s:
    fits_a_server = np.zeros(len(requests.pod_gpu), bool)
    for cpu, ram, gpu in largest_kinds(datacenter):
        fits_a_server |= (
            (requests.cpu.pod_min <= cpu)
            & (requests.ram.pod_min <= ram)
            & (requests.pod_gpu <= gpu)
        )
    too_large = (
        (group_sums((~fits_a_server).astype(np.int64), requests.first_pod) > 0)
        | (requests.cpu.request_min > datacenter.cpu.sum())
        | (requests.ram.request_min > datacenter.ram.sum())
        | (requests.request_gpu > datacenter.gpu.sum())
    )
    statuses = np.full(requests.count, Status.WAITING, np.int8)
    statuses[requests.latest_start < workload.submit] = Status.DEADLINE
    statuses[too_large] = Status.TOO_LARGE
    return statuses


def pack_policy(
    datacenter: Datacenter, workload: Workload, requests: Requests, scheduler: Scheduler
) -> Policy:
    order = QUEUE_ORDERS[scheduler.queue] if isinstance(scheduler.queue, str) else scheduler.queue
    by_rank = order(workload, datacenter).astype(np.int32)
    rank = np.empty_like(by_rank)
    rank[by_rank] = np.arange(len(by_rank), dtype=np.int32)
    cpu, ram, fragmentation, bandwidth = (w / sum(scheduler.weights) for w in scheduler.weights)
    return Policy(
        placement=Placement[scheduler.placement.upper()].value,
        dispatch=Dispatch[scheduler.dispatch.upper()].value,
        routing=Routing[scheduler.routing.upper()].value,
        on_no_route=OnNoRoute[scheduler.on_no_route.upper()].value,
        cpu_weight=cpu,
        ram_weight=ram,
        fragmentation_weight=fragmentation,
        bandwidth_weight=bandwidth,
        on_arrival=statuses_on_arrival(datacenter, workload, requests),
        rank=rank,
        by_rank=by_rank,
        parameters=np.array(scheduler.parameters, np.float64),
        plugin=Plugin() if scheduler.placement == "locality" else scheduler.plugin,
    )
