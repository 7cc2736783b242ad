"""Joining the further resources that several features add."""

import numpy as np

from gpuacs.build.memory import int32s, int64s
from gpuacs.engine.language import Int32s, Int64s
from gpuacs.engine.state.inputs import Extras
from gpuacs.workload.arrays import firsts_of, owners


def numbered(*columns: Int32s | Int64s) -> tuple[Int64s, Int64s]:
    """Number the distinct rows of some columns. Return a row of each, and each row's number."""
    examples = number = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        keys = number * (int(column.max(initial=0)) + 1) + column
        examples, number = np.unique(keys, return_index=True, return_inverse=True)[1:]
    return examples, number


def plain_rows(capacity: Int64s, pods: int) -> Extras:
    """Make resources, with a row of capacities for each, of which no kind of pod asks anything."""
    nothing = int32s(0), int64s(0), int64s(0)
    return Extras(len(capacity), capacity.ravel(), int32s(pods), int32s(2), *nothing)


def entries_of(extras: Extras, kinds: Int32s) -> tuple[Int32s, Int64s]:
    """Return the entries of some kinds: for each, its place among those kinds, and its number."""
    first = firsts_of(np.diff(extras.first)[kinds])
    place = owners(first)
    return place, np.arange(len(place)) - first[place] + extras.first[kinds][place]


def joined(one: Extras, other: Extras) -> Extras:
    """Return the resources of both. The rows of the first keep their numbers."""
    if not (one.count and other.count):
        return one if one.count else other
    examples, kind_of = numbered(np.append(0, one.kind_of), np.append(0, other.kind_of))
    ours, theirs = (entries_of(each, np.append(0, each.kind_of)[examples]) for each in (one, other))
    kind = np.concatenate((ours[0], theirs[0]))
    order = np.argsort(kind, kind="stable")
    return Extras(
        count=one.count + other.count,
        capacity=np.concatenate((one.capacity, other.capacity)),
        kind_of=kind_of[1:].astype(np.int32),
        first=firsts_of(np.bincount(kind, minlength=len(examples))),
        resource=np.append(one.resource[ours[1]], one.count + other.resource[theirs[1]])[order],
        needs=np.append(one.needs[ours[1]], other.needs[theirs[1]])[order],
        holds=np.append(one.holds[ours[1]], other.holds[theirs[1]])[order],
    )
