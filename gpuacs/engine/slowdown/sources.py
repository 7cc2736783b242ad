"""Telling each source of slowdown what starts and stops, and asking it for new rates.

Interference, an overloaded host and shared cables each give the request's members a speed, and
`progress` combines those into its rate. `psp` changes how much work a job has left.
"""

from gpuacs.engine import restarts, sleep
from gpuacs.engine.codes import Dispatch
from gpuacs.engine.migration import provider
from gpuacs.engine.network.flows import hooks as flows
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.requests import is_elastic
from gpuacs.engine.slowdown import hosts, interference, link_shares, progress
from gpuacs.engine.world import World


@hook(Part.PROGRESS)
def add(world: World, request: int) -> None:
    """Tell each source of slowdown that a request has started."""
    if world.sleep.is_used:
        sleep.occupy(world, request, 1)
    progress.begin(world, request)
    if world.flows.is_used:
        flows.add_request(world, request, 1)
    if world.interference.classes > 0:
        interference.add_request(world, request, 1)
    if world.policy.dispatch == Dispatch.PSP and is_elastic(world, request):
        link_shares.add_job(world, request, 1)
    if world.provider.hosts > 0:
        provider.admit(world, request)


@hook(Part.PROGRESS)
def remove(world: World, request: int, cause: int) -> None:
    """Tell each source of slowdown that a request has stopped."""
    if world.flows.is_used:
        flows.add_request(world, request, -1)
    progress.end(world, request)
    if world.sleep.is_used:
        sleep.occupy(world, request, -1)
        log, row = world.logs.attempts, world.logs.attempts.count - 1
        log.start[row] = min(log.start[row] + world.sleep.delay[request], world.now)
    if world.restarts.is_used:
        restarts.end_attempt(world, request, cause)
    if world.interference.classes > 0:
        interference.add_request(world, request, -1)
    if world.policy.dispatch == Dispatch.PSP and is_elastic(world, request):
        link_shares.add_job(world, request, -1)
    if world.provider.hosts > 0:
        provider.release(world, request)


@hook(Part.PROGRESS)
def update_rates(world: World) -> None:
    """Have each source recompute the speeds that changed in this instant, and combine them."""
    if world.policy.dispatch == Dispatch.PSP:
        link_shares.reshare(world)
    if world.interference.classes > 0:
        interference.update_speeds(world)
    if world.provider.hosts > 0:
        hosts.update_speeds(world)
    if world.flows.is_used:
        flows.reshare(world)
    progress.combine_speeds(world)


@hook(Part.PROGRESS)
def integrate_sources(world: World, until: int) -> None:
    if world.interference.classes > 0:
        interference.integrate(world, until)
    if world.provider.hosts > 0:
        hosts.integrate(world, until)
