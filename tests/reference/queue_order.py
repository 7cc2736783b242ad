"""The keys by which the queue is sorted. The least goes first."""

from fractions import Fraction
from functools import lru_cache
from math import inf

from tests.reference.problem import RESOURCES, OwnOrder, total

QUEUE_ORDERS = {  # exact, from the request's sizes at its minimum and at its maximum
    "fcfs": lambda request, low, high: request.submit,
    "spf": lambda request, low, high: request.walltime,
    "sqf_min": lambda request, low, high: low,
    "sqf_max": lambda request, low, high: high,
    "saf_min": lambda request, low, high: request.walltime * low,
    "saf_max": lambda request, low, high: request.walltime * high,
    "sdaf": lambda request, low, high: request.walltime * (high - low),
    "edf": lambda request, low, high: inf if request.deadline is None else request.deadline,
}


def work(request, time):
    return max(1.0, total(request.containers, "cpu").low / 1000.0 * float(time))


REWARD_ORDERS = {  # what the reward is divided by, as a float
    "reward_per_time_left": lambda request, now, time: float(max(1, request.time_left(now))),
    "reward_per_work": lambda request, now, time: work(request, time),
    "reward": lambda request, now, time: 1.0,
}


@lru_cache(4096)
def sizes(request, capacities):
    low = high = 0
    for resource, capacity in zip(RESOURCES, capacities, strict=True):
        if capacity:
            asked = total(request.containers, resource)
            low += Fraction(asked.low, capacity)
            high += Fraction(asked.high, capacity)
    return low, high


def in_order(run):
    """The queue as a pass at this time walks it. Ties go by arrival."""
    order, capacities = run.scheduler.queue, tuple(map(run.capacity, RESOURCES))

    def key(request):
        if isinstance(order, OwnOrder):
            return order.key(request)
        if order in QUEUE_ORDERS:
            return QUEUE_ORDERS[order](request, *sizes(request, capacities))
        return -request.reward / REWARD_ORDERS[order](request, run.now, run.policy.time_of(request))

    return sorted(run.queue, key=lambda request: (key(request), run.numbers[request]))
