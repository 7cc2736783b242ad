"""Keeping the plans of `easy`, `reserve` and `slurm` in step with what happens."""

from gpuacs.engine.codes import NONE, Dispatch
from gpuacs.engine.dispatch import reservations, shadow
from gpuacs.engine.dispatch.slurm import running
from gpuacs.engine.language import compiled, same
from gpuacs.engine.requests import has_elastic_dispatch, is_elastic, tenant_of
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.world import World


@compiled
def add(world: World, limit: FreeResources, request: int) -> None:
    """Enter a request that has started in the plans."""
    if world.policy.dispatch == Dispatch.EASY:
        shadow.add_started(world, request, not same(limit, world.live))
    elif world.policy.dispatch == Dispatch.RESERVE:
        reservations.add_started(world, request)
    elif world.policy.dispatch == Dispatch.SLURM:
        running.add_started(world, request)


@compiled
def release(world: World, request: int, stops: bool) -> None:
    """Take a running request out of the plans, as it stops or its servers or end will change."""
    if world.policy.dispatch == Dispatch.EASY:
        shadow.remove_running(world, request)
    elif world.policy.dispatch == Dispatch.RESERVE:
        reservations.release_rest(world, request, stops)
    elif world.policy.dispatch == Dispatch.SLURM and stops:
        running.remove_stopped(world, request)


@compiled
def restore(world: World, request: int) -> None:
    """Enter a request again after such a change, and have the other plans adapt to it."""
    if world.policy.dispatch == Dispatch.EASY:
        shadow.restore_running(world, request)
    elif world.policy.dispatch == Dispatch.RESERVE:
        reservations.restore_running(world, request)


@compiled
def cancel(world: World, request: int) -> None:
    """Drop the reservation of a waiting request that is being rejected."""
    if world.policy.dispatch == Dispatch.EASY:
        tenant = tenant_of(world, request)
        if world.backfill.holder[tenant] == request:
            shadow.drop_reservation(world, tenant)
    elif world.policy.dispatch == Dispatch.RESERVE:
        reservations.cancel(world, request)


@compiled
def vacate(world: World, server: int) -> None:
    """Drop the reservations that may count on a server that has gone down. NONE is a cable."""
    if world.policy.dispatch == Dispatch.EASY:
        tenants = world.tenants
        for tenant in range(tenants.count):
            if tenants.count == 1 or server == NONE or tenants.of_server[server] == tenant:
                shadow.drop_reservation(world, tenant)
    elif world.policy.dispatch == Dispatch.RESERVE:
        reservations.cancel_on(world, server)


@compiled
def chooses_option(world: World, request: int) -> bool:
    """Whether the dispatch, and not the walltime, decides when the request is too late."""
    return has_elastic_dispatch(world) and is_elastic(world, request)
