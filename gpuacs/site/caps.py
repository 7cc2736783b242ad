"""Finding the caps that a log plainly shows."""

from collections.abc import Iterator

import numpy as np

from gpuacs.site.history import FULL, LAG, History, Size, groups
from gpuacs.site.rules import EACH, Cap, Label, combinations
from gpuacs.text.tally import Mask

FEWEST_HANDOVERS = 10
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
    found: dict[tuple[tuple[str, ...], str, int], list[tuple[str, ...]]] = {}
    for name, rows in members.items():
        has_enough = is_unexplained[rows].sum() >= FEWEST_HANDOVERS
        if has_enough and (cap := cap_of(history.only(rows), is_unexplained[rows])):
            found.setdefault((name[1:], cap[0], cap[1]), []).append(name)
            is_unexplained[rows[cap[2]]] = False
    for (within, resource, most), capped in found.items():
        peers = (history.only(rows) for name, rows in members.items() if name[1:] == within)
        is_common = len(capped) > 1 and all(
            max(each.level(resource).peak, each.amounts(resource).max()) <= most for each in peers
        )
        for name in [(EACH, *within)] if is_common and scope[0] == "user" else capped:
            yield Cap(dict(zip(scope, name, strict=True)), **{resource: most})
