"""Splitting a job that is wider than any server into pods that fit."""

from dataclasses import replace

import numpy as np

from gpuacs.engine.language import Int64s
from gpuacs.scale import CORE
from gpuacs.text.tally import Mask
from gpuacs.workload.generator import link_count, link_ends
from gpuacs.workload.table import Workload, check_rows, firsts_of, owners

PATTERNS = {"unlinked": "none", "ring": "ring", "star": "star", "all": "all"}  # the generator's
MAX_KINDS = 256  # of server that are considered, the most numerous first


class Servers:
    """The sizes of a data centre's servers, as rows of CPU, memory and GPUs."""

    def __init__(self, cpu: Int64s, ram: Int64s, gpu: Int64s) -> None:
        sizes, counts = distinct(np.column_stack((cpu, ram, gpu)))[::2]
        order = np.argsort(-counts, kind="stable")
        self.kinds = [(sizes[kind], int(counts[kind])) for kind in order[:MAX_KINDS]]
        self.sizes, self.total = sizes, np.array([cpu.sum(), ram.sum(), gpu.sum()])

    def hold_one(self, demands: Int64s) -> Mask:
        held = np.zeros(len(demands), bool)
        for size in self.sizes:
            if (held := held | (demands <= size).all(axis=1)).all():
                break
        return held

    def room_for(self, pods: Int64s) -> Int64s:
        """How many of each pod the empty data centre holds."""
        room = np.zeros(len(pods), np.int64)
        for size, count in self.kinds:
            each = np.where(pods > 0, size // np.maximum(pods, 1), 2**31).min(axis=1)
            room += count * np.minimum(each, 2**31)
        return room


def distinct(rows: Int64s) -> tuple[Int64s, Int64s, Int64s]:
    """As np.unique along axis 0, with the inverse and the counts, but many times faster."""
    order = np.lexsort(rows.T)
    is_new = np.ones(len(rows), bool)
    is_new[1:] = np.diff(rows[order], axis=0).any(axis=1)
    inverse = np.empty(len(rows), np.int64)
    inverse[order] = np.cumsum(is_new) - 1
    return rows[order[is_new]], inverse, np.bincount(inverse)


def share(total: Int64s, pods: Int64s, place: Int64s | int, step: int = 1) -> Int64s:
    """A pod's part, when whole steps are dealt out in turn and then what is left of one."""
    steps, rest = np.divmod(total, step)
    each, spare = np.divmod(steps, pods)
    dealt: Int64s = (each + (place < spare)) * step + rest * (place == spare)
    return dealt


def fewest_pods(demands: Int64s, servers: Servers) -> Int64s:
    """For each job, how many even pods of a core or more can be placed together; 1 if none can."""
    most = -(-demands[:, 0] // CORE)
    whole_cores = np.array([CORE, 1, 1])
    pods = np.full(len(demands), 2**62)
    for size, _ in servers.kinds:
        usable = size // whole_cores * whole_cores
        pods = np.minimum(pods, (-(-demands // np.maximum(usable, 1))).max(axis=1))
    found = np.ones(len(demands), np.int64)
    left = np.flatnonzero((pods <= most) & (demands <= servers.total).all(axis=1))
    while len(left):
        largest = [share(demands[left, r], pods[left], 0, int(whole_cores[r])) for r in range(3)]
        fits = servers.room_for(np.column_stack(largest)) >= pods[left]
        found[left[fits]] = pods[left[fits]]
        left = left[~fits & (pods[left] < most[left])]
        pods[left] = np.minimum(pods[left] + 1 + pods[left] // 16, most[left])
    return found


def wide_jobs(workload: Workload, servers: Servers) -> tuple[Int64s, Int64s]:
    """The requests of one container and no link that no server holds, and their pods once split."""
    is_job = (np.diff(workload.first_container) == 1) & (np.diff(workload.first_link) == 0)
    jobs = np.flatnonzero(is_job)
    rows = workload.first_container[jobs]
    demands = np.column_stack((workload.cpu_min[rows], workload.ram_min[rows], workload.gpu[rows]))
    sizes, size_of, _ = distinct(demands)
    is_wide, pods = ~servers.hold_one(sizes), np.ones(len(sizes), np.int64)
    pods[is_wide] = fewest_pods(sizes[is_wide], servers)
    return jobs[is_wide[size_of]], pods[size_of][is_wide[size_of]]


def check_split(workload: Workload, pods: Int64s, pattern: str) -> None:
    widths, counts = (each.tolist() for each in np.unique(pods, return_counts=True))
    added = (width - 1 + link_count(PATTERNS[pattern], width) for width in widths)
    rows = sum(more * count for more, count in zip(added, counts, strict=True))
    check_rows("split", len(workload.pod) + len(workload.link_min) + rows)


def with_links(
    workload: Workload, jobs: Int64s, pods: Int64s, pattern: str, bandwidth: tuple[int, int]
) -> Workload:
    """Those jobs, which have no links yet, get some between their pods."""
    counts = np.diff(workload.first_link).astype(np.int64)
    groups = [
        (jobs[pods == width], link_ends(PATTERNS[pattern], width))
        for width in np.unique(pods).tolist()
    ]
    is_old = np.ones(workload.requests, bool)
    for group, ends in groups:
        counts[group], is_old[group] = len(ends[0]), False
    first_link, old = firsts_of(counts), np.repeat(is_old, counts)
    source, target = (np.empty(len(old), np.int32) for _ in range(2))
    low, high = (np.full(len(old), amount, np.int64) for amount in bandwidth)
    source[old], target[old] = workload.link_source, workload.link_target
    low[old], high[old] = workload.link_min, workload.link_max
    for group, ends in groups:
        links = np.add.outer(first_link[group], np.arange(len(ends[0]), dtype=np.int32))
        for column, local in zip((source, target), ends, strict=True):
            column[links] = workload.first_container[group, None] + local.astype(np.int32)
    return replace(
        workload,
        first_link=first_link,
        link_source=source,
        link_target=target,
        link_min=low,
        link_max=high,
    )


def numbered(names: object, parts: Int64s) -> list[str] | None:
    if not isinstance(names, list):
        return None
    return [
        name if count == 1 else f"{name}-{place}"
        for name, count in zip(names, parts.tolist(), strict=True)
        for place in range(count)
    ]


def split(
    workload: Workload, servers: Servers, pattern: str, bandwidth: tuple[int, int]
) -> Workload:
    jobs, pods = wide_jobs(workload, servers)
    check_split(workload, pods, pattern)
    parts, pod_parts = np.ones_like(workload.gpu), np.ones(workload.first_pod[-1], np.int64)
    parts[workload.first_container[jobs]] = pod_parts[workload.first_pod[jobs]] = pods
    first_part, first_pod_part = firsts_of(parts), firsts_of(pod_parts)
    whole = owners(first_part)
    count, place = parts[whole], np.arange(len(whole)) - first_part[whole]
    divided = replace(
        workload,
        first_container=first_part[workload.first_container],
        first_pod=first_pod_part[workload.first_pod],
        pod=(first_pod_part[workload.pod[whole]] + place).astype(np.int32),
        cpu_min=share(workload.cpu_min[whole], count, place, CORE),
        cpu_max=share(workload.cpu_max[whole], count, place, CORE),
        ram_min=share(workload.ram_min[whole], count, place),
        ram_max=share(workload.ram_max[whole], count, place),
        gpu=share(workload.gpu[whole], count, place),
        link_source=first_part[workload.link_source],
        link_target=first_part[workload.link_target],
        container_names=numbered(workload.container_names, parts),
        pod_names=numbered(workload.pod_names, pod_parts),
        class_of=None if workload.class_of is None else workload.class_of[whole],
    )
    if workload.usage is not None:
        part = divided.cpu_max / np.maximum(workload.cpu_max[whole], 1)
        divided = replace(divided, usage=np.rint(workload.usage[whole] * part).astype(np.int64))
    linked = with_links(divided, jobs, pods, pattern, bandwidth)
    if cause := linked.overflow():
        raise ValueError(f"split_bandwidth: {cause}")
    return linked
