"""gpuacs's own workload files, in YAML or JSON."""

import re
from functools import partial

from gpuacs.errors import quoted, suggestion
from gpuacs.formats.workloads import elastic
from gpuacs.text.document import as_name
from gpuacs.text.entries import Entry
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally
from gpuacs.text.units import BANDWIDTH, CPU, MEMORY, TIME, gpu_count, parse_range, whole_number
from gpuacs.workload.arrays import NO_DEADLINE
from gpuacs.workload.assembly import Container, Link, Request, from_requests, note_walltimes
from gpuacs.workload.reading import Reading, ReadOptions
from gpuacs.workload.schema import LABELS

REQUEST_KEYS = ("id", "submit", "walltime", "runtime", "deadline", "containers", "links")
CONTAINER_KEYS = ("name", "pod", "cpu", "ram", "gpu", "class", "usage")
LINK_KEYS = ("source", "target", "bandwidth")
FIRST_KEY = re.compile(r"""(?:[\s{]|#.*+|%.*+|---|&\S++)*+(?:["']?requests["']?\s*:|\Z)""")

cpu_range = partial(parse_range, CPU.parse)
ram_range = partial(parse_range, MEMORY.parse)
bandwidth_range = partial(parse_range, BANDWIDTH.parse)
priority = partial(whole_number, least=-(10**15), most=10**15)


def recognises(source: Source, options: ReadOptions) -> bool:
    return not source.is_parquet and bool(FIRST_KEY.match(source.start))


def containers_of(request: Entry) -> list[Container]:
    containers: dict[str, Container] = {}
    is_shared: dict[str, bool] = {}  # of each pod: whether it was named, or is a lone container
    for position, entry in enumerate(request.entries("containers", CONTAINER_KEYS)):
        name = entry.get("name", as_name, f"c{position}")
        if name in containers:
            raise entry.error(f"{quoted(name)} names an earlier container too", "name")
        shared = entry.get("pod", as_name, "")
        if (pod := shared or name) in is_shared and not (shared and is_shared[pod]):
            raise entry.error(
                f"{quoted(pod)} is a pod, and also a container that has no pod. "
                "Give that container a pod, or rename one of the two."
            )
        is_shared[pod] = bool(shared)
        cpu, ram = entry.get("cpu", cpu_range, (0, 0)), entry.get("ram", ram_range, (0, 0))
        gpu, kind = entry.get("gpu", gpu_count, 0), entry.get("class", as_name, None)
        if (usage := entry.get("usage", CPU.parse, None)) and usage > cpu[1]:
            raise entry.error(f"is more than the container's cpu, {CPU.spell(cpu[1])}", "usage")
        containers[name] = Container(name, pod, cpu, ram, gpu, kind, usage)
    if not containers:
        raise request.error("needs at least one container")
    return list(containers.values())


def link_end(link: Entry, key: str, places: dict[str, int]) -> int:
    if not (name := link.get(key, as_name, "")):
        raise link.error(f"needs a {key}")
    if name not in places:
        advice = suggestion(name, list(places)[:20])
        raise link.error(f"{quoted(name)} is not a container of this request. {advice}", key)
    return places[name]


def labels_of(request: Entry) -> dict[str, object]:
    given = filter(request.has, LABELS)
    return {key: request.need(key, priority if key == "priority" else as_name) for key in given}


def request_of(name: str, request: Entry) -> Request:
    if elastic.is_elastic(request):
        return elastic.job_of(name, request, labels_of(request))
    for key in request.fields:
        if key in elastic.OWN_KEYS:
            raise request.error("is for an elastic job, which has vms and a profile", key)
    walltime = request.get("walltime", TIME.parse, None)
    if (runtime := request.get("runtime", TIME.parse, walltime)) is None:
        raise request.error("needs a walltime or a runtime")
    containers = containers_of(request)
    places = {container.name: place for place, container in enumerate(containers)}
    links = [
        Link(
            link_end(link, "source", places),
            link_end(link, "target", places),
            link.get("bandwidth", bandwidth_range, (0, 0)),
        )
        for link in request.entries("links", LINK_KEYS)
    ]
    submit = request.get("submit", TIME.parse, 0)
    deadline = request.get("deadline", TIME.parse, NO_DEADLINE)
    told = runtime if walltime is None else walltime
    return Request(name, submit, told, runtime, deadline, containers, links, labels_of(request))


def by_name(entries: list[Entry], noun: str) -> dict[str, Entry]:
    """An entry without an id is named by its position."""
    named: dict[str, Entry] = {}
    for position, entry in enumerate(entries):
        name = entry.get("id", as_name, str(position))
        if named.setdefault(name, entry) is not entry:
            raise entry.error(f"{quoted(name)} names an earlier {noun} too", "id")
    return named


def read(source: Source, options: ReadOptions) -> Reading:
    document = source.document()
    top = Entry(document, (), document.load())
    if not isinstance(top.fields, dict) or not top.fields:
        raise top.error("is not a gpuacs workload file, which starts with requests:")
    keys = *REQUEST_KEYS, *LABELS, *elastic.OWN_KEYS
    requests = top.expect(("requests",)).entries("requests", keys)
    frames = from_requests(request_of(*each) for each in by_name(requests, "request").items())
    tally = RowTally(len(requests))
    note_walltimes(tally, sum(not (r.has("walltime") or elastic.is_elastic(r)) for r in requests))
    return Reading(elastic.with_vms(frames, top), tally)
