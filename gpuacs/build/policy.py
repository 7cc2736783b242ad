"""The read-only record of a scheduler, with all that can be worked out before the run."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gpuacs.build.interference import divided_pods
from gpuacs.build.problem import Problem
from gpuacs.datacenter.arrays import Datacenter
from gpuacs.engine.codes import OnNoRoute, Overrun, Placement, Routing, Status
from gpuacs.engine.language import Int8s
from gpuacs.engine.state.inputs import Policy
from gpuacs.scale import CORE
from gpuacs.workload.arrays import NO_DEADLINE, group_sums
from gpuacs.workload.generator import Random, Stream


def largest_kinds(datacenter: Datacenter) -> Iterator[tuple[int, int, int]]:
    """Yield the sizes of a few servers, such that every server is no larger than one of them."""
    cpu, ram, gpu = datacenter.cpu, datacenter.ram, datacenter.gpu
    while len(cpu):
        kind = int(np.argmax(cpu))
        yield int(cpu[kind]), int(ram[kind]), int(gpu[kind])
        larger = (ram > ram[kind]) | (gpu > gpu[kind])
        cpu, ram, gpu = cpu[larger], ram[larger], gpu[larger]


def have_any(problem: Problem, pods: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return whether each request has one of these pods."""
    if not pods.any():
        return np.zeros(problem.requests.count, bool)
    return group_sums(pods.astype(np.int64), problem.requests.first_pod) > 0


def are_too_large(problem: Problem) -> NDArray[np.bool_]:
    """Return whether each request has a pod that fits no server, or exceeds the total capacity."""
    requests, datacenter = problem.requests, problem.own_servers
    cpu, ram, gpu = requests.cpu.pod_min, requests.ram.pod_min, requests.pod_gpu
    fits_a_server = np.zeros(len(gpu), bool)
    for most_cpu, most_ram, most_gpu in largest_kinds(datacenter):
        fits_a_server |= (cpu <= most_cpu) & (ram <= most_ram) & (gpu <= most_gpu)
    total_cpu = datacenter.cpu.sum()
    if problem.workload.profiles:  # a VM needs a whole core
        total_cpu = np.where(problem.is_elastic, (datacenter.cpu // CORE).sum() * CORE, total_cpu)
    too_large: NDArray[np.bool_] = (
        have_any(problem, ~fits_a_server)
        | (requests.cpu.request_min > total_cpu)
        | (requests.ram.request_min > datacenter.ram.sum())
        | (requests.request_gpu > datacenter.gpu.sum())
    )
    return too_large


def statuses_on_arrival(problem: Problem, has_deadline: NDArray[np.bool_]) -> Int8s:
    """Return each request's status when it arrives: waiting, or the reason to reject it."""
    requests = problem.requests
    statuses = np.full(requests.count, Status.WAITING, np.int8)
    if problem.matrix:
        statuses[have_any(problem, divided_pods(problem, problem.matrix))] = Status.UNPLACEABLE
    statuses[has_deadline & (requests.latest_start < requests.submit)] = Status.DEADLINE
    statuses[are_too_large(problem)] = Status.TOO_LARGE
    return statuses


def pack_policy(problem: Problem, filters: bool) -> Policy:
    """Build the scheduler's record, with each request's status on arrival and its deadline."""
    scheduler, requests, latest = problem.scheduler, problem.requests, problem.requests.latest_start
    has_deadline = requests.deadline != NO_DEADLINE
    if problem.dispatch.is_elastic:  # it watches its jobs' deadlines itself
        has_deadline &= ~problem.is_elastic
    expiring = np.flatnonzero(has_deadline & (latest >= requests.submit))
    cpu, ram, fragmentation, bandwidth = (w / sum(scheduler.weights) for w in scheduler.weights)
    draws = scheduler.placement_code == Placement.RANDOM
    pods = len(requests.pod_gpu)
    return Policy(
        placement=scheduler.placement_code.value,
        dispatch=problem.dispatch.value,
        priority=scheduler.priority.value,
        routing=Routing[scheduler.routing.upper()].value,
        on_no_route=OnNoRoute[scheduler.on_no_route.upper()].value,
        overrun=Overrun[scheduler.overrun.upper()].value,
        filters=int(filters),
        cpu_weight=cpu,
        ram_weight=ram,
        fragmentation_weight=fragmentation,
        bandwidth_weight=bandwidth,
        on_arrival=statuses_on_arrival(problem, has_deadline),
        deadlines=len(expiring),
        expiring=expiring[np.argsort(latest[expiring], kind="stable")].astype(np.int32),
        draw=Random(problem.seed).fractions(Stream.SERVER, pods) if draws else np.zeros(0),
        parameters=np.array(scheduler.parameters, np.float64),
        plugin=scheduler.plugin,
    )
