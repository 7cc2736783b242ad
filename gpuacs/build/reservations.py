"""The state of `reserve`, before anything is booked."""

import numpy as np

from gpuacs.build.memory import int32s, int64s
from gpuacs.build.problem import Problem
from gpuacs.build.queue_index import scarcest
from gpuacs.engine.codes import NEVER, NONE
from gpuacs.engine.dispatch.holes import CLASSES, LISTED
from gpuacs.engine.state.inputs import Extras
from gpuacs.engine.state.queue import Holes, Reservations, ResourceProfiles
from gpuacs.engine.state.resources import FreeResources

LONG_PROFILE = 64


def empty_holes(problem: Problem) -> Holes:
    """Make the index of a pool's holes. Its classes begin at the most common sizes, and at 0."""
    (scarce, asked), is_pool = scarcest(problem), problem.packed.cluster.servers == 1
    capacity, lists = int(problem.packed.capacities[scarce][0]), CLASSES * is_pool
    if problem.recipe:
        asked = np.linspace(asked.min(), asked.max() * problem.recipe.pods, CLASSES - 1).astype(int)
    sizes, counts = np.unique(asked, return_counts=True)
    common = sizes[np.argsort(-counts, kind="stable")[: CLASSES - 1]]
    most = np.unique(capacity - np.append(np.minimum(common, capacity), 0))
    return Holes(
        profile=1 + scarce if is_pool else NONE,
        long_profile=LONG_PROFILE,
        classes=len(most),
        most=np.append(most, int64s(CLASSES - len(most), NEVER)),
        count=int32s(lists),
        start=int64s(lists * LISTED),
        length=int64s(lists * LISTED),
    )


def empty_reservations(
    problem: Problem, extras: Extras, window: FreeResources, steps: int
) -> Reservations:
    """Make the state of `reserve`, with a profile for each resource of each server and cable."""
    (cpu, ram, gpu, _), cables = problem.packed.capacities, problem.packed.cluster.cable_capacity
    capacity = np.concatenate(([0], cpu, ram, gpu, np.zeros_like(cpu), extras.capacity, cables))
    first, lengths, room, used_cables = (int32s(len(capacity)) for _ in range(4))
    listed = len(capacity) + problem.requests.most_pods * extras.count
    last_rise = int64s(len(capacity), NONE)
    return Reservations(
        profiles=ResourceProfiles(
            first, lengths, room, last_rise, int64s(steps), int64s(steps), steps
        ),
        holes=empty_holes(problem),
        capacity=capacity,
        window=window,
        start=int64s(problem.requests.count, NONE),
        holds=int64s(len(capacity)),
        listed=int32s(listed),
        needs=int64s(listed),
        used_cables=used_cables,
    )
