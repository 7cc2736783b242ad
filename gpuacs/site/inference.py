"""Inferring a site from the starts that its log recorded.

Each rule asks what the log plainly shows, and none looks at a simulated wait.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from gpuacs.engine.language import Int64s
from gpuacs.scale import SECOND
from gpuacs.site.history import FULL, LAG, History, Level, groups
from gpuacs.site.machines import machines_of
from gpuacs.site.rules import (
    EACH,
    LABELS,
    Cap,
    Label,
    Outage,
    SiteRules,
    combinations,
    full_name,
)
from gpuacs.text.tally import Mask
from gpuacs.workload.arrays import Workload, group_sums

Size = tuple[int, int]  # millicores and GPUs
HOUR = 3600 * SECOND
FEWEST_HANDOVERS = 10
IDLE = 0.25  # the most of its cores that a machine uses in an outage
SCOPES = (("user",), ("user", "partition"), ("account",), ("qos",), ("partition",))


def waited_with_room(jobs: History, size: Size) -> Mask:
    """Return whether each job had waited, though its machine had room just before it started."""
    cpu, gpu = (level.most_before(jobs.start) for level in jobs.levels)
    has_room = (cpu + jobs.cpu <= size[0]) & (gpu + jobs.gpu <= size[1])
    return np.asarray(has_room & (jobs.start - jobs.ready > LAG))


def cap_of(jobs: History, is_unexplained: Mask) -> tuple[str, int, Mask] | None:
    """Return the resource and the level at which some jobs were capped, and those that it held.

    A handover is a start that waited with room, and came as the group fell back from its peak. A
    cap needs many, and they must be most of the group's starts that waited with room.
    """
    best, most = None, 0
    for resource in ("jobs", "cpu", "gpu"):
        level, amounts = jobs.level(resource), jobs.amounts(resource)
        was_at_peak = level.most_before(jobs.start) + amounts > level.peak
        returns = level.at(jobs.start) >= FULL * level.peak
        held = is_unexplained & was_at_peak & returns
        handovers, starts = (
            len(np.unique(jobs.start[each] // LAG)) for each in (held, is_unexplained)
        )
        is_plain = handovers >= FEWEST_HANDOVERS and 2 * handovers > starts
        if is_plain and held.sum() > most and level.peak >= amounts.max():
            best, most = (resource, level.peak, is_unexplained & was_at_peak), held.sum()
    return best


def caps_of(
    history: History, labels: dict[str, Label], scope: tuple[str, ...], is_unexplained: Mask
) -> Iterator[Cap]:
    """Yield the caps on the groups of a scope, and clear `is_unexplained` for the jobs they held.

    A level that holds several groups, and that no other exceeds, is taken to be each group's.
    """
    names, group_of = combinations(*(labels[key] for key in scope))
    members = {
        names[n]: rows for n, rows in groups(group_of[history.request]) if None not in names[n]
    }
    found: dict[tuple[object, ...], list[tuple[str, ...]]] = {}
    for name, rows in members.items():
        has_enough = is_unexplained[rows].sum() >= FEWEST_HANDOVERS
        if has_enough and (cap := cap_of(history.only(rows), is_unexplained[rows])):
            found.setdefault((name[1:], *cap[:2]), []).append(name)
            is_unexplained[rows[cap[2]]] = False
    for (within, resource, most), capped in found.items():
        peers = (history.only(rows) for name, rows in members.items() if name[1:] == within)
        is_common = len(capped) > 1 and all(
            max(each.level(resource).peak, each.amounts(resource).max()) <= most for each in peers
        )
        for name in [(EACH, *within)] if is_common and scope[0] == "user" else capped:
            yield Cap(dict(zip(scope, name, strict=True)), **{resource: most})


def last_time_above(level: Level, most: float, since: int, until: int) -> int:
    """Return when a level last fell to `most` or less between two times, or else `since`."""
    first, last = np.searchsorted(level.times, (since + 1, until))
    above = np.flatnonzero(level.amounts[first : last + 1] > most)
    if not len(above):
        return since
    return until if first + above[-1] == last else int(level.times[first + above[-1]])


def outages_of(jobs: History, size: Size, user: Int64s, name: str | None) -> Iterator[Outage]:
    """Yield a machine's outages, given each job's user.

    For an hour or more nothing starts and little runs, while jobs of several users wait, and the
    jobs that start when it ends would have fitted. No job's end explains their start.
    """
    order = np.argsort(jobs.start, kind="stable")
    jobs, user = jobs.only(order), user[order]
    (cpu, gpu), start = jobs.levels, jobs.start
    limits = np.maximum.accumulate(start + jobs.walltime)
    ready_first = np.minimum.accumulate(jobs.ready[::-1])[::-1]
    is_gap = (np.diff(start) >= HOUR) & (ready_first[1:] <= start[1:] - HOUR)
    is_gap &= cpu.at(start[1:] - HOUR) <= IDLE * size[0]
    is_gap &= cpu.most_before(start[1:]) == cpu.at(start[1:] - 1)
    is_gap &= ~np.isin(start[1:], jobs.end[jobs.end > start])
    for first in (np.flatnonzero(is_gap) + 1).tolist():
        last_start, end = int(start[first - 1]), int(start[first])
        released = np.arange(first, np.searchsorted(start, end + LAG, "right"))
        released = released[jobs.ready[released] <= end - HOUR]
        has_waited = first + np.flatnonzero(jobs.ready[first:] <= end - HOUR)
        if not len(released) or len(np.unique(user[has_waited])) < 2:
            continue
        room = size[0] - jobs.cpu[released].max(), size[1] - jobs.gpu[released].max()
        fits = max(
            last_time_above(*each, last_start, end) for each in zip((cpu, gpu), room, strict=True)
        )
        if fits > end - HOUR:
            continue
        # A drain shows as the oldest job being passed over, by jobs whose limits all end in time.
        oldest, limit = released[jobs.ready[released].argmin()], int(limits[first - 1])
        had_room = (
            cpu.at(start[first - 1 : first])[0] - jobs.cpu[first - 1] + jobs.cpu[oldest] <= size[0]
        )
        drains = bool(had_room and jobs.ready[oldest] < jobs.ready[first - 1] and limit < end)
        begins = limit if drains else max(fits, int(jobs.ready[oldest]), last_start + SECOND)
        yield Outage(begins, end, name, drains)


def widest(workload: Workload, requests: Int64s) -> Size:
    cpu, gpu = (group_sums(n, workload.first_container) for n in (workload.cpu_min, workload.gpu))
    return int(cpu[requests].max()), int(gpu[requests].max())


def infer(workload: Workload, whole: Size | None, as_one_machine: bool) -> SiteRules:
    """Infer the site of a workload that has recorded starts.

    Args:
        workload: The jobs as they were read.
        whole: The size of all its machines together, if the reader found one.
        as_one_machine: Whether all the partitions are to share a machine, whatever the log shows.
    """
    history, labels = History.of(workload), {key: Label.read(workload, key) for key in LABELS}
    places, place_of = combinations(labels["cluster"], labels["partition"])
    clusters = Counter(cluster for cluster, _ in places)
    names = [full_name(cluster if len(clusters) > 1 else None, each) for cluster, each in places]
    members = dict.fromkeys(range(len(places)), np.zeros(0, np.int64))
    members |= groups(place_of[history.request])
    shared = [list(members)]
    if not as_one_machine:
        node_lists = Label.read(workload, "node_list")
        by_cluster = ({n: members[n] for n in members if places[n][0] == c} for c in clusters)
        shared = [each for own in by_cluster for each in machines_of(history, own, node_lists)]
    user = labels["user"].of if len(labels["user"].names) > 1 else np.arange(workload.requests)
    machines, partitions, outages = {}, {}, list[Outage]()
    is_unexplained = np.zeros(len(history), bool)
    for own in shared:
        jobs = history.only(rows := np.concatenate([members[n] for n in own]))
        size = (
            np.minimum(jobs.peaks, whole or jobs.peaks) if len(shared) > 1 else whole or jobs.peaks
        )
        cpu, gpu = np.maximum(size, widest(workload, np.isin(place_of, own))).tolist()
        machines[name := names[own[0]]] = cpu, 0, gpu
        partitions |= {names[n]: name for n in own}
        if len(jobs):
            is_unexplained[rows] = waited_with_room(jobs, (cpu, gpu))
            where = name if len(shared) > 1 else None
            outages += outages_of(jobs, (cpu, gpu), user[jobs.request], where)
    within = ("cluster",) * (len(clusters) > 1)
    caps = [c for each in SCOPES for c in caps_of(history, labels, each + within, is_unexplained)]
    return SiteRules(machines, partitions, caps, sorted(outages, key=lambda each: each.start))
