"""Which servers each pod may use: as further resources, as separate queues and as components."""

from functools import cached_property
from typing import Any

import numpy as np

from gpuacs.build.extras import numbered
from gpuacs.build.memory import blank, int32s
from gpuacs.build.site import Mask, Partitions, Switches
from gpuacs.datacenter.arrays import Datacenter
from gpuacs.engine.bitmaps import WORD_BITS
from gpuacs.engine.codes import NONE, TOP
from gpuacs.engine.language import Int32s, Int64s
from gpuacs.engine.state.inputs import Extras, Requests
from gpuacs.engine.state.slurm import Components
from gpuacs.records import record
from gpuacs.workload.arrays import firsts_of, group_sums, owners


def words_for(servers: int) -> int:
    return -(-servers >> WORD_BITS)


def bitmaps(sets: Mask) -> Int64s:
    """Pack sets of servers, given as a row for each, as the engine's bitmaps."""
    padded = np.zeros((len(sets), words_for(sets.shape[1]) << WORD_BITS), bool)
    padded[:, : sets.shape[1]] = sets
    return np.packbits(padded, axis=1, bitorder="little").view("<i8").ravel()


def one_partition(requests: Requests, servers: int) -> Partitions:
    everything = np.ones((1, servers), bool)
    return Partitions(everything, int32s(requests.count), everything, int32s(len(requests.pod_gpu)))


def as_resources(partitions: Partitions, requests: Requests) -> Extras:
    """Make a resource of each set that is not all servers, and one of having a server alone.

    A pod needs its set's resource, and holds none of it.
    """
    narrow = np.flatnonzero(~partitions.server_sets.all(axis=1))
    exclusive = partitions.is_exclusive
    has_exclusive = exclusive is not None and bool(exclusive.any())
    if not len(narrow) and not has_exclusive:
        return blank(Extras)
    sets, servers = partitions.server_sets.shape
    kind_of = partitions.set_of * 2 + 1
    if exclusive is not None:
        kind_of += np.repeat(exclusive, np.diff(requests.first_pod))
    # Each entry is a kind, a resource, how much of it must be free, and how much is held.
    entries = [
        (2 * each + odd, row, 1, 0) for row, each in enumerate(narrow.tolist()) for odd in (1, 2)
    ]
    for each in range(sets * has_exclusive):
        entries += [(2 * each + 1, len(narrow), 1, 1), (2 * each + 2, len(narrow), TOP, TOP)]
    kind, resource, needs, holds = np.array(sorted(entries), np.int64).T.copy()
    rows = partitions.server_sets[narrow].ravel(), np.full(servers * has_exclusive, TOP)
    return Extras(
        count=len(narrow) + has_exclusive,
        capacity=np.concatenate(rows, dtype=np.int64),
        kind_of=kind_of.astype(np.int32, copy=False),
        first=firsts_of(np.bincount(kind, minlength=2 * sets + 1)),
        resource=resource.astype(np.int32),
        needs=needs,
        holds=holds,
    )


@record(frozen=True)
class Eligibility:
    """The components of the requests, and the servers that each can use."""

    partitions: Partitions
    requests: Requests
    datacenter: Datacenter

    @cached_property
    def first_pods(self) -> Int32s:
        """The first pod of each component, and then the number of pods."""
        requests = self.requests
        begins = np.zeros(len(requests.pod_gpu) + 1, bool)
        begins[requests.first_pod] = True
        columns: list[Any] = [requests.cpu.pod_min, requests.ram.pod_min, requests.pod_gpu]
        for each in [*columns, self.partitions.set_of, *[requests.pinned] * requests.has_pins]:
            begins[1:-1] |= each[1:] != each[:-1]
        return np.flatnonzero(begins).astype(np.int32)

    @cached_property
    def first(self) -> Int32s:
        """The first component of each request, and then the number of components."""
        return np.searchsorted(self.first_pods, self.requests.first_pod).astype(np.int32)

    @cached_property
    def capable(self) -> tuple[Mask, Int64s]:
        """The distinct sets of servers on which components fit, and each component's set."""
        pods, requests, datacenter = self.first_pods[:-1], self.requests, self.datacenter
        asked = requests.cpu.pod_min[pods], requests.ram.pod_min[pods], requests.pod_gpu[pods]
        sizes = datacenter.cpu, datacenter.ram, datacenter.gpu
        ranks = (
            np.searchsorted(np.unique(size), each) for size, each in zip(sizes, asked, strict=True)
        )
        pinned = requests.pinned[pods] if requests.has_pins else int32s(len(pods), NONE)
        examples, number = numbered(self.partitions.set_of[pods], pinned + 1, *ranks)
        sets = self.partitions.server_sets[self.partitions.set_of[pods[examples]]]
        sets &= (pinned[examples, None] == np.arange(datacenter.servers)) | (
            pinned[examples, None] < 0
        )
        for size, each in zip(sizes, asked, strict=True):
            sets &= size >= each[examples, None]
        return sets, number

    def too_large(self, spreads: bool, switches: Switches | None) -> Mask:
        """Return whether each request is larger than the servers that it may use."""
        (sets, number), pods = self.capable, np.diff(self.first_pods)
        room = sets.sum(axis=1)
        if switches:  # a job never spans switches that have no common ancestor
            room = (sets.astype(np.float32) @ switches.members.T.astype(np.float32)).max(axis=1)
        is_short = room[number] < (pods if spreads else 1)
        if spreads:  # the components of one set need so many nodes together
            request = owners(self.first)
            same = numbered(request, number)[1]
            is_short |= room[number] < np.bincount(same, pods)[same]
        return group_sums(is_short.astype(np.int64), self.first) > 0

    def components(self) -> Components:
        sets, number = self.capable
        largest = np.where(sets, self.datacenter.cpu, 0).max(axis=1, initial=0)
        is_whole = self.requests.cpu.pod_min[self.first_pods[:-1]] >= largest[number]
        if self.partitions.is_exclusive is not None:
            is_whole |= self.partitions.is_exclusive[owners(self.first)]
        return Components(
            self.first,
            self.first_pods,
            number.astype(np.int32),
            is_whole.view(np.int8),
            bitmaps(sets),
        )

    def queues(self) -> tuple[Int32s, Int32s]:
        """Return the queue of each request and of each server.

        Requests share a queue if they can ever compete for a server. A server that none may use
        gets the number after the last queue's.
        """
        sets, set_of = self.partitions.server_sets, self.partitions.set_of[self.first_pods[:-1]]
        leading = set_of[self.first[:-1]]
        pairs = np.unique(leading[owners(self.first)].astype(np.int64) * len(sets) + set_of)
        of_server = np.arange(sets.shape[1])
        for one, other in zip(*np.divmod(pairs, len(sets)), strict=True):
            if (joined := np.isin(of_server, of_server[sets[one] | sets[other]])).any():
                of_server[joined] = of_server[joined].min()
        of_request = of_server[sets.argmax(axis=1)][leading]
        used = np.unique(of_request)
        of_server = np.where(np.isin(of_server, used), np.searchsorted(used, of_server), len(used))
        return np.searchsorted(used, of_request).astype(np.int32), of_server.astype(np.int32)
