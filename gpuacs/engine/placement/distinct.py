"""Sorting the distinct values of a criterion, each weighted by how many candidates have it."""

import numpy as np

from gpuacs.engine.codes import TOP, ThreadGroup
from gpuacs.engine.language import Int32s, compiled, fetch_add
from gpuacs.engine.state.resources import Candidates
from gpuacs.engine.state.scratch import DistinctValues
from gpuacs.engine.threads import meet, share

PADDING = 8  # values after the last, which are less than any and weigh nothing


@compiled
def pad(distinct: DistinctValues, size: int, threads: ThreadGroup) -> None:
    for index in share(PADDING, threads):
        distinct.values[size + index], distinct.weights[size + index] = -1, 0


@compiled
def sort_by_counting(
    distinct: DistinctValues, seen: Candidates, values: Int32s, threads: ThreadGroup
) -> int:
    """Place each value by counting the lesser ones, and return their number."""
    unsorted, places = distinct.unsorted, distinct.places
    for index in share(seen.count, threads):
        count = 1 + seen.repeats if index == seen.count - 1 else 1
        if fetch_add(distinct.of_value, values[index], count) == 0:
            unsorted[fetch_add(distinct.size, 0, 1)] = values[index]
    meet(threads)
    size = int(distinct.size[0])
    for index in share(size, threads):
        value, place = unsorted[index], np.int32(0)
        for other in range(size):
            place = np.int32(place + (unsorted[other] < value))
        distinct.values[place], distinct.weights[place] = value, distinct.of_value[value]
        distinct.of_value[value] = place
    pad(distinct, size, threads)
    meet(threads)
    for index in share(seen.count, threads):
        places[index] = distinct.of_value[values[index]]
    meet(threads)
    for index in share(size, threads):
        distinct.of_value[unsorted[index]] = 0
    for index in share(1, threads):
        distinct.size[index] = 0
    return size


@compiled
def sort_again(distinct: DistinctValues, seen: Candidates, values: Int32s, row: int) -> int:
    """Do the same on one thread, from the last order of these servers, few of which have moved."""
    order, first, count = distinct.order, row * distinct.servers, seen.count
    highest = np.int32(-TOP)
    for server in range(distinct.ordered[row], count):
        order[first + server] = server
    distinct.ordered[row] = count
    for at in range(first, first + count):
        server = order[at]
        value = values[server]
        if value < highest:
            while at > first and values[order[at - 1]] > value:
                order[at], at = order[at - 1], at - 1
            order[at] = server
        highest = max(highest, value)
    place, last, begun = -1, np.int32(-TOP), 0
    for index in range(count):
        server = order[first + index]
        value = values[server]
        place, begun, last = place + int(value != last), index if value != last else begun, value
        distinct.values[place], distinct.weights[place] = value, np.int32(index + 1 - begun)
        distinct.places[server] = place
    distinct.weights[distinct.places[count - 1]] += seen.repeats
    pad(distinct, place + 1, ThreadGroup.LEADER)
    return place + 1
