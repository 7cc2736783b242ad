"""Measuring how much of their maximums the accepted requests were granted."""

from gpuacs.engine.codes import Dispatch, Status, ThreadGroup
from gpuacs.engine.language import Int32s, Int64s, compiled, inlined
from gpuacs.engine.measure.row import Total
from gpuacs.engine.measure.statistics import record
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.reductions import sum_terms
from gpuacs.engine.threads import share, total
from gpuacs.engine.world import World


@inlined
@compiled
def sum_of(amounts: Int64s, first: Int32s, request: int) -> int:
    """Return the sum of an amount over a request's pods or links."""
    found = 0
    for at in range(first[request], first[request + 1]):
        found += int(amounts[at])
    return found


@hook(Part.UTILITY)
def measure_utility(world: World) -> None:
    """Measure the mean utility of the servers' resources, and that of bandwidth."""
    requests, granted, status = world.requests, world.allocations, world.schedule.status
    terms, pods, counted = world.scratch.reductions.terms, requests.first_pod, 0
    for request in share(requests.count, ThreadGroup.ALL):
        cpu, ram = (
            sum_of(requests.cpu.pod_max, pods, request),
            sum_of(requests.ram.pod_max, pods, request),
        )
        has_gpu = int(requests.request_gpu[request] > 0)
        shares = sum_of(granted.cpu, pods, request) / max(cpu, 1)
        shares += sum_of(granted.ram, pods, request) / max(ram, 1)
        asked_for = int(cpu > 0) + int(ram > 0) + has_gpu
        counts = status[request] == Status.STARTED and asked_for > 0
        terms[request] = (shares + has_gpu) / asked_for if counts else 0.0
        counted += int(counts)
    record(world, Total.UTILITY, sum_terms(world, requests.count), total(counted, ThreadGroup.ALL))

    counted, reserves = 0, world.options.jobs > 0 and world.policy.dispatch != Dispatch.PSP
    for request in share(requests.count, ThreadGroup.ALL):
        got = sum_of(granted.bandwidth, requests.first_link, request)
        most = sum_of(requests.link_max, requests.first_link, request)
        if reserves and granted.crossings[request] > 0:
            got += int(granted.vm_bandwidth[request])
            most += int(world.options.bandwidth[world.options.first[request + 1] - 1])
        counts = status[request] == Status.STARTED and most > 0
        terms[request] = got / most if counts else 0.0
        counted += int(counts)
    counted = total(counted, ThreadGroup.ALL)
    record(world, Total.LINK_UTILITY, sum_terms(world, requests.count), counted)
