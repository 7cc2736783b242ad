"""Queue orders. Most keys never change, so requests are sorted once and the engine sees ranks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import lcm

import numpy as np

from gpuacs.datacenter.arrays import Datacenter
from gpuacs.engine.codes import Priority
from gpuacs.engine.language import Int64s
from gpuacs.workload.arrays import Workload, group_sums

QueueOrder = Callable[[Workload, Datacenter], Int64s]


@dataclass(frozen=True)
class Size:
    """A measure of a request's size: the weights of its maximum and minimum demands."""

    maximums: int
    minimums: int


AT_MIN, AT_MAX, SPREAD = Size(0, 1), Size(1, 0), Size(1, -1)


def by_size(workload: Workload, datacenter: Datacenter, size: Size, timed: bool) -> Int64s:
    """Order by the sum of demand / capacity, times the walltime if timed.

    Floats sort nearly all requests. Those that rounding could have misplaced are sorted again in
    exact integers, so that equal keys really tie.
    """
    terms = [
        (group_sums(size.maximums * high + size.minimums * low, workload.first_container), total)
        for low, high, total in (
            (workload.cpu_min, workload.cpu_max, int(datacenter.cpu.sum())),
            (workload.ram_min, workload.ram_max, int(datacenter.ram.sum())),
            (workload.gpu, workload.gpu, int(datacenter.gpu.sum())),
        )
        if total > 0
    ]
    factor = workload.walltime if timed else np.ones(workload.requests, np.int64)
    rough = factor * sum((amount / total for amount, total in terms), np.zeros(workload.requests))
    order = np.argsort(rough, kind="stable")
    close = np.diff(rough[order]) <= 1e-12 * rough[order[1:]]
    slots = np.flatnonzero(np.append(close, False) | np.insert(close, 0, False))
    if len(slots):
        doubtful = np.sort(order[slots])
        common = lcm(*(total for _, total in terms))
        exact = sum(amount[doubtful].astype(object) * (common // total) for amount, total in terms)
        order[slots] = doubtful[np.argsort(exact * factor[doubtful].astype(object), kind="stable")]
    return order


def by_column(workload: Workload, _: Datacenter, column: str) -> Int64s:
    return np.argsort(getattr(workload, column), kind="stable")


def by_reward(workload: Workload, _: Datacenter) -> Int64s:
    reward = workload.profiles.reward if workload.profiles else np.ones(workload.requests)
    return np.argsort(-reward, kind="stable")


CHANGING: dict[object, Priority] = {each.name.lower(): each for each in Priority if each}
# Each gives the requests in queue order. They are numbered by arrival, so stable sorts break ties.
QUEUE_ORDERS: dict[str, QueueOrder] = {
    "fcfs": partial(by_column, column="submit"),
    "spf": partial(by_column, column="walltime"),
    "sqf_min": partial(by_size, size=AT_MIN, timed=False),
    "sqf_max": partial(by_size, size=AT_MAX, timed=False),
    "saf_min": partial(by_size, size=AT_MIN, timed=True),
    "saf_max": partial(by_size, size=AT_MAX, timed=True),
    "sdaf": partial(by_size, size=SPREAD, timed=True),
    "edf": partial(by_column, column="deadline"),
    "reward": by_reward,
    **{str(name): partial(by_column, column="submit") for name in CHANGING},
}
