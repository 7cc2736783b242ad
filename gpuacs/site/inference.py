"""Inferring a site from the starts that its log recorded.

Each rule asks what the log plainly shows, and none looks at a simulated wait.
"""

import numpy as np

from gpuacs.engine.language import Int64s
from gpuacs.site.caps import SCOPES, caps_of, waited_with_room
from gpuacs.site.history import History, Size, groups
from gpuacs.site.machines import machines_of
from gpuacs.site.outages import follows_own_end, outages_of
from gpuacs.site.rules import LABELS, Label, SiteRules, combinations, full_name
from gpuacs.text.tally import Mask
from gpuacs.workload.arrays import Workload, group_sums


def size_of(jobs: History, workload: Workload, is_own: Mask, whole: Size | None) -> Size:
    """Return a machine's size: its peaks, but no more than the whole site's.

    A peak is too high where jobs were suspended, which the reader allows for in `whole`.
    """
    cpu, gpu = np.minimum(jobs.peaks, whole or jobs.peaks).tolist()
    asked = (
        group_sums(each, workload.first_container) for each in (workload.cpu_min, workload.gpu)
    )
    widest_cpu, widest_gpu = (int(each[is_own].max()) for each in asked)
    return max(cpu, widest_cpu), max(gpu, widest_gpu)


def infer(workload: Workload, whole: Size | None, as_one_machine: bool) -> SiteRules:
    """Infer the site of a workload that has recorded starts.

    Args:
        workload: The jobs as they were read.
        whole: The size of all its machines together, if the reader found one.
        as_one_machine: Whether all the partitions are to share a machine, whatever the log shows.
    """
    history, labels = History.of(workload), {key: Label.read(workload, key) for key in LABELS}
    places, place_of = combinations(labels["cluster"], labels["partition"])
    clusters = dict.fromkeys(cluster for cluster, _ in places)
    names = [full_name(cluster if len(clusters) > 1 else None, each) for cluster, each in places]
    members: dict[int, Int64s] = dict.fromkeys(range(len(places)), np.zeros(0, np.int64))
    members.update(groups(place_of[history.request]))
    shared = [list(members)]
    if not as_one_machine:
        node_lists = Label.read(workload, "node_list")
        by_cluster = ({n: members[n] for n in members if places[n][0] == c} for c in clusters)
        shared = [each for own in by_cluster for each in machines_of(history, own, node_lists)]

    machines, had_room = {}, np.zeros(len(history), bool)
    for own in shared:
        jobs = history.only(rows := np.concatenate([members[n] for n in own]))
        size = size_of(jobs, workload, np.isin(place_of, own), whole)
        size = whole if whole and len(shared) == 1 else size
        machines[names[own[0]]] = rows, jobs, size
        had_room[rows] = waited_with_room(jobs, size)

    within, is_unexplained = ("cluster",) * (len(clusters) > 1), had_room.copy()
    caps = [c for each in SCOPES for c in caps_of(history, labels, each + within, is_unexplained)]

    was_held, user = had_room & ~is_unexplained, history.request
    if len(labels["user"].names) > 1:
        user = labels["user"].of[history.request]
        was_held |= follows_own_end(history, user)
    outages = [
        each
        for name, (rows, jobs, size) in machines.items()
        for each in outages_of(jobs, size, user[rows], was_held[rows], name if shared[1:] else None)
    ]
    return SiteRules(
        {name: (cpu, 0, gpu) for name, (_, _, (cpu, gpu)) in machines.items()},
        {names[partition]: names[own[0]] for own in shared for partition in own},
        caps,
        outages,
    )
