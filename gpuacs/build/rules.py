"""The state of a site's rules before the first event: holds, limits, closures and preemption."""

from typing import Any

import numpy as np

from gpuacs.build.memory import blank, int32s, int64s
from gpuacs.build.partitions import bitmaps, words_for
from gpuacs.build.problem import Problem
from gpuacs.build.site import NO_LIMIT, Closures, Limits, Mask, Preemption
from gpuacs.engine.codes import NONE, WHOLE_GPU, Counted, Preempted, Priority, Status
from gpuacs.engine.language import Float64s, Int8s, Int32s, Int64s
from gpuacs.engine.state.inputs import Requests
from gpuacs.engine.state.rules import (
    ClosureState,
    ClosureTable,
    Followers,
    Holds,
    LimitTable,
    LimitUse,
    PreemptionRules,
    ServiceLevels,
)
from gpuacs.engine.state.running import Heap
from gpuacs.scale import SECOND
from gpuacs.workload.arrays import Dependencies, firsts_of, group_sums, owners


def has_holds(problem: Problem) -> bool:
    """Whether any request may be held. One that is preempted is held until its pass is over."""
    workload, closures = problem.workload, problem.rules.closures
    times = (each for each in (workload.eligible, workload.not_before) if each is not None)
    return (
        workload.dependencies is not None
        or problem.preempts
        or (closures is not None and closures.owned_by is not None)
        or any((each > workload.submit).any() for each in times)
    )


def followers_of(rows: Dependencies, requests: int) -> Followers:
    order = np.argsort(rows.other, kind="stable")
    first = firsts_of(np.bincount(rows.other, minlength=requests))
    return Followers(len(order), first, rows.request[order], rows.after[order], rows.delay[order])


def new_holds(problem: Problem) -> Holds:
    workload, closures, count = problem.workload, problem.rules.closures, problem.requests.count
    eligible = workload.submit if workload.eligible is None else workload.eligible
    ready = np.maximum(eligible, 0 if workload.not_before is None else workload.not_before)
    if closures and closures.owned_by is not None:
        ready = np.maximum(ready, np.append(closures.start, 0)[closures.owned_by])
    followers, needed, spare = blank(Followers), int32s(count), int32s(count)
    if rows := workload.dependencies:
        followers, listed = followers_of(rows, count), np.bincount(rows.request, minlength=count)
        needed = np.where(rows.needs_one, np.minimum(listed, 1), listed).astype(np.int32)
        spare = (listed - needed).astype(np.int32)
    settled, due = np.zeros(followers.count, np.int8), Heap(int64s(count), int32s(count), int32s(0))
    return Holds(
        1, followers, settled, needed, spare, ready, eligible.copy(), int64s(count, NONE), due
    )


def in_thousandths(table: Int64s | Float64s) -> Any:
    """Return a table of limits as the engine takes it, with its GPUs in thousandths."""
    table = table.copy()
    gpus = table[:, Counted.GPU]
    gpus[(gpus < NO_LIMIT // WHOLE_GPU) | (table.dtype == np.float64)] *= WHOLE_GPU
    return table.ravel()


def new_limits(limits: Limits) -> LimitUse:
    count, most = len(limits.most), in_thousandths(limits.most.astype(np.int64))
    table = LimitTable(
        count=count,
        most=most,
        most_ahead=in_thousandths(limits.most_ahead.astype(np.float64)),
        class_of=limits.class_of,
        first=limits.first,
        listed=limits.listed,
        parent=int32s(count, NONE) if limits.parent is None else limits.parent,
        kept=int64s(len(most)) if limits.kept is None else in_thousandths(limits.kept),
        nominal=most if limits.nominal is None else in_thousandths(limits.nominal),
        reclaim=np.zeros(count, np.int8) if limits.reclaim is None else limits.reclaim,
        any_blocks=int(limits.any_blocks),
    )
    return LimitUse(table, int64s(len(most)), np.zeros(len(most)), int64s(count, NONE))


def over_limits(limits: Limits, requests: Requests) -> Mask:
    """Return whether each request passes one of its limits by itself."""
    cpu, ram, pods = requests.cpu.request_min, requests.ram.request_min, np.diff(requests.first_pod)
    is_over, kind = np.zeros(requests.count, bool), owners(limits.first)
    has_limits = (np.diff(limits.first) > 0)[limits.class_of]
    for counted, amount in enumerate(
        np.stack((np.ones_like(cpu), cpu, ram, requests.request_gpu, pods))
    ):
        ahead = amount * requests.walltime.astype(np.float64)
        for caps, asked in ((limits.most, amount), (limits.most_ahead, ahead)):
            least = np.full(len(limits.first) - 1, caps.max(initial=0), caps.dtype)
            np.minimum.at(least, kind, caps[limits.listed, counted])
            is_over |= (asked > least[limits.class_of]) & has_limits
    return is_over


def new_closures(closures: Closures, requests: int) -> ClosureState:
    order = np.argsort(closures.start, kind="stable")
    owned_by: Int32s = int32s(requests, NONE)
    if closures.owned_by is not None:
        owned_by = np.append(np.argsort(order), NONE)[closures.owned_by].astype(np.int32)
    table = ClosureTable(
        count=len(order),
        words=words_for(closures.members.shape[1]),
        start=closures.start[order].astype(np.int64),
        end=closures.end[order].astype(np.int64),
        drains=closures.drains[order].astype(np.int8),
        members=bitmaps(closures.members[order]),
        owned_by=owned_by,
        ends=np.sort(closures.end).astype(np.int64),
    )
    return ClosureState(table)


def by_priority(priority: Int64s | None, requests: int) -> Preemption:
    """Let a request preempt those of a lower priority, where no site says otherwise."""
    if priority is None:
        return Preemption(int32s(requests))
    return Preemption(np.unique(priority, return_inverse=True)[1].astype(np.int32))


def pack_preemption(problem: Problem) -> PreemptionRules:
    count = problem.requests.count
    given = problem.rules.preemption or by_priority(problem.workload.priority, count)
    if problem.scheduler.priority == Priority.LAS:  # the engine finds the levels as it goes
        each = np.arange(len(problem.scheduler.thresholds) + 1)
        given = Preemption(int32s(count), each[:, None] > each, youngest_first=True)
    mode = given.modes
    if mode is None:
        mode = np.full(count, Preempted[problem.scheduler.preemption.upper()].value, np.int8)
    levels = (
        int(given.level.max(initial=0)) + 1 if given.may_preempt is None else len(given.may_preempt)
    )
    is_exposed = np.bincount(given.level[mode != Preempted.NONE], minlength=levels) > 0
    table, has_victims = np.zeros((0, 0), bool), np.cumsum(is_exposed) > is_exposed
    if given.may_preempt is not None:
        table = given.may_preempt & ~given.may_preempt.T  # or two would take turns for ever
        is_exposed |= problem.scheduler.priority == Priority.LAS
        has_victims = np.count_nonzero(table & is_exposed, axis=1) > 0
    return PreemptionRules(
        is_used=1,
        level=given.level.astype(np.int32),
        levels=len(table),
        may_preempt=table.astype(np.int8).ravel(),
        has_victims=has_victims.astype(np.int8),
        mode=mode.astype(np.int8),
        has_exempt=int(given.exempt is not None and given.exempt.any()),
        exempt=int64s(count) if given.exempt is None else given.exempt,
        requeue_delay=given.requeue_delay,
        youngest_first=int(given.youngest_first),
    )


def service_levels(thresholds: tuple[float, ...]) -> ServiceLevels:
    return ServiceLevels(
        len(thresholds), np.rint(np.sort(thresholds) * 1000 * SECOND).astype(np.int64)
    )


def refusals(problem: Problem) -> Int8s | None:
    """Return the reason for which the site's rules reject each request on arrival, or 0."""
    site, requests, rows = problem.rules, problem.requests, problem.workload.dependencies
    reasons = [(Status.DEPENDENCY, rows.is_impossible)] if rows else []
    if site.limits:
        reasons.append((Status.LIMIT, over_limits(site.limits, requests)))
    if site.partitions or problem.spreads:
        is_large = problem.eligibility.too_large(problem.spreads, site.switches)
        if site.partitions and not problem.spreads:
            is_large |= exceeds_set(problem)
        reasons.append((Status.TOO_LARGE, is_large))
    if not reasons:
        return site.refused
    status = np.zeros(requests.count, np.int8)
    for reason, applies in reasons:
        status[applies] = reason
    return status if site.refused is None else np.where(site.refused, site.refused, status)


def exceeds_set(problem: Problem) -> Mask:
    """Return whether each request has a component with more CPU than all its servers together."""
    eligibility = problem.eligibility
    (sets, number), first_pods = eligibility.capable, eligibility.first_pods
    asked = group_sums(problem.requests.cpu.pod_min, first_pods)
    is_short = asked > (sets @ eligibility.datacenter.cpu)[number]
    return group_sums(is_short.astype(np.int64), eligibility.first) > 0
