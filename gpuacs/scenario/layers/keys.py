"""A setting, and the keys that have rules of their own."""

from dataclasses import dataclass
from typing import Any

from gpuacs.text.document import Place
from gpuacs.text.yaml12 import KeyPath

Key = tuple[str, ...]

TOPOLOGY = ("datacenter", "topology")
FILE = ("datacenter", "file")
GRAPH = ("datacenter", "graph")
SERVER = ("datacenter", "server")
PER_NODE = ("datacenter", "servers_per_node")
TRACE = ("workload", "trace")
GENERATOR = ("workload", "generator")
DEADLINE_FACTOR = ("workload", "deadline_factor")
CLASSES = ("workload", "classes")
QUEUE = ("scheduler", "queue")
POLICIES: tuple[Key, ...] = ("scheduler", "placement"), QUEUE
PARAMETERS = ("scheduler", "parameters")
WEIGHTS = ("scheduler", "weights")
DISPATCH = ("scheduler", "dispatch")
PRIORITY = ("scheduler", "priority")
MATRIX = ("interference", "matrix")

SECTIONS = {(), ("datacenter",), SERVER, ("workload",), ("scheduler",)}
OPTIONAL = {("interference",), ("virtualization",)}  # {} switches one on, and null off
# Any other value is replaced whole.
MERGED = SECTIONS | OPTIONAL | {(*SERVER, "power"), ("virtualization", "node"), PARAMETERS}


@dataclass(frozen=True)
class Setting:
    key: Key
    value: Any
    place: Place
    is_default: bool = False  # a Scenario has it only since the user named none


Layer = list[Setting]


def starts_with(key: KeyPath, prefix: KeyPath) -> bool:
    return key[: len(prefix)] == prefix
