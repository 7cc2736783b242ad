"""A data centre as arrays. Servers are nodes 0..n-1, and switches follow."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gpuacs.engine.language import Float64s, Int32s, Int64s

MAX_SERVERS = 2**19  # as in a fat-tree of k = 128
MAX_CABLES = 2**22
MAX_TOTAL = 2**62  # of any one resource
MAX_WATTS = 10**12
MAX_RESOURCES = 256  # kinds of further resource


@dataclass(frozen=True, eq=False)
class Datacenter:
    """Servers and their network. At most one cable joins two nodes, and none is a loop."""

    cpu: Int64s  # millicores of each server
    ram: Int64s  # bytes
    gpu: Int64s
    forwards: NDArray[np.bool_]  # whether each server passes others' traffic on; switches all do
    nodes: int
    cable_source: Int32s  # the lower node id
    cable_target: Int32s
    cable_capacity: Int64s  # bit/s
    radix: int = 0  # half of k in a fat-tree, which has a router of its own; else 0
    watts: Float64s | None = None  # a row for each server: idle, peak, empty
    names: tuple[str, ...] | None = None  # of the servers, where a graph gives them
    gpu_models: tuple[str | None, ...] | None = None  # of each server, if any states one
    gpu_watts: Float64s | None = None  # a row for each server: one GPU's idle and peak
    resources: Mapping[str, Int64s] = field(default_factory=dict)  # each server's further ones

    @property
    def servers(self) -> int:
        return len(self.cpu)


def check_size(servers: int, cables: int) -> None:
    """Raise a ValueError if there are too many servers or cables."""
    for count, things, limit in ((servers, "servers", MAX_SERVERS), (cables, "links", MAX_CABLES)):
        if count > limit:
            shown = f"{count:,}" if count < 10**15 else "over 10^15"
            raise ValueError(f"would have {shown} {things}; the limit is {limit:,}")
