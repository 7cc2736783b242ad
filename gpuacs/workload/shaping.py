"""Choosing and retiming a trace's requests. Faults are ValueErrors that begin with a key."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpuacs.engine.language import Int32s, Int64s
from gpuacs.text.units import TIME
from gpuacs.workload.generator import Random, Stream
from gpuacs.workload.table import MAX_TIME_SPAN, NO_DEADLINE, Workload, check_rows, firsts_of


@dataclass(frozen=True)
class Shape:
    """Applied in this order. Times are microseconds."""

    window: tuple[int, int | None]  # counted from the first arrival
    first: int | None
    copies: int
    interval: int
    load_factor: float
    exact_walltimes: bool
    deadline_factor: tuple[float, float] | None
    grow: bool


def members(first: Int32s, requests: Int64s) -> tuple[Int32s, Int64s]:
    """Of the containers, pods or links of some requests: their new firsts and old numbers."""
    counts = np.diff(first)[requests]
    new_first = firsts_of(counts)
    return new_first, np.arange(new_first[-1]) + np.repeat(first[requests] - new_first[:-1], counts)


def picked(names: Sequence[str] | None, rows: Int64s) -> list[str] | None:
    return None if names is None else np.array(names, object)[rows].tolist()


def taken(workload: Workload, requests: Int64s) -> Workload:
    """Those requests, in that order. One may be taken several times."""
    first_container, containers = members(workload.first_container, requests)
    first_pod, pods = members(workload.first_pod, requests)
    first_link, links = members(workload.first_link, requests)
    pods_moved = first_pod[:-1] - workload.first_pod[requests]
    containers_moved = first_container[:-1] - workload.first_container[requests]
    ends_moved = np.repeat(containers_moved, np.diff(first_link))
    names = workload.request_names
    return Workload(
        submit=workload.submit[requests],
        walltime=workload.walltime[requests],
        runtime=workload.runtime[requests],
        deadline=workload.deadline[requests],
        first_container=first_container,
        first_pod=first_pod,
        first_link=first_link,
        pod=workload.pod[containers] + np.repeat(pods_moved, np.diff(first_container)),
        cpu_min=workload.cpu_min[containers],
        cpu_max=workload.cpu_max[containers],
        ram_min=workload.ram_min[containers],
        ram_max=workload.ram_max[containers],
        gpu=workload.gpu[containers],
        link_source=workload.link_source[links] + ends_moved,
        link_target=workload.link_target[links] + ends_moved,
        link_min=workload.link_min[links],
        link_max=workload.link_max[links],
        request_names=names[requests]
        if isinstance(names, np.ndarray)
        else picked(names, requests) or [],
        container_names=picked(workload.container_names, containers),
        pod_names=picked(workload.pod_names, pods),
        class_of=None if workload.class_of is None else workload.class_of[containers],
        class_names=workload.class_names,
        usage=None if workload.usage is None else workload.usage[containers],
    )


def selected(workload: Workload, shape: Shape) -> Workload:
    start, end = 0, workload.requests
    if workload.requests:
        since_first, (opens, closes) = workload.submit - workload.submit[0], shape.window
        start = int(np.searchsorted(since_first, opens))
        end = end if closes is None else int(np.searchsorted(since_first, closes))
    if shape.first is not None:
        end = min(end, start + shape.first)
    return workload if end - start == workload.requests else taken(workload, np.arange(start, end))


def check_time(key: str, latest: float) -> None:
    if latest > TIME.most:
        raise ValueError(f"{key}: puts arrivals past the limit of 10^11 s")


def arriving_at(workload: Workload, submit: Int64s) -> Workload:
    """A deadline keeps its distance from its request's arrival."""
    has_one = workload.deadline != NO_DEADLINE
    moved = np.maximum(workload.deadline + (submit - workload.submit) * has_one, 0)
    return replace(workload, submit=submit, deadline=moved)


def copied(workload: Workload, copies: int, interval: int) -> Workload:
    if copies == 1 or not workload.requests:
        return workload
    check_rows("copies", copies * (len(workload.pod) + len(workload.link_min)))
    check_time("interval", int(workload.submit[-1]) + (copies - 1) * interval)
    submit = (np.arange(copies)[:, None] * interval + workload.submit).ravel()
    order = np.argsort(submit, kind="stable")
    copy, original = np.divmod(order, workload.requests)
    many = arriving_at(taken(workload, original), submit[order])
    names = zip(many.request_names, (copy + 1).tolist(), strict=True)
    return replace(many, request_names=[f"{name}#{number}" for name, number in names])


def loaded(workload: Workload, factor: float) -> Workload:
    if factor == 1 or not workload.requests:
        return workload
    first = workload.submit[0]
    since_first = np.rint((workload.submit - first) / factor)
    check_time("load_factor", first + since_first[-1])
    return arriving_at(workload, first + since_first.astype(np.int64))


def with_deadlines(workload: Workload, factor: tuple[float, float], seed: int) -> Workload:
    if int(workload.walltime.max(initial=0)) * factor[1] + TIME.most > MAX_TIME_SPAN:
        raise ValueError("deadline_factor: puts deadlines past the limit of 146,000 years")
    slack = Random(seed).scaled(Stream.DEADLINE, workload.walltime, factor)
    return replace(workload, deadline=workload.submit + slack)


def shaped(workload: Workload, shape: Shape, seed: int) -> Workload:
    workload = copied(selected(workload, shape), shape.copies, shape.interval)
    workload = loaded(workload, shape.load_factor)
    if shape.exact_walltimes:
        workload = replace(workload, walltime=workload.runtime)
    if shape.deadline_factor:
        workload = with_deadlines(workload, shape.deadline_factor, seed)
    if not shape.grow:
        least = workload.cpu_min, workload.ram_min, workload.link_min
        workload = replace(workload, cpu_max=least[0], ram_max=least[1], link_max=least[2])
    if (shape.copies > 1 or shape.exact_walltimes) and (cause := workload.overflow()):
        raise ValueError(f"{'copies' if shape.copies > 1 else 'exact_walltimes'}: {cause}")
    return workload
