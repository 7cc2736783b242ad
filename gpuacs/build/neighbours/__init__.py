"""A world of neighbours, as it is before the first event."""

from dataclasses import replace

import numpy as np

from gpuacs.build import state
from gpuacs.build.cluster import PackedDatacenter
from gpuacs.build.leases import usage_of
from gpuacs.build.model import pack_policy
from gpuacs.build.neighbours.blanks import int32s, int64s, no_chains, no_marks
from gpuacs.build.neighbours.crowd import new_crowd, reject_divided
from gpuacs.build.neighbours.plan import Plan
from gpuacs.build.neighbours.provider import new_provider
from gpuacs.engine.codes import GAUGES, NEVER
from gpuacs.engine.language import Int32s
from gpuacs.engine.model import Requests
from gpuacs.engine.world import Timeline
from gpuacs.engine.world import World as Core
from gpuacs.models.neighbours.pace import FULL, Pace
from gpuacs.models.neighbours.world import (
    Clusters,
    Meter,
    Pick,
    World,
)
from gpuacs.workload.generator import Random, Stream
from gpuacs.workload.table import group_sums, owners

PICKS = {pick.name.lower(): pick for pick in Pick if pick != Pick.RANKED}
STEADY_TAIL = 20  # a twentieth of the mean runtime


def new_pace(first_part: Int32s) -> Pace:
    requests = len(first_part) - 1
    return Pace(
        undivided=int((np.diff(first_part) == 1).all()),
        first_part=first_part,
        owner=owners(first_part),
        part_speed=int32s(first_part[-1], FULL),
        speed=int32s(requests),
        left=int64s(requests),
        since=int64s(requests),
        finish=int64s(requests),
        bound=int64s(requests),
        finishes=state.none_running(requests),
        place=int32s(requests),
        stale=no_marks(requests),
    )


def new_core(plan: Plan) -> Core:
    packed, scheduler, leases = plan.packed, plan.scheduler, plan.leases
    if scheduler.placement in PICKS:
        scheduler = replace(scheduler, placement="first_fit")
    cluster = leases.cluster if leases else packed.datacenter
    policy = pack_policy(cluster, plan.workload, plan.requests, scheduler)
    if leases:
        packed = PackedDatacenter(leases.nodes)
    if leases and (tenants := leases.terms.tenants) > 1:
        packed = replace(
            packed, group_of=np.arange(tenants, dtype=np.int32).repeat(cluster.servers)
        )
        policy.by_rank[:] = policy.by_rank[np.argsort(policy.by_rank % tenants, kind="stable")]
        policy.rank[policy.by_rank] = np.arange(plan.requests.count)
    return state.new_world(packed, plan.requests, policy)


def new_clusters(plan: Plan, core: Core) -> Clusters:
    demand, tenants = plan.requests, plan.leases.terms.tenants if plan.leases else 1
    dealt = np.bincount(np.arange(demand.count) % tenants, minlength=tenants)
    usage = int64s(0)
    if plan.leases:
        usage = group_sums(usage_of(plan.workload)[demand.members], demand.first_member)
    draws = len(demand.pod_gpu) if plan.scheduler.placement == "random" else 0
    return Clusters(
        tenants=tenants,
        nodes=core.cluster.servers // tenants,
        last_rank=(np.cumsum(dealt) - 1).astype(np.int32),
        least_cpu=int(demand.cpu.request_min.min(initial=NEVER)),
        running=int64s(tenants),
        free_cpu=np.full(tenants, core.cluster.total_cpu // tenants, np.int64),
        turn=int64s(tenants),
        draw=Random(plan.seed).fractions(Stream.SERVER, draws),
        residents=no_chains(core.cluster.servers, len(usage)),
        demand=usage,
        resumes=int64s(len(usage)),
    )


def steady_end(demand: Requests) -> int:
    """The paper's steady state ends a little after the last submit."""
    if not demand.count:
        return 0
    return int(demand.submit[-1]) + int(demand.duration.sum()) // (demand.count * STEADY_TAIL)


def new_meter(core: Core, hosts: int, requests: int) -> Meter:
    pods, rows = int(core.requests.first_pod[requests]), core.timeline.capacity
    return Meter(
        stale=no_marks(hosts),
        pods=int64s(hosts),
        unused=int64s(hosts),
        used=int64s(hosts),
        busy=np.zeros(hosts, np.int8),
        speed=int32s(hosts, FULL),
        since=int64s(hosts),
        work=np.zeros(hosts),
        busy_time=int64s(hosts),
        first_node=int32s(pods),
        first_host=int32s(pods),
        finish_order=int32s(requests),
        timeline=Timeline(rows, int64s(rows), np.zeros(rows * GAUGES)),
        steady_end=steady_end(core.requests),
        steady_work=np.zeros(1),
    )


def new_world(plan: Plan, outgrown: World | None = None) -> World:
    """With more room than an earlier try that stopped for lack of it."""
    core, crowd, workload = new_core(plan), new_crowd(plan), plan.workload
    requests = workload.requests if plan.leases else 0
    moves = 2 * int(workload.first_pod[requests])
    if outgrown:
        moves = state.GROWTH * outgrown.provider.moves.capacity
        if not plan.leases:
            core = state.new_world(plan.packed, plan.requests, core.policy, outgrown.core)
    if crowd.picky.any():
        reject_divided(crowd, plan, core.policy)
    provider = new_provider(plan.leases, requests, moves)
    return World(
        core=core,
        pick=PICKS.get(plan.scheduler.placement, Pick.RANKED).value,
        pace=new_pace(workload.first_container if plan.matrix else workload.first_pod),
        crowd=crowd,
        clusters=new_clusters(plan, core),
        provider=provider,
        meter=new_meter(core, provider.hosts, requests),
    )
