"""The queue, as it is before the first event."""

from itertools import accumulate

import numpy as np

from gpuacs.build.memory import Allocator, int32s, int64s
from gpuacs.build.problem import Problem
from gpuacs.engine.codes import NONE, Dispatch
from gpuacs.engine.queue.waiting import WORD_BITS
from gpuacs.engine.state.queue import Queue, Tenants


def empty_queue(problem: Problem, memory: Allocator) -> Queue:
    """Make an empty queue. The engine ranks the requests, unless it lacks the order's keys."""
    count, order = problem.requests.count, problem.scheduler.queue
    if order == "priority":
        priority = problem.workload.priority
        keys = ~(int64s(count) if priority is None else priority)
        by_rank = np.argsort(keys, kind="stable").astype(np.int32)
    elif isinstance(order, str):
        by_rank = memory.zeros(count, np.int32)
    else:
        by_rank = order(problem.workload, problem.own_servers).astype(np.int32)
    words = [(count >> WORD_BITS) + 1]
    while words[-1] > 1:
        words.append((words[-1] >> WORD_BITS) + 1)
    return Queue(
        end=count,
        rank=memory.zeros(count, np.int32),
        by_rank=by_rank,
        after=memory.zeros(count + 1, np.int32),
        before=memory.zeros(count + 1, np.int32),
        levels=len(words),
        level_start=np.array([0, *accumulate(words)], np.int32),
        marks=int64s(sum(words)),
        summary=np.zeros(sum(words), np.int8),
        cursor=count,
        next_tenant=count,
    )


def new_tenants(problem: Problem) -> Tenants:
    """Divide the requests among their queues: the tenants', or those of separate partitions."""
    requests, cluster, count = problem.requests, problem.packed.cluster, problem.tenants
    servers, of_request, of_server = cluster.servers // count, int32s(0), int32s(0)
    if count > 1:
        of_request = np.arange(requests.count, dtype=np.int32) % count
        of_server = np.arange(cluster.servers, dtype=np.int32) // servers
    elif problem.rules.partitions and problem.dispatch < Dispatch.SLURM and not problem.kubernetes:
        of_request, of_server = problem.eligibility.queues()
        count = int(of_request.max(initial=0)) + 1
    dealt, free_cpu = np.array([requests.count]), int64s(count + 1)
    only_server = int32s(count, NONE)
    if count > 1:
        dealt = np.bincount(of_request, minlength=count)
        is_alone = (np.bincount(of_server)[of_server] == 1) & (of_server < count)
        is_alone &= problem.leases is None
        only_server[of_server[is_alone]] = np.flatnonzero(is_alone)
        np.add.at(free_cpu, of_server, problem.packed.capacities[0])
        free_cpu = free_cpu[:count]
    return Tenants(
        count=count,
        servers=servers,
        of_request=of_request,
        of_server=of_server,
        only_server=only_server,
        last_rank=(np.cumsum(dealt) - 1).astype(np.int32),
        running=int64s(count),
        free_cpu=free_cpu,
        turn=int64s(count),
    )
