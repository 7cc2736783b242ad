"""The queue and its index, as they are before the first event."""

from itertools import accumulate

import numpy as np

from gpuacs.build.memory import Allocator, int32s, int64s
from gpuacs.build.problem import Problem
from gpuacs.engine.codes import NEVER, NONE, Dispatch
from gpuacs.engine.language import Int64s
from gpuacs.engine.queue.fit_bounds import CLASSES, LASTING, SUMMARY
from gpuacs.engine.queue.waiting import WORD_BITS
from gpuacs.engine.state.inputs import QueueIndexSettings
from gpuacs.engine.state.queue import Queue, QueueIndex, Tenants

LONG_QUEUE = 16
LONG_QUEUE_ON_A_POOL = 256  # there, a failed attempt costs only a few comparisons
SAMPLE = 1024


def sample(values: Int64s) -> Int64s:
    return values[:: max(1, len(values) // SAMPLE)]


def class_bounds(values: Int64s) -> Int64s:
    """Return the upper bounds of the index's classes for these values.

    The first is 0, the next rise geometrically from the least positive value, and the last is open.
    """
    positive = values[values > 0] if values.any() else np.ones(1)
    least = float(positive.min())
    ratios = least * (positive.max() / least) ** (np.arange(CLASSES - 2) / (CLASSES - 2))
    return np.array([0, *np.ceil(np.minimum(ratios, 2**62)), 2**62], np.int64)


def pack_index_settings(problem: Problem, tenants: int) -> QueueIndexSettings:
    """Tune the queue's index to the workload, by finding its scarcest resource and its sizes."""
    packed, requests, dispatch = problem.packed, problem.requests, problem.dispatch
    scale = packed.cluster.scale
    pods = (requests.cpu.pod_min, requests.ram.pod_min, requests.pod_gpu)
    pressure = [
        sample(asked).sum(dtype=np.float64) / max(int(capacity.sum()), 1)
        for asked, capacity in zip(pods, packed.capacities, strict=False)
    ]
    scarce = int(np.argmax(pressure))
    long_queue = LONG_QUEUE if packed.cluster.servers > 1 else LONG_QUEUE_ON_A_POOL
    if tenants > 1 and 2 * tenants > packed.cluster.servers:  # the index looks at all pools at once
        long_queue = NEVER
    skips = dispatch == Dispatch.EASY or (dispatch == Dispatch.GREEDY and not problem.preempts)
    skips = skips and not (problem.rules.limits and problem.rules.limits.any_blocks)
    return QueueIndexSettings(
        long_queue=long_queue if skips else NEVER,
        scarce=scarce,
        shift=(scale.cpu_shift, scale.ram_shift, scale.gpu_shift)[scarce],
        second_bounds=class_bounds(sample(pods[scarce])),
        time_bounds=class_bounds(sample(requests.walltime)),
        time_classes=CLASSES if dispatch == Dispatch.EASY else 1,
    )


def empty_queue_index(index_settings: QueueIndexSettings, words: int) -> QueueIndex:
    summaries = 0 if index_settings.long_queue == NEVER else words
    return QueueIndex(
        least=np.zeros(summaries * SUMMARY, np.int64),
        tables=np.zeros(summaries * index_settings.time_classes * CLASSES, np.int32),
        free=np.zeros(2 * LASTING, np.int64),
    )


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
        summarised=np.zeros(sum(words), np.int8),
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
