"""From what a reader found to a workload: from a list of requests, or from columns."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import Float64s, Int32s, Int64s
from gpuacs.text.tally import Tally
from gpuacs.workload.table import NO_DEADLINE, Workload, firsts_of

Range = tuple[int, int]


class Container(NamedTuple):
    name: str
    pod: str
    cpu: Range
    ram: Range
    gpu: int = 0
    kind: str | None = None  # its class
    usage: int | None = None


class Link(NamedTuple):
    source: int  # a container's place in its request
    target: int
    bandwidth: Range


class Request(NamedTuple):
    name: str
    submit: int
    walltime: int
    runtime: int
    deadline: int
    containers: list[Container]
    links: list[Link]


def whole(values: ArrayLike) -> Int64s:
    return np.array(values, np.int64)


def columns(rows: Sequence[Sequence[int]], width: int) -> list[Int64s]:
    return [column.copy() for column in whole(rows).reshape(-1, width).T]


def from_requests(given: Iterable[Request]) -> Workload:
    """Those that arrive together stay in their order."""
    requests = sorted(given, key=lambda request: request.submit)
    containers = [each for request in requests for each in request.containers]
    first_container = firsts_of([len(request.containers) for request in requests])
    pods: dict[tuple[int, str], int] = {}
    pod = [
        pods.setdefault((number, each.pod), len(pods))
        for number, request in enumerate(requests)
        for each in request.containers
    ]
    links = [
        (first + link.source, first + link.target, *link.bandwidth)
        for first, request in zip(first_container.tolist(), requests, strict=False)
        for link in request.links
    ]
    submit, walltime, runtime, deadline = columns([request[1:5] for request in requests], 4)
    cpu_min, cpu_max = columns([each.cpu for each in containers], 2)
    ram_min, ram_max = columns([each.ram for each in containers], 2)
    source, target, link_min, link_max = columns(links, 4)
    kinds = {kind: code for code, kind in enumerate(sorted({c.kind for c in containers if c.kind}))}
    usage = [each.cpu[1] if each.usage is None else each.usage for each in containers]
    class_of = [kinds[each.kind] if each.kind else NONE for each in containers]
    return Workload(
        submit=submit,
        walltime=walltime,
        runtime=runtime,
        deadline=deadline,
        first_container=first_container,
        first_pod=firsts_of(np.bincount(whole([number for number, _ in pods]))),
        first_link=firsts_of([len(request.links) for request in requests]),
        pod=np.array(pod, np.int32),
        cpu_min=cpu_min,
        cpu_max=cpu_max,
        ram_min=ram_min,
        ram_max=ram_max,
        gpu=whole([each.gpu for each in containers]),
        link_source=source.astype(np.int32),
        link_target=target.astype(np.int32),
        link_min=link_min,
        link_max=link_max,
        request_names=[request.name for request in requests],
        container_names=[each.name for each in containers],
        pod_names=[name for _, name in pods],
        class_of=np.array(class_of, np.int32) if kinds else None,
        class_names=tuple(kinds),
        usage=whole(usage) if any(each.usage is not None for each in containers) else None,
    )


def in_order(submit: Float64s, kept: ArrayLike) -> Int64s:
    """The kept rows in order of arrival, and otherwise in their own."""
    rows = np.flatnonzero(kept)
    return rows[np.argsort(submit[rows], kind="stable")]


def note_walltimes(tally: Tally, count: int) -> None:
    if count == 1:
        tally.notes.append("1 request has no walltime, so the scheduler is told its runtime")
    elif count:
        tally.notes.append(
            f"{count:,} requests have no walltime, so the scheduler is told their runtimes"
        )


def from_jobs(
    tally: Tally,
    rows: Int64s,
    names: Sequence[str] | Int64s,
    *,
    submit: Float64s | Int64s,
    runtime: Float64s | Int64s,
    cpu: Float64s,
    walltime: Float64s | Int64s | None = None,
    deadline: Float64s | None = None,
    ram: Float64s | None = None,
    gpu: Float64s | None = None,
) -> Workload:
    """Requests of one container each, from those rows of columns in which NaN is no value."""

    def taken(column: Float64s | Int64s | None, default: int | Int64s) -> Int64s:
        values = np.full(len(rows), np.nan) if column is None else column[rows]
        return np.where(np.isnan(values), default, whole(np.nan_to_num(values)))

    note_walltimes(tally, len(rows) if walltime is None else int(np.isnan(walltime[rows]).sum()))
    one_each: Int32s = np.arange(len(rows) + 1, dtype=np.int32)
    no_ends, no_amounts = np.zeros(0, np.int32), np.zeros(0, np.int64)
    runtimes, cpus, rams = taken(runtime, 0), taken(cpu, 0), taken(ram, 0)
    return Workload(
        submit=taken(submit, 0),
        walltime=taken(walltime, runtimes),
        runtime=runtimes,
        deadline=taken(deadline, NO_DEADLINE),
        first_container=one_each,
        first_pod=one_each,
        first_link=np.zeros_like(one_each),
        pod=one_each[:-1],
        cpu_min=cpus,
        cpu_max=cpus,
        ram_min=rams,
        ram_max=rams,
        gpu=taken(gpu, 0),
        link_source=no_ends,
        link_target=no_ends,
        link_min=no_amounts,
        link_max=no_amounts,
        request_names=names,
    )
