"""What the classes of containers cost each other, and which cannot share a server."""

import numpy as np

from gpuacs.build import state
from gpuacs.build.neighbours.blanks import int32s, int64s, no_chains, no_marks
from gpuacs.build.neighbours.plan import Plan
from gpuacs.engine.codes import NEVER, NONE, TOP, Status
from gpuacs.engine.model import Policy
from gpuacs.engine.queue.fit_bounds import RESOURCES
from gpuacs.models.neighbours.world import (
    CLASH,
    COST_BITS,
    Crowd,
)
from gpuacs.workload.matrix import Matrix
from gpuacs.workload.table import group_sums


def new_crowd(plan: Plan) -> Crowd:
    workload, matrix = plan.workload, plan.matrix or Matrix((), ())
    count, servers = len(matrix.classes), plan.packed.cluster.servers if plan.matrix else 0
    speeds = np.array(matrix.speeds, np.float64).reshape(count, count)
    clash = (speeds == 0) | (speeds.T == 0)
    cost = np.rint((1 / np.where(clash, 1, speeds) - 1) * 2**COST_BITS).astype(np.int64)
    class_of = int32s(len(workload.pod) if plan.matrix else 0, NONE)
    if plan.matrix and workload.class_of is not None:
        rows = [*map(matrix.classes.index, workload.class_names), NONE]
        class_of = np.array(rows, np.int32)[workload.class_of]
    barred = state.all_free(plan.packed, plan.matrix is not None)
    barred.ram[:], barred.seen.gpu[:], barred.seen.count = NEVER, TOP, 0
    return Crowd(
        classes=count,
        cost=np.where(clash, CLASH, cost).ravel(),
        picky=clash.any(axis=1).astype(np.int8),
        class_of=class_of,
        residents=no_chains(servers, len(class_of)),
        burden=int64s(len(class_of)),
        barred=barred,
        room=int64s(count * RESOURCES),
        surveyed=np.full(count, NONE, np.int64),
        stale=no_marks(servers),
        affinity=int64s(servers),
        areas=np.zeros(2),
    )


def reject_divided(crowd: Crowd, plan: Plan, policy: Policy) -> None:
    """No server can take a pod whose own containers clash."""
    clash = (crowd.cost == CLASH).reshape(crowd.classes, crowd.classes)
    pod, pods = plan.workload.pod, len(plan.requests.pod_gpu)
    divided = np.zeros(pods, bool)
    for kind in np.intersect1d(np.flatnonzero(crowd.picky), crowd.class_of):
        foes = np.bincount(pod[np.append(clash[kind], False)[crowd.class_of]], minlength=pods)
        own = pod[crowd.class_of == kind]
        divided[own[foes[own] > clash[kind, kind]]] = True
    doomed = group_sums(divided.astype(np.int64), plan.requests.first_pod) > 0
    policy.on_arrival[doomed & (policy.on_arrival == Status.WAITING)] = Status.UNPLACEABLE
