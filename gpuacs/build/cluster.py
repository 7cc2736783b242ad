"""The read-only records of a data centre."""

from functools import cached_property

import numpy as np

from gpuacs.build.hierarchy import hierarchy_of, totals_of, tree_of
from gpuacs.datacenter.arrays import Datacenter
from gpuacs.engine.language import Int32s, Int64s
from gpuacs.engine.state.inputs import Cluster, Groups, Hierarchy, Scale, TreeLayout
from gpuacs.records import record
from gpuacs.workload.arrays import group_sums

SCORE_BITS = 20  # amounts under 2^20 are exact in float32, and their squares add up within int64
FAT_TREE_HOPS = 6
FIRST_GUESS_HOPS = 12  # a run that finds a longer path is repeated with room for it


def scale_of(cpu: Int64s, ram: Int64s, gpu: Int64s, bandwidth: Int64s) -> Scale:
    """Return the shifts that bring each resource under 2^SCORE_BITS, and its normalising factor."""
    largest = [int(amounts.max(initial=0)) for amounts in (cpu, ram, gpu, bandwidth)]
    shifts = [max(0, most.bit_length() - SCORE_BITS) for most in largest]
    per = [
        1 / (most >> shift) if most else 0.0 for most, shift in zip(largest, shifts, strict=True)
    ]
    return Scale(shifts[0], shifts[1], shifts[2], shifts[3], per[0], per[1], per[2])


def firsts(owner: Int32s, owners: int) -> Int32s:
    """Return where each owner's items begin, once the items are sorted by owner."""
    first = np.zeros(owners + 1, np.int32)
    np.cumsum(np.bincount(owner, minlength=owners), out=first[1:])
    return first


@record(frozen=True)
class PackedDatacenter:
    """A data centre with the engine's records of it, which are built once and shared by runs.

    `group_of` gives each server's group, if the servers are grouped.
    """

    datacenter: Datacenter
    group_of: Int32s | None = None

    @cached_property
    def bandwidth(self) -> Int64s:
        """The capacity of each server's own cables."""
        datacenter, total = self.datacenter, np.zeros(self.datacenter.nodes, np.int64)
        np.add.at(total, datacenter.cable_source, datacenter.cable_capacity)
        np.add.at(total, datacenter.cable_target, datacenter.cable_capacity)
        return total[: datacenter.servers]

    @property
    def grouped(self) -> bool:
        return self.group_of is not None

    @property
    def capacities(self) -> tuple[Int64s, Int64s, Int64s, Int64s]:
        return self.datacenter.cpu, self.datacenter.ram, self.datacenter.gpu, self.bandwidth

    @cached_property
    def first_of_last_kind(self) -> int:
        """The first of the identical servers with which the data centre ends."""
        unlike = np.any([amounts != amounts[-1] for amounts in self.capacities], axis=0)
        return int(np.flatnonzero(unlike).max(initial=-1)) + 1

    @cached_property
    def cluster(self) -> Cluster:
        """The engine's record of the servers and cables, with each node's ports in order."""
        datacenter, cables = self.datacenter, len(self.datacenter.cable_capacity)
        forwards = np.ones(datacenter.nodes, np.int8)
        forwards[: datacenter.servers] = datacenter.forwards
        node = np.concatenate((datacenter.cable_source, datacenter.cable_target))
        neighbour = np.roll(node, cables)
        routable = (forwards[neighbour] != 0) & (datacenter.radix == 0)
        ports = np.flatnonzero((node < datacenter.servers) | routable)
        ports = ports[np.lexsort((neighbour[ports], node[ports]))]
        return Cluster(
            servers=datacenter.servers,
            cables=cables,
            radix=datacenter.radix,
            max_hops=FAT_TREE_HOPS if datacenter.radix else min(FIRST_GUESS_HOPS, cables),
            cable_source=datacenter.cable_source,
            cable_target=datacenter.cable_target,
            cable_capacity=datacenter.cable_capacity,
            forwards=forwards,
            first_port=firsts(node[ports], datacenter.nodes),
            port_neighbour=neighbour[ports],
            port_cable=(ports % max(cables, 1)).astype(np.int32),
            total_cpu=int(datacenter.cpu.sum()),
            total_ram=int(datacenter.ram.sum()),
            total_gpu=int(datacenter.gpu.sum()),
            is_mixed=int(any(np.ptp(amounts) for amounts in self.capacities[:3])),
            scale=scale_of(*self.capacities),
        )

    @cached_property
    def hierarchy(self) -> Hierarchy:
        of_groups = totals_of(*self.group_capacities(self.groups.members, self.groups.first_member))
        return hierarchy_of(self.datacenter, totals_of(*self.capacities), of_groups)

    @cached_property
    def tree(self) -> TreeLayout:
        return tree_of(self.datacenter)

    def group_capacities(self, members: Int32s, first: Int32s) -> list[Int64s]:
        return [group_sums(amounts[members], first) for amounts in self.capacities]

    @cached_property
    def groups(self) -> Groups:
        group_of = np.zeros(0, np.int32) if self.group_of is None else self.group_of
        count = int(group_of.max(initial=-1)) + 1
        members = np.argsort(group_of, kind="stable").astype(np.int32)
        first = firsts(group_of, count)
        scale = scale_of(*self.group_capacities(members, first))
        return Groups(count, group_of, first, members, scale)
