"""A data centre as arrays. Servers are nodes 0..n-1, and switches follow."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpuacs.engine.language import Int32s, Int64s


@dataclass(frozen=True, eq=False)
class Datacenter:
    """At most one cable joins two nodes, and none joins a node to itself."""

    cpu: Int64s  # millicores of each server
    ram: Int64s  # bytes
    gpu: Int64s
    forwards: NDArray[np.bool_]  # whether each server passes others' traffic on; switches all do
    nodes: int
    cable_source: Int32s  # the lower node id
    cable_target: Int32s
    cable_capacity: Int64s  # bit/s
    radix: int = 0  # half of k in a fat-tree, which has a router of its own; else 0

    @property
    def servers(self) -> int:
        return len(self.cpu)
