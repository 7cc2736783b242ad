"""Splitting a job that is wider than any server into pods that fit."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuacs.engine.language import Int64s
from gpuacs.scale import CORE, SECOND
from gpuacs.text.tally import Mask
from gpuacs.text.units import BANDWIDTH
from gpuacs.workload.arrays import COMPONENT, Workload, check_rows, firsts_of, owners
from gpuacs.workload.generator import link_count, link_ends

if TYPE_CHECKING:
    from gpuacs.workload.schema import WorkloadFrames

PATTERNS = {
    "unlinked": "none",
    "ring": "ring",
    "star": "star",
    "all": "all",
    "all_reduce": "ring",
    "all_to_all": "all",
}  # as the generator names them
COLLECTIVES = ("all_reduce", "all_to_all")  # their bandwidths come from the jobs' iterations
STEPS = {"cpu_min": CORE, "cpu_max": CORE, "ram_min": 1, "ram_max": 1, "gpu": 1}  # split in these
MAX_PEERS = 16
MAX_KINDS = 256  # only this many kinds of server are considered, the most numerous first


class ServerSizes:
    """The sizes of a data centre's servers, as rows of CPU, memory and GPUs."""

    def __init__(self, cpu: Int64s, ram: Int64s, gpu: Int64s) -> None:
        sizes, counts = distinct(np.column_stack((cpu, ram, gpu)))[::2]
        order = np.argsort(-counts, kind="stable")
        self.kinds = [(sizes[kind], int(counts[kind])) for kind in order[:MAX_KINDS]]
        self.sizes, self.total = sizes, np.array([cpu.sum(), ram.sum(), gpu.sum()])

    def fit_on_one(self, demands: Int64s) -> Mask:
        """Return whether each demand fits on some one server."""
        held = np.zeros(len(demands), bool)
        for size in self.sizes:
            if (held := held | (demands <= size).all(axis=1)).all():
                break
        return held

    def room_for(self, pods: Int64s) -> Int64s:
        """Return how many copies of each pod fit in the empty data centre."""
        room = np.zeros(len(pods), np.int64)
        for size, count in self.kinds:
            each = np.where(pods > 0, size // np.maximum(pods, 1), 2**31).min(axis=1)
            room += count * np.minimum(each, 2**31)
        return room


def distinct(rows: Int64s) -> tuple[Int64s, Int64s, Int64s]:
    """Return the distinct rows, each row's index among them, and their counts.

    This is `np.unique` along axis 0, but many times faster.
    """
    order = np.lexsort(rows.T)
    is_new = np.ones(len(rows), bool)
    is_new[1:] = np.diff(rows[order], axis=0).any(axis=1)
    inverse = np.empty(len(rows), np.int64)
    inverse[order] = np.cumsum(is_new) - 1
    return rows[order[is_new]], inverse, np.bincount(inverse)


def share(total: Int64s, pods: Int64s, place: Int64s | int, step: int = 1) -> Int64s:
    """Return the part of a total that goes to the pod at `place`.

    Whole steps are dealt to the pods in turn, and the next pod gets the remainder of a step.
    """
    steps, rest = np.divmod(total, step)
    each, spare = np.divmod(steps, pods)
    dealt: Int64s = (each + (place < spare)) * step + rest * (place == spare)
    return dealt


def fewest_pods(demands: Int64s, servers: ServerSizes) -> Int64s:
    """Return the fewest equal pods, of a core or a GPU at least, that hold each job; or else 1."""
    most = np.maximum(-(-demands[:, 0] // CORE), demands[:, 2])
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


def wide_containers(workload: Workload, servers: ServerSizes) -> tuple[Int64s, Int64s]:
    """Return the containers of jobs that fit on no one server, and the pods to split each into.

    A job is a request with one container and no link, or a component of a heterogeneous job.
    """
    is_job = (np.diff(workload.first_container) == 1) & (np.diff(workload.first_link) == 0)
    if workload.profiles:  # an elastic job's VMs stay as they are
        is_job &= np.diff(workload.profiles.first_option) == 0
    rows = workload.first_container[:-1][is_job].astype(np.int64)
    if (names := workload.container_names) is not None and hasattr(names, "str"):
        is_alone = np.diff(workload.first_container) == np.diff(workload.first_pod)
        is_alone &= np.diff(workload.first_link) == 0
        is_component = names.str.contains(COMPONENT).to_numpy()
        rows = np.union1d(
            rows, np.flatnonzero(is_component & is_alone[owners(workload.first_container)])
        )
    for column in workload.other_columns.get("containers", ()):
        if column.name == "server":  # a container that is fixed to a server stays whole
            rows = rows[column.is_null().to_numpy()[rows]]
    demands = np.column_stack((workload.cpu_min[rows], workload.ram_min[rows], workload.gpu[rows]))
    sizes, size_of, _ = distinct(demands)
    is_wide, pods = ~servers.fit_on_one(sizes), np.ones(len(sizes), np.int64)
    pods[is_wide] = fewest_pods(sizes[is_wide], servers)
    return rows[is_wide[size_of]], pods[size_of][is_wide[size_of]]


def wide_jobs(workload: Workload, servers: ServerSizes) -> tuple[Int64s, Int64s]:
    """Return the request of each of the `wide_containers`, and its number of pods."""
    rows, pods = wide_containers(workload, servers)
    return np.searchsorted(workload.first_container, rows, "right") - 1, pods


def peers_of(pattern: str, width: int) -> int:
    """Return how many others each pod of a collective sends to."""
    return min(width - 1, 1 if pattern == "all_reduce" else MAX_PEERS)


def pairs_of(pattern: str, width: int) -> tuple[Int64s, Int64s]:
    """Return the source and target of each link of a job of so many pods.

    In a wide all-to-all, a pod has only MAX_PEERS peers, spread evenly, which stand for the rest.
    """
    if pattern not in COLLECTIVES:
        return link_ends(PATTERNS[pattern], width)
    steps = np.rint(np.linspace(1, width - 1, peers_of(pattern, width))).astype(np.int64)
    source = np.repeat(np.arange(width), len(steps))
    return source, (source + np.tile(steps, width)) % width


def pair_count(pattern: str, width: int) -> int:
    if pattern in COLLECTIVES:
        return width * peers_of(pattern, width)
    return link_count(PATTERNS[pattern], width)


def link_bandwidths(
    workload: Workload, jobs: Int64s, pattern: str, width: int, bandwidth: tuple[int, int]
) -> tuple[Int64s, Int64s]:
    """Return the minimum and maximum of each link of those requests, split into `width` pods.

    A collective sends each pod's bytes at an even rate through the iteration, and in equal parts
    to its peers.
    """
    links = pair_count(pattern, width)
    if pattern not in COLLECTIVES or not links:
        return np.full(len(jobs) * links, bandwidth[0]), np.full(len(jobs) * links, bandwidth[1])
    columns = {each.name: each for each in workload.other_columns["requests"]}
    size, time = (columns[f"iteration_{name}"].to_numpy()[jobs] for name in ("size", "time"))
    sent = size * ((2 if pattern == "all_reduce" else 1) * (width - 1) / width)
    rate = 8 * SECOND * sent / time / peers_of(pattern, width)
    each = np.repeat(np.rint(np.minimum(rate, BANDWIDTH.most)).astype(np.int64), links)
    return each, each


def check_split(workload: Workload, pods: Int64s, pattern: str) -> None:
    """Raise a ValueError if splitting into these numbers of pods would make too many rows."""
    widths, counts = (each.tolist() for each in np.unique(pods, return_counts=True))
    added = (width - 1 + pair_count(pattern, width) for width in widths)
    rows = sum(more * count for more, count in zip(added, counts, strict=True))
    check_rows("split", len(workload.pod) + len(workload.link_min) + rows)


def with_links(
    frames: "WorkloadFrames",
    workload: Workload,
    firsts: Int64s,
    pods: Int64s,
    pattern: str,
    bandwidth: tuple[int, int],
) -> "WorkloadFrames":
    """Link the pods of split jobs, given the first container of each. They have no links yet.

    `workload` is the same before it was split.
    """
    import polars as pl  # a generated run loads this module, but not Polars

    from gpuacs.workload.schema import frame_of

    jobs = frames.containers["request"].to_numpy()[firsts]
    offsets = firsts - frames.first_of(frames.containers)[jobs]
    parts = [frames.links]
    for width in np.unique(pods).tolist():
        group, (source, target) = jobs[pods == width], pairs_of(pattern, width)
        least, most = link_bandwidths(workload, group, pattern, width, bandwidth)
        offset = np.repeat(offsets[pods == width], len(source))
        links = {
            "request": np.repeat(group, len(source)),
            "source": np.tile(source, len(group)) + offset,
            "target": np.tile(target, len(group)) + offset,
            "bandwidth_min": least,
            "bandwidth_max": most,
        }
        parts.append(frame_of("links", links))
    joined = pl.concat(parts, how="diagonal")
    return replace(frames, links=joined[np.argsort(joined["request"].to_numpy(), kind="stable")])


def split(
    frames: "WorkloadFrames", servers: ServerSizes, pattern: str, bandwidth: tuple[int, int]
) -> "WorkloadFrames":
    """Split each wide job into pods that share its resources and are linked in the pattern."""
    import polars as pl

    from gpuacs.workload.schema import RESOURCE

    rows, pods = wide_containers(workload := frames.arrays, servers)
    check_split(workload, pods, pattern)
    parts = np.ones_like(workload.gpu)
    parts[rows] = pods
    frames, count, place = frames.repeated(parts)
    whole = frames.containers
    divided: dict[str, Any] = {
        name: share(whole[name].to_numpy(), count, place, step) for name, step in STEPS.items()
    }
    for name in whole.columns:
        if name.startswith(RESOURCE):
            divided[name] = share(whole[name].fill_null(0).to_numpy(), count, place)
    if "gpu_share" in whole:  # a share never spans two GPUs
        divided["gpu_share"] = whole["gpu_share"].to_numpy() * (place == 0)
    if "usage" in whole:
        part = divided["cpu_max"] / np.maximum(whole["cpu_max"].to_numpy(), 1)
        divided["usage"] = np.rint(whole["usage"].to_numpy() * part)
    for name in {"name", "pod_name"}.intersection(whole.columns):
        numbered = whole[name] + "-" + pl.Series(place).cast(pl.String)
        divided[name] = numbered.zip_with(pl.Series(count > 1), whole[name])
    firsts = firsts_of(parts)[rows].astype(np.int64)
    linked = with_links(
        frames.updated(containers=divided), workload, firsts, pods, pattern, bandwidth
    )
    if cause := linked.arrays.overflow():
        raise ValueError(f"split_bandwidth: {cause}")
    return linked
