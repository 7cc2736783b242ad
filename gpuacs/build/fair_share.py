"""The state of a multifactor priority before the first event."""

import numpy as np

from gpuacs.build.memory import int32s, int64s
from gpuacs.build.site import SHARES_OF_PARENT, Multifactor
from gpuacs.engine.codes import NEVER, NONE, Term
from gpuacs.engine.language import Float64s, Int32s
from gpuacs.engine.state.rules import FairShare, PriorityTerms, ShareTree
from gpuacs.scale import SECOND
from gpuacs.workload.arrays import firsts_of

SLURM_LN_2 = 0.693  # as Slurm rounds it


def unweighted(requests: int) -> Multifactor:
    """Return a priority that is the same for all requests, so that they keep their order."""
    return Multifactor(
        parent=np.array([NONE, 0], np.int32),
        shares=int64s(2, 1),
        is_user=np.array([False, True]),
        association_of=int32s(requests, 1),
        billing=np.zeros(requests),
        terms=np.zeros((requests, len(Term))),
    )


def competing_parents(given: Multifactor) -> Int32s:
    """Return each association's parent, passing over accounts that have their parents' shares."""
    parent = given.parent.astype(np.int32)
    for each in range(1, len(parent)):
        if parent[each] > 0 and given.shares[parent[each]] == SHARES_OF_PARENT:
            parent[each] = parent[parent[each]]
    return parent


def own_usage(given: Multifactor) -> Float64s:
    """Return each association's usage at the start, without that of those below it."""
    if given.usage is None:
        return np.zeros(len(given.parent))
    below = np.bincount(given.parent[1:], given.usage[1:], minlength=len(given.parent))
    return np.maximum(given.usage - below, 0.0)


def new_fair_share(given: Multifactor) -> FairShare:
    parent, count = competing_parents(given), len(given.parent)
    shares = np.maximum(given.shares, 0).astype(np.float64)
    of_siblings = np.bincount(parent[1:], shares[1:], minlength=count)[parent]
    competes = np.flatnonzero(
        (parent != NONE) & (given.is_user | (given.shares != SHARES_OF_PARENT))
    )
    tree = ShareTree(
        count=count,
        users=int(given.is_user.sum()),
        fair_tree=int(given.fair_tree),
        decay=max(0.0, 1 - SLURM_LN_2 / (given.half_life / SECOND)) if given.half_life else 1.0,
        dampening=float(given.dampening),
        parent=parent,
        first_child=firsts_of(np.bincount(parent[competes], minlength=count)),
        shares=np.where(
            given.shares == SHARES_OF_PARENT, -1.0, shares / np.maximum(of_siblings, 1)
        ),
        is_user=given.is_user.astype(np.int8),
    )
    ticks = int64s(0) if given.ticks is None else given.ticks.astype(np.int64)
    precedence = int32s(len(given.billing)) if given.precedence is None else given.precedence
    terms = PriorityTerms(
        age_weight=float(given.age_weight),
        fair_share_weight=float(given.fair_share_weight),
        max_age=given.max_age,
        accrues_always=int(given.accrues_always),
        terms=given.terms.astype(np.float64, copy=False).ravel(),
        precedence=precedence.astype(np.int32, copy=False),
        association_of=given.association_of.astype(np.int32, copy=False),
        billing=given.billing.astype(np.float64, copy=False),
        period=given.period,
        recorded=len(ticks),
        ticks=ticks,
        resets=np.append(int64s(0) if given.resets is None else given.resets, NEVER),
    )
    ended, total, effective, portion, factor = (np.zeros(count) for _ in range(5))
    children = competes[np.argsort(parent[competes], kind="stable")].astype(np.int32)
    sums = own_usage(given), ended, total, effective, portion, factor
    return FairShare(1, terms, tree, *sums, children, int64s(count), int32s(count))
