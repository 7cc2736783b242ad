"""Building a workload's frames from what a reader found: a list of requests, or columns."""

from collections.abc import Iterable, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from gpuacs.engine.codes import WHOLE_GPU
from gpuacs.engine.language import Float64s, Int64s
from gpuacs.text.tally import RowTally
from gpuacs.workload.arrays import NO_DEADLINE, Names
from gpuacs.workload.schema import LINKS, Columns, WorkloadFrames, frame_of

Range = tuple[int, int]
NO_SHARE = "is neither a whole number of GPUs nor a part of one, and a share never spans two"
LINK_COLUMNS = [name for name in LINKS if name != "volume"]
NO_COLUMNS: Columns = MappingProxyType({})


class Container(NamedTuple):
    name: str
    pod: str
    cpu: Range
    ram: Range
    gpu: int = 0
    kind: str | None = None  # its class
    usage: int | None = None
    gpu_share: int = 0  # thousandths of a GPU, besides the whole ones
    more: Columns = NO_COLUMNS  # its values in any further columns


class Link(NamedTuple):
    source: int  # a container's place in its request
    target: int
    bandwidth: Range
    volume: int | None = None  # the bytes of a transfer


class Request(NamedTuple):
    name: str
    submit: int
    walltime: int
    runtime: int
    deadline: int
    containers: list[Container]
    links: list[Link]
    more: Columns = NO_COLUMNS  # its values in any further columns


def whole(values: ArrayLike) -> Int64s:
    return np.array(values, np.int64)


def columns(rows: Sequence[Sequence[int]], names: Sequence[str]) -> dict[str, Any]:
    """Turn rows of integers into named columns."""
    return dict(zip(names, whole(rows).reshape(-1, len(names)).T.copy(), strict=True))


def pod_numbers(containers: list[Container]) -> list[int]:
    """Return the number of each container's pod. Pods are numbered as they first appear."""
    pods: dict[str, int] = {}
    return [pods.setdefault(each.pod, len(pods)) for each in containers]


def from_requests(given: Iterable[Request]) -> WorkloadFrames:
    """Build the frames of some requests. Those that arrive together keep their order."""
    requests = sorted(given, key=lambda request: request.submit)
    of_requests = columns([each[1:5] for each in requests], Request._fields[1:5])
    of_requests["name"] = [each.name for each in requests]
    for name in dict.fromkeys(name for each in requests for name in each.more):
        of_requests[name] = [each.more.get(name) for each in requests]

    containers = [each for request in requests for each in request.containers]
    sizes = [(*each.cpu, *each.ram, each.gpu) for each in containers]
    of_containers = columns(sizes, ("cpu_min", "cpu_max", "ram_min", "ram_max", "gpu")) | {
        "request": [row for row, each in enumerate(requests) for _ in each.containers],
        "pod": [pod for each in requests for pod in pod_numbers(each.containers)],
        "name": [each.name for each in containers],
        "pod_name": [each.pod for each in containers],
    }
    if any(each.kind for each in containers):
        of_containers["class"] = [each.kind for each in containers]
    if any(each.usage is not None for each in containers):
        of_containers["usage"] = [c.cpu[1] if c.usage is None else c.usage for c in containers]
    if any(each.gpu_share for each in containers):
        of_containers["gpu_share"] = [each.gpu_share for each in containers]
    for name in dict.fromkeys(name for each in containers for name in each.more):
        of_containers[name] = [each.more.get(name) for each in containers]

    links = [
        (row, link.source, link.target, *link.bandwidth)
        for row, request in enumerate(requests)
        for link in request.links
    ]
    of_links = columns(links, LINK_COLUMNS)
    volumes = [link.volume for request in requests for link in request.links]
    if any(each is not None for each in volumes):
        of_links["volume"] = volumes
    return WorkloadFrames(
        frame_of("requests", of_requests),
        frame_of("containers", of_containers),
        frame_of("links", of_links),
    )


def in_order(submit: Float64s, kept: ArrayLike) -> Int64s:
    """Return the rows that the mask keeps, in order of arrival. Ties keep their order."""
    rows = np.flatnonzero(kept)
    return rows[np.argsort(submit[rows], kind="stable")]


def note_walltimes(tally: RowTally, count: int) -> None:
    """Add a note that `count` requests have no walltime, if any have none."""
    if count == 1:
        tally.notes.append("1 request has no walltime, so the scheduler is told its runtime")
    elif count:
        tally.notes.append(
            f"{count:,} requests have no walltime, so the scheduler is told their runtimes"
        )


def labels_of(numbers: dict[str, Float64s]) -> Columns:
    """Make columns of numeric ids, such as users. A negative id is null; an empty column goes."""
    return {
        name: pl.Series(np.where(values < 0, np.nan, values)).cast(pl.Int64, strict=False)
        for name, values in numbers.items()
        if (values >= 0).any()
    }


def nullable(values: Float64s) -> pl.Series:
    """Make a column of whole numbers, in which NaN is null."""
    return pl.Series(values, nan_to_null=True).cast(pl.Int64)


def stated(columns: Columns) -> dict[str, pl.Series]:
    """Return the columns that have any value."""
    return {name: each for name, each in columns.items() if each.null_count() < len(each)}


def gpu_columns(gpus: Float64s) -> dict[str, Int64s]:
    """Return the columns `gpu` and, if any is a fraction, `gpu_share`. NaN is no GPU."""
    asked = np.maximum(np.rint(np.nan_to_num(gpus) * WHOLE_GPU), gpus > 0).astype(np.int64)
    count, share = np.divmod(asked, WHOLE_GPU)
    return {"gpu": count} | ({"gpu_share": share} if share.any() else {})


def from_jobs(
    tally: RowTally,
    rows: Int64s,
    names: Names,
    *,
    submit: Float64s | Int64s,
    runtime: Float64s | Int64s,
    cpu: Float64s,
    walltime: Float64s | Int64s | None = None,
    deadline: Float64s | None = None,
    ram: Float64s | None = None,
    gpu: Float64s | None = None,
    more: Columns = NO_COLUMNS,
) -> WorkloadFrames:
    """Build the frames of batch jobs, which are requests of one container each.

    `rows` selects from the columns, in which NaN means no value. `names` has only the selected
    rows. `more` has any further columns of the requests, as Series.
    """

    def taken(column: Float64s | Int64s | None, default: int | Int64s) -> Int64s:
        if column is None:
            return np.full(len(rows), default, np.int64)
        values = column[rows]
        is_blank = np.isnan(values)
        values[is_blank] = 0
        return np.where(is_blank, default, values.astype(np.int64, copy=False))

    has_limit = np.zeros(len(rows), bool) if walltime is None else ~np.isnan(walltime[rows])
    note_walltimes(tally, int(np.count_nonzero(~has_limit)))
    runtimes, cpus, rams = taken(runtime, 0), taken(cpu, 0), taken(ram, 0)
    requests = {
        "name": names,
        "submit": taken(submit, 0),
        "walltime": taken(walltime, runtimes),
        "runtime": runtimes,
        "deadline": taken(deadline, NO_DEADLINE),
    }
    if not has_limit.all():
        requests["has_limit"] = has_limit
    if (meets_limit := has_limit & (requests["walltime"] == runtimes)).any():
        requests["meets_limit"] = meets_limit
    containers = {
        "request": np.arange(len(rows), dtype=np.int32),
        "pod": np.zeros(len(rows), np.int32),
        "cpu_min": cpus,
        "cpu_max": cpus,
        "ram_min": rams,
        "ram_max": rams,
        "gpu": taken(gpu, 0),
    }
    return WorkloadFrames(
        frame_of("requests", requests | {name: each.gather(rows) for name, each in more.items()}),
        frame_of("containers", containers),
        frame_of("links", columns([], LINK_COLUMNS)),
    )
