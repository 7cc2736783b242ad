"""The index of a long queue, tuned to the workload. Its settings never change a result."""

import numpy as np

from gpuacs.build.memory import Allocator, int32s, int64s
from gpuacs.build.problem import Problem
from gpuacs.engine.codes import NEVER, Dispatch
from gpuacs.engine.language import Int64s
from gpuacs.engine.queue.cuts import WIDEST
from gpuacs.engine.queue.fit_bounds import TABLE
from gpuacs.engine.queue.sizes import CLASSES, LASTING, RESOURCES, SIZES
from gpuacs.engine.queue.waiting import WORD_BITS
from gpuacs.engine.state.inputs import QueueIndexSettings
from gpuacs.engine.state.queue import Queue, QueueIndex
from gpuacs.scale import SECOND

LONG_QUEUE = 16
LONG_QUEUE_ON_A_POOL = 256  # there, a failed attempt costs only a few comparisons
GREEDY_TABLE, EASY_TABLE = (1, 64), (16, 32)  # a summary's rows and columns: powers of two
SAMPLE = 1024


def samples(problem: Problem) -> list[Int64s]:
    """Return some of the pods' CPU, memory and GPUs, of the links' minimums and of the walltimes.

    A run that draws its own workload has none yet, so the ends of its ranges stand for it.
    """
    requests, recipe = problem.requests, problem.recipe
    if recipe is None:
        pods = requests.cpu.pod_min, requests.ram.pod_min, requests.pod_gpu
        wholes = *pods, requests.link_min, requests.walltime
        return [values[:: max(1, len(values) // SAMPLE)] for values in wholes]
    containers = -(-recipe.containers // recipe.pods)
    ends = [np.array(each) * containers for each in (recipe.cpu, recipe.ram, recipe.gpu)]
    return [*ends, np.array(recipe.bandwidth), np.array(recipe.walltime) * SECOND]


def class_bounds(values: Int64s, classes: int) -> Int64s:
    """Return the upper bounds of the index's classes for these values.

    The first is 0, the next rise geometrically from the least positive value, and the last is open.
    """
    positive = values[values > 0] if values.any() else np.ones(1)
    least = float(positive.min())
    ratios = least * (positive.max() / least) ** (np.arange(classes - 2) / max(classes - 2, 1))
    return np.array([0, *np.ceil(np.minimum(ratios, 2**62)), 2**62], np.int64)


def long_queue(problem: Problem, tenants: int) -> int:
    """Return the length from which the index is used, or NEVER."""
    servers, dispatch, limits = (
        problem.packed.cluster.servers,
        problem.dispatch,
        problem.rules.limits,
    )
    skips = dispatch == Dispatch.EASY or (dispatch == Dispatch.GREEDY and not problem.preempts)
    has_pools = tenants > 1 and 2 * tenants > servers  # the index would look at all of them at once
    if not skips or has_pools or (limits and limits.any_blocks):
        return NEVER
    return LONG_QUEUE if servers > 1 else LONG_QUEUE_ON_A_POOL


def scarcest(problem: Problem) -> tuple[int, Int64s]:
    """Return the resource that is in most demand, and what some of the pods ask of it."""
    pods = samples(problem)[:RESOURCES]
    pressure = [
        asked.sum(dtype=np.float64) / max(int(capacity.sum()), 1)
        for asked, capacity in zip(pods, problem.packed.capacities, strict=False)
    ]
    scarce = int(np.argmax(pressure))
    return scarce, pods[scarce]


def least_pod(problem: Problem, resource: int) -> int:
    """Return an amount of a resource that every pod asks for."""
    requests, recipe = problem.requests, problem.recipe
    if recipe:
        least = (recipe.cpu, recipe.ram, recipe.gpu)[resource][0]
        return least * max(1, recipe.containers // recipe.pods)
    asked = (requests.cpu.pod_min, requests.ram.pod_min, requests.pod_gpu)[resource]
    return int(asked.min()) if len(asked) else 0


def pack_index_settings(problem: Problem, tenants: int) -> QueueIndexSettings:
    (scarce, pods), (links, walltimes) = scarcest(problem), samples(problem)[RESOURCES:]
    bandwidth = problem.packed.capacities[RESOURCES]
    rows, columns = EASY_TABLE if problem.dispatch == Dispatch.EASY else GREEDY_TABLE
    columns = columns if problem.packed.cluster.servers > 1 else 2  # a pool has no second server
    return QueueIndexSettings(
        long_queue=long_queue(problem, tenants),
        scarce=scarce,
        least_pod=least_pod(problem, scarce),
        second_bounds=class_bounds(pods, columns),
        cut_bounds=class_bounds(np.append(links, bandwidth.max()), CLASSES),
        time_bounds=class_bounds(walltimes, rows),
        columns=columns,
        rows=rows,
    )


def empty_queue_index(
    settings: QueueIndexSettings, queue: Queue, most_pods: int, memory: Allocator
) -> QueueIndex:
    is_used = settings.long_queue != NEVER
    leaves, words = (int(queue.level_start[level]) * is_used for level in (1, -1))
    return QueueIndex(
        sizes=memory.zeros((leaves << WORD_BITS) * SIZES, np.int32),
        summaries=memory.zeros(words * (TABLE + settings.rows * settings.columns), np.int32),
        misses=np.zeros(words, np.int8),
        free=int32s(2 * LASTING),
        widest=int32s(WIDEST + 1),
        widest_cut=int32s(WIDEST + 1),
        traffic=int64s(most_pods * is_used),
    )
