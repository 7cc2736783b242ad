"""What the classes of containers cost each other, and which cannot share a server."""

import numpy as np
from numpy.typing import NDArray

from gpuacs.build.memory import blank, int32s, int64s, no_chains, no_marks
from gpuacs.build.problem import Problem
from gpuacs.engine.codes import NONE, TOP
from gpuacs.engine.language import Float64s, Int32s
from gpuacs.engine.slowdown.interference import COST_BITS
from gpuacs.engine.state.inputs import Extras
from gpuacs.engine.state.running import InterferenceState
from gpuacs.workload.arrays import Workload, firsts_of
from gpuacs.workload.matrix import Matrix


def speeds_of(matrix: Matrix) -> Float64s:
    return np.array(matrix.speeds, np.float64).reshape(len(matrix.classes), len(matrix.classes))


def clashes_of(matrix: Matrix) -> NDArray[np.bool_]:
    """Return whether each pair of classes clashes, which means that they cannot share a server."""
    never: NDArray[np.bool_] = speeds_of(matrix) == 0
    return never | never.T


def classes_of(workload: Workload, matrix: Matrix) -> Int32s:
    """Return each container's row of the matrix, or NONE."""
    if workload.class_of is None:
        return int32s(len(workload.pod), NONE)
    rows = [*map(matrix.classes.index, workload.class_names), NONE]
    return np.array(rows, np.int32)[workload.class_of]


def new_interference(problem: Problem) -> InterferenceState:
    """Build the state of interference, which is blank in a run without a matrix."""
    if not (matrix := problem.matrix):
        return blank(InterferenceState)
    cost = np.rint((1 / np.where(clashes_of(matrix), 1, speeds_of(matrix)) - 1) * 2**COST_BITS)
    class_of, servers = classes_of(problem.workload, matrix), problem.packed.cluster.servers
    return InterferenceState(
        classes=len(matrix.classes),
        cost=cost.astype(np.int64).ravel(),
        class_of=class_of,
        residents=no_chains(servers, len(class_of)),
        slowdown=int64s(len(class_of)),
        stale=no_marks(servers),
        affinity=int64s(servers),
        areas=np.zeros(2),
    )


def divided_pods(problem: Problem, matrix: Matrix) -> NDArray[np.bool_]:
    """Return whether each pod's own containers clash. No server can take such a pod."""
    clash, class_of = clashes_of(matrix), classes_of(problem.workload, matrix)
    pod, pods = problem.workload.pod, len(problem.requests.pod_gpu)
    divided = np.zeros(pods, bool)
    for row in np.flatnonzero(clash.any(axis=1)):
        own = pod[class_of == row]
        if len(own):
            clashing = np.bincount(pod[np.append(clash[row], False)[class_of]], minlength=pods)
            divided[own[clashing[own] > clash[row, row]]] = True
    return divided


def kinds_of(
    pod: Int32s, row: Int32s, pods: int, rows: int
) -> tuple[Int32s, list[tuple[int, ...]]]:
    """Number the distinct sets of rows that pods have. Kind 0 is the empty set."""
    owner, member = np.divmod(np.unique(pod.astype(np.int64) * rows + row), rows)
    kind_of, kinds = int32s(pods), {(): 0} | {(each,): each + 1 for each in range(rows)}
    kind_of[owner] = member + 1
    for each in np.unique(owner[1:][owner[1:] == owner[:-1]]).tolist():
        own = member[np.searchsorted(owner, each) : np.searchsorted(owner, each, "right")]
        kind_of[each] = kinds.setdefault(tuple(own.tolist()), len(kinds))
    return kind_of, list(kinds)


def anti_affinity(problem: Problem) -> Extras:
    """Build the extra resources that keep clashing classes apart: one for each such class."""
    if not (matrix := problem.matrix) or not (clash := clashes_of(matrix)).any():
        return blank(Extras)
    class_of, pod = classes_of(problem.workload, matrix), problem.workload.pod
    avoided = np.intersect1d(np.flatnonzero(clash.any(axis=1)), class_of)
    if not len(avoided):
        return blank(Extras)
    has_row, clash = np.isin(class_of, avoided), clash[np.ix_(avoided, avoided)]
    row = np.searchsorted(avoided, class_of[has_row]).astype(np.int32)
    kind_of, kinds = kinds_of(pod[has_row], row, len(problem.requests.pod_gpu), len(avoided))
    holds = np.zeros((len(kinds), len(avoided)), bool)
    for number, rows in enumerate(kinds):
        holds[number, list(rows)] = True
    needs = holds.astype(np.float32) @ clash > 0
    kind, resource = np.nonzero(holds | needs)
    return Extras(
        count=len(avoided),
        capacity=int64s(len(avoided) * problem.packed.cluster.servers, TOP),
        kind_of=kind_of,
        first=firsts_of(np.bincount(kind, minlength=len(kinds))),
        resource=resource.astype(np.int32),
        needs=needs[kind, resource] * np.int64(TOP),
        holds=holds[kind, resource].astype(np.int64),
    )
