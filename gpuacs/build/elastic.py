"""From a tree and elastic jobs to the world of that model."""

from typing import Any

import numpy as np

from gpuacs.build.state import TIMELINE_ROWS
from gpuacs.datacenter.table import Datacenter
from gpuacs.engine.codes import GAUGES, NONE
from gpuacs.engine.language import Int32s
from gpuacs.engine.world import Allocations, Schedule, Timeline
from gpuacs.models.elastic.world import (
    SLOT,
    Clusters,
    JobList,
    Jobs,
    Mode,
    Order,
    Pace,
    Policy,
    Search,
    Tree,
    Usage,
    World,
)
from gpuacs.workload.profiles import NO_PROFILES, Profiles
from gpuacs.workload.table import Workload

DISPATCHES = {
    "jsa": Policy(Mode.ELASTIC, Order.REWARD_PER_TIME_LEFT),
    "oktopus_edf": Policy(Mode.NOMINAL, Order.DEADLINE),
    "oktopus": Policy(Mode.NOMINAL, Order.ARRIVAL),
    "psp": Policy(Mode.SHARED, Order.ARRIVAL),
}


def pack_tree(datacenter: Datacenter) -> Tree:
    """Of a `tree` topology, whose cables are in the order of their lower ends."""
    parent, slots = datacenter.cable_target, datacenter.cpu // SLOT
    first_node = [0]
    while first_node[-1] < len(parent):
        first_node.append(int(parent[first_node[-1]]))
    return Tree(
        levels=len(first_node) - 1,
        first_node=np.array([*first_node, datacenter.nodes], np.int32),
        first_child=np.searchsorted(parent, np.arange(datacenter.nodes + 1)).astype(np.int32),
        parent=np.append(parent, NONE).astype(np.int32),
        capacity=np.append(datacenter.cable_capacity, 0),
        server_slots=slots,
        most_slots=int(slots.max()),
        slots=int(slots.sum()),
    )


def idle(tree: Tree) -> Usage:
    free_slots = np.zeros_like(tree.capacity)
    free_slots[: len(tree.server_slots)] = tree.server_slots
    for level in range(tree.levels):
        nodes = slice(*tree.first_node[level : level + 2])
        np.add.at(free_slots, tree.parent[nodes], free_slots[nodes])
    return Usage(free_slots, tree.capacity.copy(), np.zeros_like(free_slots))


def pack_jobs(workload: Workload, profiles: Profiles) -> Jobs:
    return Jobs(
        count=workload.requests,
        submit=workload.submit,
        deadline=workload.deadline,
        first_vm=workload.first_container,
        reward=profiles.reward,
        first_option=profiles.first_option,
        bandwidth=profiles.bandwidth,
        time=profiles.time,
    )


def first_options(profiles: Profiles, mode: int) -> Int32s:
    """Sharing may give a job its top option, so it is too late only if that is."""
    lowest, top = profiles.first_option[:-1], profiles.first_option[1:] - 1
    chosen = {Mode.ELASTIC: lowest, Mode.NOMINAL: lowest + profiles.nominal, Mode.SHARED: top}
    return chosen[Mode(mode)].astype(np.int32)


def new_world(datacenter: Datacenter, workload: Workload, policy: Policy) -> World:
    profiles = workload.profiles or NO_PROFILES
    tree, jobs, vms = pack_tree(datacenter), pack_jobs(workload, profiles), len(workload.pod)
    rows = min(TIMELINE_ROWS, 4 * jobs.count + 2)

    def by_job(kind: type) -> Any:
        return np.zeros(jobs.count, kind)

    no_steps, no_links = np.zeros(vms, np.int8), np.zeros(0, np.int32)
    return World(
        tree=tree,
        jobs=jobs,
        policy=policy,
        usage=idle(tree),
        search=Search(*np.zeros((3, datacenter.nodes), np.int64)),
        clusters=Clusters(by_job(np.int32), *np.zeros((2, vms * tree.levels), np.int32)),
        pace=Pace(
            option=first_options(profiles, policy.mode),
            finish=by_job(np.int64),
            bandwidth=by_job(np.int64),
            time=by_job(np.int64),
            since=by_job(np.int64),
            volume=by_job(np.float64),
        ),
        waiting=JobList(by_job(np.int32)),
        candidates=JobList(by_job(np.int32)),
        priority=by_job(np.float64),
        running=JobList(by_job(np.int32)),
        schedule=Schedule(by_job(np.int8), by_job(np.int64), by_job(np.int32)),
        allocations=Allocations(
            server=np.zeros(vms, np.int32),
            cpu=workload.cpu_min,
            ram=workload.ram_min,
            cpu_step=no_steps,
            ram_step=no_steps,
            bandwidth=workload.link_min,
            hops=no_links,
            path=no_links,
        ),
        timeline=Timeline(rows, np.zeros(rows, np.int64), np.zeros(rows * GAUGES)),
        now=int(jobs.submit[0]) if jobs.count else 0,
    )
