"""The request files of the GPUACS authors' own scheduler. Memory is in GB, bandwidth in Mbps."""

from functools import partial
from typing import Annotated

from pydantic import PlainValidator

from gpuacs.errors import quoted
from gpuacs.formats.workloads.native import container_index, named_frames
from gpuacs.text.document import Place
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally
from gpuacs.text.units import BANDWIDTH, CPU, MEMORY, in_unit
from gpuacs.text.validation import FieldError, Items, Microseconds, Name, Record, errors_at
from gpuacs.text.yaml12 import KeyPath
from gpuacs.workload.arrays import NO_DEADLINE
from gpuacs.workload.assembly import Container, Link, Range, Request
from gpuacs.workload.reading import Reading, ReadOptions

Cores = Annotated[int | None, PlainValidator(partial(in_unit, CPU, ""))]
Gigabytes = Annotated[int | None, PlainValidator(partial(in_unit, MEMORY, "GB"))]
Mbps = Annotated[int | None, PlainValidator(partial(in_unit, BANDWIDTH, "Mbps"))]


def recognises(source: Source, options: ReadOptions) -> bool:
    is_slurms = source.has_keys("jobs", "job_id")  # sacct --json has the other keys too
    return source.has_keys("tasks", "submission|containers") and not is_slurms


class TaskContainer(Record):
    name: Name
    pod: Name
    vcpu_min: Cores = None
    vcpu_max: Cores = None
    ram_min: Gigabytes = None
    ram_max: Gigabytes = None


class TaskLink(Record):
    source: Name
    destination: Name
    bandwidth_min: Mbps = None
    bandwidth_max: Mbps = None


class Task(Record):
    id: Name = ""
    submission: Microseconds
    duration: Microseconds
    early: Microseconds = 0
    deadline: Microseconds = 0
    containers: Items[TaskContainer] = ()
    links: Items[TaskLink] = ()


def range_of(record: Record, name: str, key: KeyPath) -> Range:
    """Return a record's NAME_min and NAME_max. One of them alone stands for both."""
    ends = getattr(record, f"{name}_min"), getattr(record, f"{name}_max")
    given = [end for end in ends if end is not None] or [0]
    if given[-1] < given[0]:
        raise FieldError((*key, f"{name}_max"), f"is less than {name}_min")
    return given[0], given[-1]


def request_of(given: object) -> Request:
    """Validate one item of `tasks`, and return it as a request."""
    task = Task.model_validate(given)
    containers, links, indexes = [], [], dict[str, int]()
    for position, each in enumerate(task.containers):
        key = "containers", position
        if indexes.setdefault(each.name, position) != position:
            raise FieldError((*key, "name"), f"{quoted(each.name)} names an earlier container too")
        cpu, ram = range_of(each, "vcpu", key), range_of(each, "ram", key)
        containers.append(Container(each.name, each.pod, cpu, ram))
    if not containers:
        raise ValueError("needs at least one container")
    for position, link in enumerate(task.links):
        key = "links", position
        source = container_index(link.source, indexes, (*key, "source"))
        target = container_index(link.destination, indexes, (*key, "destination"))
        links.append(Link(source, target, range_of(link, "bandwidth", key)))
    if task.early > task.duration:
        raise FieldError(("early",), "is more than the duration")
    times = task.submission, task.duration, task.duration - task.early
    return Request(task.id, *times, task.deadline or NO_DEADLINE, containers, links)


class TaskFile(Record):
    # Each task becomes a request at once, since a record takes several times the memory.
    tasks: Items[Annotated[Request, PlainValidator(request_of)]] = ()


def read(source: Source, options: ReadOptions) -> Reading:
    document = source.document()
    with errors_at(Place(document)):
        requests = TaskFile.model_validate(document.load()).tasks
        return Reading(named_frames(requests, "tasks", "task"), RowTally(len(requests)))
