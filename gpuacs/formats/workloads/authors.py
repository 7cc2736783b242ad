"""The request files of the GPUACS authors' own scheduler. Memory is in GB, bandwidth in Mbps."""

from functools import partial

from gpuacs.errors import quoted
from gpuacs.formats.workloads.native import by_name, link_end
from gpuacs.text.document import as_name
from gpuacs.text.entries import Entry
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally
from gpuacs.text.units import BANDWIDTH, CPU, MEMORY, TIME, Dimension, in_unit
from gpuacs.workload.arrays import NO_DEADLINE
from gpuacs.workload.assembly import Container, Link, Range, Request, from_requests
from gpuacs.workload.reading import Reading, ReadOptions


def recognises(source: Source, options: ReadOptions) -> bool:
    return source.has_keys("tasks", "submission|containers")


def range_of(entry: Entry, name: str, dimension: Dimension, unit: str) -> Range:
    """One end alone stands for both."""
    parse = partial(in_unit, dimension, unit)
    low = entry.get(f"{name}_min", parse, entry.get(f"{name}_max", parse, 0))
    if (high := entry.get(f"{name}_max", parse, low)) < low:
        raise entry.error(f"is less than {name}_min", f"{name}_max")
    return low, high


def request_of(name: str, task: Entry) -> Request:
    containers: list[Container] = []
    places: dict[str, int] = {}
    for entry in task.entries("containers"):
        if (container := entry.need("name", as_name)) in places:
            raise entry.error(f"{quoted(container)} names an earlier container too", "name")
        places[container] = len(containers)
        cpu, ram = range_of(entry, "vcpu", CPU, ""), range_of(entry, "ram", MEMORY, "GB")
        containers.append(Container(container, entry.need("pod", as_name), cpu, ram))
    if not containers:
        raise task.error("needs at least one container")
    links = [
        Link(
            link_end(link, "source", places),
            link_end(link, "destination", places),
            range_of(link, "bandwidth", BANDWIDTH, "Mbps"),
        )
        for link in task.entries("links")
    ]
    submit, duration = task.need("submission", TIME.parse), task.need("duration", TIME.parse)
    if (early := task.get("early", TIME.parse, 0)) > duration:
        raise task.error("is more than the duration", "early")
    deadline = task.get("deadline", TIME.parse, 0) or NO_DEADLINE
    return Request(name, submit, duration, duration - early, deadline, containers, links)


def read(source: Source, options: ReadOptions) -> Reading:
    tasks = by_name(Entry.top(source.document()).entries("tasks"), "task")
    return Reading(from_requests(request_of(*each) for each in tasks.items()), RowTally(len(tasks)))
