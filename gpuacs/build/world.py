"""Building a world: all the state of a run, as it is before the first event."""

from dataclasses import replace

import numpy as np

from gpuacs.build import gpus, rules, virtualization
from gpuacs.build.energy import new_energy
from gpuacs.build.features import extras_of, requests_of, state_of_features, state_of_rules
from gpuacs.build.flows import new_flows
from gpuacs.build.interference import new_interference
from gpuacs.build.logs import GROWTH, empty_logs, lengthen
from gpuacs.build.memory import Allocator, Slab, aligned, blank, int32s, int64s, no_marks
from gpuacs.build.own import state_of_policies, with_room_for_pins
from gpuacs.build.parts import INTERRUPTING, parts_for
from gpuacs.build.policy import pack_policy
from gpuacs.build.problem import Problem
from gpuacs.build.queue import empty_queue, new_tenants
from gpuacs.build.queue_index import empty_queue_index, pack_index_settings
from gpuacs.build.requests import pack_options
from gpuacs.build.reservations import empty_reservations
from gpuacs.build.scratch import new_scratch
from gpuacs.build.setup import (
    new_arrivals,
    new_fill_curve,
    new_measures,
    new_reductions,
    pack_generator,
    pack_setup,
)
from gpuacs.engine.codes import GAUGES, NEVER, NONE, Dispatch, Stop
from gpuacs.engine.language import Int32s, Int64s
from gpuacs.engine.parts import USERS, Part
from gpuacs.engine.placement.own.views import POD_FIELDS, SERVER_FIELDS
from gpuacs.engine.slowdown.progress import FULL
from gpuacs.engine.state.failures import OutageTable
from gpuacs.engine.state.inputs import Cluster, Extras, Hierarchy, TreeLayout
from gpuacs.engine.state.queue import (
    Backfill,
    ElasticPass,
    Tenants,
)
from gpuacs.engine.state.resources import JOURNAL, Candidates, Criterion, FreeResources
from gpuacs.engine.state.running import Heap, LinkShares, Progress, Speeds
from gpuacs.engine.state.schedule import Allocations, Schedule, Timeline
from gpuacs.engine.world import World
from gpuacs.workload.arrays import owners

TIMELINE_ROWS = 2048  # even, since rows merge in pairs
FILTERING = {"closures", "outages", "sleep"}  # the records that the filter reads
CREDIT = 2**59  # of a shared cable, which is more than all links can ask of it
FIRST_GUESS_STEPS = 2**20  # a run that fills its arena is repeated with a larger one


def criterion(amounts: Int64s, shift: int) -> Criterion:
    values = amounts >> shift
    return Criterion(aligned(values.astype(np.int32)), int(values @ values))


def all_free(problem: Problem, extras: Extras) -> FreeResources:
    """Return the free resources of an empty data centre.

    If the last servers are identical, rankings scan only the first that has never been used.
    Tenants, outages, sites and extra resources set servers apart, so with those all are scanned.
    """
    packed, cluster, scale = problem.packed, problem.packed.cluster, problem.packed.cluster.scale
    cpu, ram, gpu, bandwidth = (amounts.copy() for amounts in packed.capacities)
    are_alike = not (problem.leases or problem.has_outages or problem.extras or problem.site)
    are_alike = are_alike and not (problem.spreads or problem.power_down or problem.has_shares)
    scanned = packed.first_of_last_kind + 1 if are_alike else cluster.servers
    seen = Candidates(
        cpu=criterion(cpu, scale.cpu_shift),
        ram=criterion(ram, scale.ram_shift),
        pods=criterion(np.zeros_like(cpu), 0),
        bandwidth=criterion(bandwidth, scale.bandwidth_shift),
        gpu=aligned(gpu.astype(np.int32)),
        count=scanned,
        repeats=cluster.servers - scanned,
    )
    amounts = cpu, ram, extras.capacity.copy(), cluster.cable_capacity.copy(), bandwidth
    totals = cluster.total_cpu, cluster.total_ram, cluster.total_gpu
    return FreeResources(*amounts, seen, int32s(JOURNAL), *totals, CREDIT * problem.shares_cables)


def empty_allocations(
    problem: Problem, cluster: Cluster, held: int, memory: Allocator
) -> Allocations:
    pods, links = len(problem.requests.pod_gpu), len(problem.requests.link_min)
    jobs, crossings = 0, 0
    if problem.workload.profiles:
        jobs, crossings = problem.requests.count, pods * problem.packed.tree.levels
    return Allocations(
        server=memory.zeros(pods, np.int32),
        cpu=memory.zeros(pods, np.int64),
        ram=memory.zeros(pods, np.int64),
        cpu_step=memory.zeros(pods, np.int8),
        ram_step=memory.zeros(pods, np.int8),
        device=memory.zeros(held, np.int32),
        bandwidth=memory.zeros(links, np.int64),
        hops=memory.zeros(links, np.int32),
        path=memory.zeros(links * cluster.max_hops, np.int32),
        vm_bandwidth=int64s(jobs),
        crossings=int32s(jobs),
        crossed=memory.zeros(crossings, np.int32),
        below=memory.zeros(crossings, np.int32),
    )


def first_options(problem: Problem) -> Int32s:
    """Return the option with which each elastic job begins.

    That is the lowest under JSA, the top one under PSP (sharing may give a job that much), and
    otherwise the nominal one.
    """
    if not (profiles := problem.workload.profiles):
        return int32s(0)
    lowest, top = profiles.first_option[:-1], profiles.first_option[1:] - 1
    own = {Dispatch.JSA: lowest, Dispatch.PSP: top}.get(problem.dispatch, lowest + profiles.nominal)
    return (own * problem.is_elastic).astype(np.int32)


def empty_backfill(tenants: Tenants, shadow: FreeResources, reserved: Allocations) -> Backfill:
    requests = int(tenants.last_rank[-1]) + 1
    return Backfill(
        shadow=shadow,
        reserved=reserved,
        end=int64s(requests),
        request=int32s(requests),
        first=np.append(0, tenants.last_rank[:-1] + 1).astype(np.int32),
        held=int32s(tenants.count),
        count=int32s(tenants.count),
        horizon=int64s(tenants.count, NONE),
        holder=int32s(tenants.count, NONE),
        reserved_at=int64s(tenants.count, NEVER),
    )


def new_elastic_pass(problem: Problem, option: Int32s) -> ElasticPass:
    count, profiles = problem.requests.count, problem.workload.profiles
    assert profiles
    latest = np.where(problem.is_elastic, problem.requests.deadline - profiles.time[option], NEVER)
    return ElasticPass(latest, int32s(count), int64s(count), int64s(count), started=int32s(count))


def new_progress(problem: Problem) -> Progress:
    """Make the state of work and rate, with speeds for each source of slowdown in use."""

    def speeds(is_used: object, first: Int32s) -> Speeds:
        return (
            Speeds(1, first, owners(first), int32s(first[-1], FULL)) if is_used else blank(Speeds)
        )

    workload, count = problem.workload, problem.requests.count
    plans = problem.dispatch in (Dispatch.EASY, Dispatch.RESERVE)
    has_limits = plans or problem.scheduler.overrun == "kill"
    return Progress(
        is_used=1,
        undivided=int(not problem.matrix and problem.requests.most_pods == 1),
        has_limits=int(has_limits),
        by_interference=speeds(problem.matrix, workload.first_container.copy()),
        by_host=speeds(problem.leases, workload.first_pod.copy()),
        by_network=speeds(problem.shares_cables, np.arange(count + 1, dtype=np.int32)),
        transfers=int32s(count * problem.shares_cables),
        rate=int32s(count),
        left=int64s(count),
        since=int64s(count),
        limit=int64s(count * has_limits),
        bound=int64s(count),
        stale=no_marks(count),
    )


def new_link_shares(cables: int, requests: int) -> LinkShares:
    bandwidth, time, since = (int64s(requests) for _ in range(3))
    return LinkShares(int64s(cables), int32s(requests), bandwidth, time, since, np.zeros(requests))


def parts_of(problem: Problem) -> Part:
    """Return the parts of the engine that a problem needs."""
    parts = parts_for(
        problem.physical,
        problem.scheduler,
        grouped=problem.packed.grouped,
        has_ordinary=problem.workload.has_ordinary_requests,
        has_elastic=problem.workload.profiles is not None,
        matrix=problem.matrix,
        virtualization=problem.leases.settings if problem.leases else None,
        has_links=not problem.site or problem.requests.most_links > 0,
        site=problem.site,
    )
    if rules.has_holds(problem):
        parts |= Part.RULES
    if problem.recipe:
        parts |= Part.GENERATOR
    for is_needed, more in (
        (problem.has_outages, Part.OUTAGES),
        (problem.accounts_capacity, INTERRUPTING),
        (problem.has_outages or problem.extras or problem.power_down, Part.FILTER),
        (problem.has_shares, Part.DEVICES | Part.FILTER),
        (gpus.tracks_stranding(problem), Part.DEVICES),
        (problem.shares_cables, Part.FLOWS | Part.PROGRESS | Part.OUTCOMES),
        (problem.kubernetes, Part.KUBERNETES | Part.FILTER),
    ):
        parts |= more if is_needed else parts
    return parts


def table_sizes(problem: Problem, outgrown: World | None) -> tuple[Cluster, int]:
    """Return the cluster, with the longest path that it has room for, and the arena's size.

    Whichever of the two stopped the `outgrown` run is made larger.
    """
    cluster, requests = problem.packed.cluster, problem.requests
    if problem.dispatch == Dispatch.HOST and not cluster.radix:  # such a run cannot begin again
        cluster = replace(cluster, max_hops=min(problem.packed.datacenter.nodes, cluster.cables))
    steps = min(FIRST_GUESS_STEPS, 64 * (len(requests.pod_gpu) + len(requests.link_min) + 1))
    if outgrown:
        hops = outgrown.cluster.max_hops * (GROWTH if outgrown.done == Stop.PATH_TOO_LONG else 1)
        cluster, steps = replace(cluster, max_hops=hops), outgrown.reservations.profiles.arena_size
        steps *= GROWTH if outgrown.done == Stop.ARENA_FULL else 1
    return cluster, steps


def new_world(
    problem: Problem, outgrown: World | None = None, memory: Allocator | None = None
) -> World:
    """Build a run's state, ready for the engine to set up.

    `outgrown` is an earlier try that stopped for lack of room. `memory` gives the large arrays.
    """
    packed, requests, count = problem.packed, requests_of(problem), problem.requests.count
    parts, (extras, devices), memory = parts_of(problem), extras_of(problem), memory or Slab()
    held = int(devices.first_held[-1]) if devices.count else 0
    (cluster, steps), leases = table_sizes(problem, outgrown), problem.leases
    rows, queue = min(TIMELINE_ROWS, 4 * count + 2), empty_queue(problem, memory)
    tenants = new_tenants(problem)
    index_settings, option = (
        pack_index_settings(problem, 1 if leases else tenants.count),
        first_options(problem),
    )
    plans_by_network = Part.LOCALITY in parts and not leases
    hierarchy = packed.hierarchy if plans_by_network or Part.OWN in parts else blank(Hierarchy)
    items = max(count, rows, problem.physical.servers)
    reductions = new_reductions(items, memory, count * (Part.SIZES in parts))

    optional = state_of_rules(problem, parts)
    has_rules = bool(optional) or (tenants.count > 1 and not leases)
    optional |= state_of_features(problem, parts, memory) | state_of_policies(problem, parts)
    filters = bool(
        extras.count or problem.spreads or optional.keys() & FILTERING or problem.kubernetes
    )
    outages = optional["outages"].table if problem.has_outages else blank(OutageTable)
    logs = empty_logs(requests, Part.RESTARTS in parts, Part.MIGRATION in parts, outages, memory)
    if Part.EASY in parts:
        reserved = empty_allocations(problem, cluster, held, memory)
        optional["backfill"] = empty_backfill(tenants, all_free(problem, extras), reserved)
    if Part.RESERVE in parts:
        optional["reservations"] = empty_reservations(
            problem, extras, all_free(problem, extras), steps
        )
    if Part.ELASTIC_DISPATCH in parts:
        optional["elastic_pass"] = new_elastic_pass(problem, option)
    if Part.PROGRESS in parts:
        optional["progress"] = new_progress(problem)
    if Part.FLOWS in parts:
        optional["flows"] = new_flows(problem, cluster.max_hops, memory)
    if Part.LINK_SHARES in parts:
        optional["link_shares"] = new_link_shares(cluster.cables, count)
    if leases:
        optional["nodes"] = virtualization.new_nodes(problem)
        optional["provider"] = virtualization.new_provider(leases)
        optional["meter"] = virtualization.new_meter(requests, leases.hosts.servers, rows)

    return blank(
        World,
        parts=parts.value,
        cluster=cluster,
        extras=extras,
        devices=devices,
        groups=packed.groups,
        hierarchy=hierarchy,
        tree=packed.tree if problem.workload.profiles else blank(TreeLayout),
        requests=with_room_for_pins(problem, requests),
        options=pack_options(problem.workload),
        policy=pack_policy(problem, filters, has_rules),
        index_settings=index_settings,
        generator=pack_generator(problem.recipe, problem.workload.gpu),
        setup=pack_setup(problem),
        arrivals=new_arrivals(problem, memory),
        measures=new_measures(problem, memory),
        energy=new_energy(problem, memory),
        fill=new_fill_curve(problem, memory),
        live=all_free(problem, extras),
        allocations=empty_allocations(problem, cluster, held, memory),
        logs=lengthen(outgrown.logs, keep_rows=False) if outgrown and logs.may_fill else logs,
        timeline=Timeline(
            rows, memory.zeros(rows, np.int64), memory.zeros(rows * GAUGES, np.float64)
        ),
        schedule=Schedule(
            status=memory.zeros(count, np.int8),
            decided_at=memory.zeros(count, np.int64),
            order=memory.zeros(count, np.int32),
            planned_end=memory.zeros(count * bool(parts & (Part.EASY | Part.RESERVE)), np.int64),
            option=option,
        ),
        queue=queue,
        queue_index=empty_queue_index(index_settings, queue, requests.most_pods, memory),
        tenants=tenants,
        finishes=Heap(
            time=memory.zeros(count, np.int64),
            request=memory.zeros(count, np.int32),
            position=memory.zeros(count * (Part.PROGRESS in parts), np.int32),
        ),
        interference=new_interference(problem),
        scratch=new_scratch(problem, parts, extras, hierarchy.count, reductions),
        failed_call=np.zeros((SERVER_FIELDS + POD_FIELDS) * bool(parts & USERS)),
        **optional,
    )
