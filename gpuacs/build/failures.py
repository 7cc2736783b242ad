"""The state of outages, checkpoints and sleeping servers before the first event."""

import numpy as np

from gpuacs.build.conditions import Checkpoints, Downtimes, Failures, PowerDown
from gpuacs.build.memory import Allocator, int32s, int64s
from gpuacs.build.problem import Problem
from gpuacs.engine.codes import END_OF_TIME, WHOLE_GPU
from gpuacs.engine.language import Int64s
from gpuacs.engine.state.failures import Outages, OutageTable, Restarts, Sleep
from gpuacs.engine.state.running import Heap
from gpuacs.workload.arrays import firsts_of

NO_DOWNTIMES = Downtimes(int32s(0), int64s(0), int64s(0))


def server_sizes(problem: Problem) -> Int64s:
    """Return each server's thousandths of GPUs if the run is about GPUs, or else of cores."""
    datacenter = problem.packed.datacenter
    return datacenter.gpu * WHOLE_GPU if problem.is_about_gpus else datacenter.cpu


def new_outages(problem: Problem) -> Outages:
    datacenter, listed = problem.packed.datacenter, problem.downtimes or NO_DOWNTIMES
    servers, nodes, cables = datacenter.servers, datacenter.nodes, len(datacenter.cable_capacity)
    time = np.concatenate((listed.down, listed.up)).astype(np.int64)
    order, every = np.argsort(time, kind="stable"), np.arange(cables)
    unit = np.concatenate(
        (datacenter.cable_source, datacenter.cable_target, nodes + every), dtype=np.int64
    )
    by_unit = np.flatnonzero(unit >= servers)
    by_unit = by_unit[np.argsort(unit[by_unit], kind="stable")]
    random = problem.failures or Failures()
    means = [
        (0, 0) if not each else (each.mtbf, each.repair)
        for each in (random.servers, random.switches, random.cables)
    ]
    mtbf, repair = np.repeat(
        np.array(means, np.float64), (servers, nodes - servers, cables), axis=0
    ).T
    drawn = np.flatnonzero(mtbf).astype(np.int32)
    table = OutageTable(
        listed=len(time),
        time=time[order],
        unit=np.tile(listed.unit, 2)[order].astype(np.int32),
        change=np.where(order < len(listed.down), 1, -1).astype(np.int8),
        drawn=len(drawn),
        drawn_unit=drawn,
        mtbf=mtbf[drawn],
        repair=repair[drawn],
        first_cable=firsts_of(np.bincount(unit[by_unit], minlength=nodes + cables)),
        cables=np.tile(every, 3)[by_unit].astype(np.int32),
        size=server_sizes(problem).copy(),
    )
    due = Heap(int64s(len(drawn)), int32s(len(drawn)), int32s(0))
    return Outages(1, table, due, int64s(len(drawn)), int32s(servers), int32s(cables))


def checkpoints_of(problem: Problem) -> Checkpoints:
    return problem.failures.checkpoints if problem.failures else Checkpoints()


def intervals(problem: Problem) -> Int64s:
    """Return each request's work between checkpoints. Each pod is taken to have its own server."""
    given, pods = checkpoints_of(problem), np.diff(problem.requests.first_pod)
    if isinstance(given.interval, int):
        return np.where(problem.is_elastic, 0, given.interval)
    mttf = given.mtbf / np.minimum(pods, problem.packed.cluster.servers)
    interval, ratio = np.sqrt(2 * given.cost * mttf), given.cost / (2 * mttf)
    if given.interval == "daly":
        better = interval * (1 + np.sqrt(ratio) / 3 + ratio / 9) - given.cost
        interval = np.where(ratio < 1, better, mttf)
    return np.where(problem.is_elastic, 0, np.maximum(np.rint(interval), 1)).astype(np.int64)


def planned_walltimes(problem: Problem) -> Int64s:
    """Return the walltimes, with room for checkpoints and a restart in those that were assumed."""
    given, requests, has_limit = (
        checkpoints_of(problem),
        problem.requests,
        problem.workload.has_limit,
    )
    resume = problem.scheduler.preemption_cost if problem.preempts else 0
    if not (given.interval or given.restart or resume):
        return requests.walltime
    interval = intervals(problem)
    count = np.maximum(requests.runtime - 1, 0) // np.maximum(interval, 1) * (interval > 0)
    added = np.minimum(count, END_OF_TIME // 4 // max(given.cost, 1)) * given.cost + max(
        given.restart, resume
    )
    is_assumed = requests.walltime == requests.runtime if has_limit is None else ~has_limit
    return np.where(
        is_assumed, np.maximum(requests.walltime, requests.runtime + added), requests.walltime
    )


def new_restarts(problem: Problem, memory: Allocator) -> Restarts:
    given, count = checkpoints_of(problem), problem.requests.count
    saved, owed, length, served = (memory.zeros(count, np.int64) for _ in range(4))
    return Restarts(
        is_used=1,
        by_gpu=int(problem.is_about_gpus),
        overtime=problem.overtime,
        cost=given.cost,
        restart=given.restart,
        resume=problem.scheduler.preemption_cost,
        has_intervals=int(bool(given.interval)),
        interval=intervals(problem) if given.interval else int64s(0),
        saved=saved,
        owed=owed,
        length=length,
        served=served,
        fruitless=memory.zeros(count, np.int32),
    )


def new_sleep(given: PowerDown, servers: int, requests: int) -> Sleep:
    of_servers = int32s(servers), int64s(servers), int64s(servers)
    return Sleep(1, given.after, given.wake, *of_servers, int64s(requests))
