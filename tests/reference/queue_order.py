"""The keys by which the queue is sorted, as exact fractions."""

from fractions import Fraction
from math import inf

from tests.reference.problem import RESOURCES, total

QUEUE_ORDERS = {
    "fcfs": lambda request, low, high: request.submit,
    "spf": lambda request, low, high: request.walltime,
    "sqf_min": lambda request, low, high: low,
    "sqf_max": lambda request, low, high: high,
    "saf_min": lambda request, low, high: request.walltime * low,
    "saf_max": lambda request, low, high: request.walltime * high,
    "sdaf": lambda request, low, high: request.walltime * (high - low),
    "edf": lambda request, low, high: inf if request.deadline is None else request.deadline,
}


def sizes(datacenter, request):
    """The request's size at its minimum and at its maximum."""
    low = high = 0
    for resource in RESOURCES:
        if capacity := datacenter.total(resource):
            asked = total(request.containers, resource)
            low += Fraction(asked.low, capacity)
            high += Fraction(asked.high, capacity)
    return low, high


def ranks(problem):
    """Each request's place in queue order. A stable sort leaves ties in order of arrival."""
    key = QUEUE_ORDERS[problem.scheduler.queue]
    ordered = sorted(problem.arrivals, key=lambda r: key(r, *sizes(problem.datacenter, r)))
    return {request: place for place, request in enumerate(ordered)}
