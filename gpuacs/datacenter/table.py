"""A data centre as arrays. Servers are nodes 0..n-1, and switches follow."""

from dataclasses import dataclass

from gpuacs.engine.language import Int32s, Int64s


@dataclass(frozen=True, eq=False)
class Datacenter:
    cpu: Int64s  # millicores of each server
    ram: Int64s  # bytes
    gpu: Int64s
    cable_source: Int32s  # the lower node id
    cable_target: Int32s
    cable_capacity: Int64s  # bit/s
    radix: int  # half of k in a fat-tree
    max_hops: int

    @property
    def servers(self) -> int:
        return len(self.cpu)
