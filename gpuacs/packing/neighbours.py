"""A world of neighbours, as it is before the first event."""

from dataclasses import dataclass, replace

import numpy as np

from gpuacs.engine.codes import GAUGES, NEVER, NONE, TOP, Fate
from gpuacs.engine.language import Int32s, Int64s
from gpuacs.engine.model import Demand, Policy
from gpuacs.engine.outlook import RESOURCES
from gpuacs.engine.world import Timeline
from gpuacs.engine.world import World as Core
from gpuacs.models.neighbours.lists import Chains, Marks
from gpuacs.models.neighbours.pace import FULL, Pace
from gpuacs.models.neighbours.world import (
    CLASH,
    COST_BITS,
    Clusters,
    Crowd,
    Meter,
    Moves,
    Pick,
    Provider,
    World,
)
from gpuacs.packing import state
from gpuacs.packing.leases import Leases, usage_of
from gpuacs.packing.model import Scheduler, pack_policy
from gpuacs.packing.site import PackedDatacenter
from gpuacs.workload.generator import Dice, Stream
from gpuacs.workload.matrix import Matrix
from gpuacs.workload.table import Workload, group_sums, owners

PICKS = {pick.name.lower(): pick for pick in Pick if pick != Pick.RANKED}
STEADY_TAIL = 20  # a twentieth of the mean runtime


@dataclass(frozen=True, eq=False)
class Plan:
    """All that a world is made from. At most one of the matrix and the leases is given."""

    packed: PackedDatacenter
    workload: Workload
    demand: Demand
    scheduler: Scheduler
    seed: int
    matrix: Matrix | None
    leases: Leases | None


def int32s(count: int, value: int = 0) -> Int32s:
    return np.full(count, value, np.int32) if value else np.zeros(count, np.int32)


def int64s(count: int) -> Int64s:
    return np.zeros(count, np.int64)


def no_chains(holders: int, items: int) -> Chains:
    return Chains(int32s(holders, NONE), int32s(items), int32s(items))


def no_marks(items: int) -> Marks:
    return Marks(np.zeros(items, np.int8), int32s(items))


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


def new_crowd(plan: Plan) -> Crowd:
    workload, matrix = plan.workload, plan.matrix or Matrix((), ())
    count, servers = len(matrix.classes), plan.packed.site.servers if plan.matrix else 0
    speeds = np.array(matrix.speeds, np.float64).reshape(count, count)
    clash = (speeds == 0) | (speeds.T == 0)
    cost = np.rint((1 / np.where(clash, 1, speeds) - 1) * 2**COST_BITS).astype(np.int64)
    class_of = int32s(len(workload.pod) if plan.matrix else 0, NONE)
    if plan.matrix and workload.class_of is not None:
        rows = [*map(matrix.classes.index, workload.class_names), NONE]
        class_of = np.array(rows, np.int32)[workload.class_of]
    barred = state.empty_ledger(plan.packed, plan.matrix is not None)
    barred.ram[:], barred.seen.gpu[:], barred.seen.count = NEVER, TOP, 0
    return Crowd(
        classes=count,
        cost=np.where(clash, CLASH, cost).ravel(),
        picky=clash.any(axis=1).astype(np.int8),
        class_of=class_of,
        residents=no_chains(servers, len(class_of)),
        burden=int64s(len(class_of)),
        barred=barred,
        room=int64s(count * RESOURCES),
        surveyed=np.full(count, NONE, np.int64),
        stale=no_marks(servers),
        affinity=int64s(servers),
        areas=np.zeros(2),
    )


def reject_divided(crowd: Crowd, plan: Plan, policy: Policy) -> None:
    """No server can take a pod whose own containers clash."""
    clash = (crowd.cost == CLASH).reshape(crowd.classes, crowd.classes)
    pod, pods = plan.workload.pod, len(plan.demand.pod_gpu)
    divided = np.zeros(pods, bool)
    for kind in np.intersect1d(np.flatnonzero(crowd.picky), crowd.class_of):
        foes = np.bincount(pod[np.append(clash[kind], False)[crowd.class_of]], minlength=pods)
        own = pod[crowd.class_of == kind]
        divided[own[foes[own] > clash[kind, kind]]] = True
    doomed = group_sums(divided.astype(np.int64), plan.demand.first_pod) > 0
    policy.on_arrival[doomed & (policy.on_arrival == Fate.WAITING)] = Fate.UNPLACEABLE


def new_core(plan: Plan) -> Core:
    packed, scheduler, leases = plan.packed, plan.scheduler, plan.leases
    if scheduler.placement in PICKS:
        scheduler = replace(scheduler, placement="first_fit")
    cluster = leases.cluster if leases else packed.datacenter
    policy = pack_policy(cluster, plan.workload, plan.demand, scheduler)
    if leases:
        packed = PackedDatacenter(leases.nodes)
    if leases and (tenants := leases.terms.tenants) > 1:
        packed = replace(
            packed, group_of=np.arange(tenants, dtype=np.int32).repeat(cluster.servers)
        )
        policy.by_rank[:] = policy.by_rank[np.argsort(policy.by_rank % tenants, kind="stable")]
        policy.rank[policy.by_rank] = np.arange(plan.demand.requests)
    return state.new_world(packed, plan.demand, policy)


def new_clusters(plan: Plan, core: Core) -> Clusters:
    demand, tenants = plan.demand, plan.leases.terms.tenants if plan.leases else 1
    pods, dealt = (
        len(demand.pod_gpu),
        np.bincount(np.arange(demand.requests) % tenants, None, tenants),
    )
    usage = int64s(0)
    if plan.leases:
        usage = group_sums(usage_of(plan.workload)[demand.members], demand.first_member)
    draws = pods if plan.scheduler.placement == "random" else 0
    return Clusters(
        tenants=tenants,
        nodes=core.site.servers // tenants,
        last_rank=(np.cumsum(dealt) - 1).astype(np.int32),
        least_cpu=int(demand.cpu.request_min.min(initial=NEVER)),
        running=int64s(tenants),
        free_cpu=np.full(tenants, core.site.total_cpu // tenants, np.int64),
        turn=int64s(tenants),
        draw=Dice(plan.seed).fractions(Stream.SERVER, draws),
        residents=no_chains(core.site.servers, len(usage)),
        demand=usage,
        resumes=int64s(len(usage)),
    )


def new_provider(leases: Leases | None, requests: int, moves: int) -> Provider:
    host_of = leases.host_of.copy() if leases else int32s(0)
    hosts, nodes = leases.hosts.servers if leases else 0, len(host_of)
    guests, order = no_chains(hosts, nodes), np.argsort(host_of, kind="stable")
    follows = host_of[order[1:]] == host_of[order[:-1]]
    guests.after[:] = guests.before[:] = NONE
    guests.after[order[:-1][follows]] = order[1:][follows]
    guests.before[order[1:][follows]] = order[:-1][follows]
    guests.first[host_of[guests.before == NONE]] = np.flatnonzero(guests.before == NONE)
    trigger, pod, source, target, source_host, target_host = (int32s(moves) for _ in range(6))
    return Provider(
        hosts=hosts,
        migration=leases.terms.migration if leases else 0,
        penalty=leases.terms.penalty if leases else 0,
        node_ram=int(leases.nodes.ram[0]) if leases else 0,
        capacity=leases.hosts.cpu if leases else int64s(0),
        vacancies=leases.vacancies.copy() if leases else int64s(0),
        load=int64s(hosts),
        guests=guests,
        host_of=host_of,
        node_load=int64s(nodes),
        node_resumes=int64s(nodes),
        held_until=int64s(nodes),
        starting=int32s(nodes, NONE),
        moves=Moves(
            moves,
            trigger,
            pod,
            source,
            target,
            source_host,
            target_host,
            int64s(moves),
            int64s(moves),
        ),
        successes=int32s(requests),
        failures=int32s(requests),
    )


def steady_end(demand: Demand) -> int:
    """The paper's steady state ends a little after the last submit."""
    if not demand.requests:
        return 0
    return int(demand.submit[-1]) + int(demand.duration.sum()) // (demand.requests * STEADY_TAIL)


def new_meter(core: Core, hosts: int, requests: int) -> Meter:
    pods, rows = int(core.demand.first_pod[requests]), core.timeline.capacity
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
        steady_end=steady_end(core.demand),
        steady_work=np.zeros(1),
    )


def new_world(plan: Plan, outgrown: World | None = None) -> World:
    """With more room than an earlier try that stopped for lack of it."""
    core, crowd, workload = new_core(plan), new_crowd(plan), plan.workload
    requests = workload.requests if plan.leases else 0
    moves = 2 * int(workload.first_pod[requests])
    if outgrown:
        moves = state.GROWTH * outgrown.provider.moves.capacity
        core = (
            core
            if plan.leases
            else state.new_world(plan.packed, plan.demand, core.policy, outgrown.core)
        )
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
