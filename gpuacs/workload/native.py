"""gpuacs's own workload files, in YAML or JSON."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from gpuacs.errors import quoted, suggestion
from gpuacs.text.document import Document, Place, as_name
from gpuacs.text.units import BANDWIDTH, CPU, MEMORY, TIME, gpu_count, parse_range
from gpuacs.text.yaml12 import KeyPath
from gpuacs.workload.table import NO_DEADLINE, Workload, walltime_note

Value = TypeVar("Value")

REQUEST_KEYS = ("id", "submit", "walltime", "runtime", "deadline", "containers", "links")
CONTAINER_KEYS = ("name", "pod", "cpu", "ram", "gpu")
LINK_KEYS = ("source", "target", "bandwidth")
INDEX_COLUMNS = ("first_container", "first_pod", "first_link", "pod", "link_source", "link_target")
AMOUNT_COLUMNS = (
    *("submit", "walltime", "runtime", "deadline", "gpu"),
    *("cpu_min", "cpu_max", "ram_min", "ram_max", "link_min", "link_max"),
)

cpu_range = partial(parse_range, CPU.parse)
ram_range = partial(parse_range, MEMORY.parse)
bandwidth_range = partial(parse_range, BANDWIDTH.parse)


@dataclass(slots=True)
class Entry:
    """A mapping in the file. A key set to null counts as missing."""

    document: Document
    path: KeyPath
    fields: Any

    def error(self, cause: str, *key: str) -> Exception:
        return Place(self.document, path=(*self.path, *key)).error(cause)

    def expect(self, keys: tuple[str, ...]) -> "Entry":
        if not isinstance(self.fields, dict):
            raise self.error(f"needs a mapping with the keys {', '.join(keys)}")
        for key in self.fields:
            if key not in keys:
                raise self.error(f"unknown key. {suggestion(key, keys)}", key)
        return self

    def get(self, key: str, parse: Callable[[object], Value], default: Value) -> Value:
        if (value := self.fields.get(key)) is None:
            return default
        try:
            return parse(value)
        except ValueError as error:
            raise self.error(str(error), key) from None

    def entries(self, key: str, keys: tuple[str, ...]) -> list["Entry"]:
        items = self.fields.get(key)
        if not isinstance(items, list | None):
            raise self.error("needs a list", key)
        return [
            Entry(self.document, (*self.path, key, index), item).expect(keys)
            for index, item in enumerate(items or ())
        ]


class Columns:
    """The workload's columns, growing a request at a time."""

    def __init__(self) -> None:
        self.numbers: dict[str, list[int]] = defaultdict(list)
        self.container_names: list[str] = []
        self.pod_names: list[str] = []
        self.without_walltime = 0
        self.close_request()

    def add(self, **values: int) -> None:
        for column, value in values.items():
            self.numbers[column].append(value)

    def close_request(self) -> None:
        self.add(
            first_container=len(self.container_names),
            first_pod=len(self.pod_names),
            first_link=len(self.numbers["link_min"]),
        )

    def add_times(self, request: Entry) -> None:
        walltime = request.get("walltime", TIME.parse, None)
        if (runtime := request.get("runtime", TIME.parse, walltime)) is None:
            raise request.error("needs a walltime or a runtime")
        self.without_walltime += walltime is None
        self.add(
            submit=request.get("submit", TIME.parse, 0),
            walltime=runtime if walltime is None else walltime,
            runtime=runtime,
            deadline=request.get("deadline", TIME.parse, NO_DEADLINE),
        )

    def add_containers(self, request: Entry) -> dict[str, int]:
        """Returns the containers' numbers by name."""
        containers: dict[str, int] = {}
        pods: dict[str, tuple[int, bool]] = {}
        for position, container in enumerate(request.entries("containers", CONTAINER_KEYS)):
            name = container.get("name", as_name, f"c{position}")
            if name in containers:
                raise container.error(f"{quoted(name)} names an earlier container too", "name")
            containers[name] = len(self.container_names)
            self.container_names.append(name)
            shared = container.get("pod", as_name, "")
            if (pod := shared or name) not in pods:
                pods[pod] = len(self.pod_names), bool(shared)
                self.pod_names.append(pod)
            elif not (shared and pods[pod][1]):
                raise container.error(
                    f"{quoted(pod)} is a pod, and also a container that has no pod. "
                    "Give that container a pod, or rename one of the two."
                )
            cpu_min, cpu_max = container.get("cpu", cpu_range, (0, 0))
            ram_min, ram_max = container.get("ram", ram_range, (0, 0))
            self.add(cpu_min=cpu_min, cpu_max=cpu_max, ram_min=ram_min, ram_max=ram_max)
            self.add(pod=pods[pod][0], gpu=container.get("gpu", gpu_count, 0))
        if not containers:
            raise request.error("needs at least one container")
        return containers

    def add_links(self, request: Entry, containers: dict[str, int]) -> None:
        def end(link: Entry, key: str) -> int:
            if not (name := link.get(key, as_name, "")):
                raise link.error(f"needs a {key}")
            if name not in containers:
                advice = suggestion(name, list(containers)[:20])
                raise link.error(
                    f"{quoted(name)} is not a container of this request. {advice}", key
                )
            return containers[name]

        for link in request.entries("links", LINK_KEYS):
            low, high = link.get("bandwidth", bandwidth_range, (0, 0))
            self.add(link_source=end(link, "source"), link_target=end(link, "target"))
            self.add(link_min=low, link_max=high)


def read(document: Document) -> Workload:
    top = Entry(document, (), document.load())
    if not isinstance(top.fields, dict) or not top.fields:
        raise top.error("is neither an SWF log nor a workload file, which starts with requests:")
    by_name: dict[str, Entry] = {}
    for position, request in enumerate(top.expect(("requests",)).entries("requests", REQUEST_KEYS)):
        name = request.get("id", as_name, str(position))
        if by_name.setdefault(name, request) is not request:
            raise request.error(f"{quoted(name)} names an earlier request too", "id")

    names = sorted(by_name, key=lambda name: by_name[name].get("submit", TIME.parse, 0))
    columns = Columns()
    for name in names:
        columns.add_times(by_name[name])
        columns.add_links(by_name[name], columns.add_containers(by_name[name]))
        columns.close_request()
    arrays: dict[str, Any] = {
        name: np.array(columns.numbers[name], np.int32) for name in INDEX_COLUMNS
    }
    arrays |= {name: np.array(columns.numbers[name], np.int64) for name in AMOUNT_COLUMNS}
    return Workload(
        **arrays,
        request_names=names,
        container_names=columns.container_names,
        pod_names=columns.pod_names,
        notes=tuple(walltime_note(columns.without_walltime)),
    )
