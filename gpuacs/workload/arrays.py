"""A workload as NumPy arrays. Times are microseconds; amounts are millicores, bytes and bit/s.

A trace's arrays are made from its frames (`schema.py`). A generator makes them directly, which is
faster and needs no Polars.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpuacs import memory
from gpuacs.engine.codes import NEVER
from gpuacs.engine.language import Float64s, Int8s, Int32s, Int64s
from gpuacs.scale import CORE

NO_DEADLINE = NEVER
MAX_ROWS = 50_000_000  # containers and links together
ROW_BYTES = 150  # the least memory that one of them takes in a run
MAX_REQUEST_TOTAL = 2**62  # sums stay clear of the end of int64
MAX_TIME_SPAN = 2**62
COMPONENT = r"^([0-9]+)\+([0-9]{1,9})$"  # the name of a part of a heterogeneous job, as 7+1

Names = Any  # a list, an array of numbers or a Polars Series: index it by a slice or a Python int


SLOT = CORE  # the CPU of one VM of an elastic job
MAX_VMS = 10**6  # of one job
MAX_BANDWIDTH = 10**12  # of one VM; times MAX_VMS, it stays within 2^62
MAX_REWARD = 10**15


@dataclass(frozen=True, eq=False)
class Profiles:
    """The rewards of elastic jobs, and their options of bandwidth and running time.

    Job j has the options first_option[j] .. first_option[j + 1] - 1, by rising bandwidth. Every
    request has a row: an ordinary one has no options, a reward of 1 and a nominal option of 0.
    """

    reward: Float64s
    nominal: Int32s  # the option that a fixed reservation takes, counted from the job's first
    first_option: Int32s
    bandwidth: Int64s  # of each VM
    time: Int64s  # at least 1, and never more than the option before


NO_PROFILES = Profiles(
    np.zeros(0), np.zeros(0, np.int32), np.zeros(1, np.int32), *np.zeros((2, 0), np.int64)
)


@dataclass(frozen=True, eq=False)
class Dependencies:
    """A row for each time that one request waits for another."""

    request: Int32s  # that waits
    other: Int32s
    after: Int8s  # an `After`
    delay: Int64s  # from that event until the request may start
    needs_one: NDArray[np.bool_]  # of each request: whether any one of its rows suffices
    is_impossible: NDArray[np.bool_]  # of each request: whether it is known never to be released


@dataclass(frozen=True, eq=False)
class Workload:
    """Requests in order of arrival, each with at least one container.

    Containers, pods and links are numbered through the whole workload: request r has containers
    first_container[r] .. first_container[r + 1] - 1, and likewise pods and links.
    """

    submit: Int64s
    walltime: Int64s
    runtime: Int64s
    deadline: Int64s
    first_container: Int32s
    first_pod: Int32s
    first_link: Int32s
    pod: Int32s  # of each container; a request's pods are numbered as they first appear
    cpu_min: Int64s
    cpu_max: Int64s
    ram_min: Int64s
    ram_max: Int64s
    gpu: Int64s
    link_source: Int32s  # a container
    link_target: Int32s
    link_min: Int64s
    link_max: Int64s
    request_names: Names
    container_names: Names | None = None  # None: c0, c1, ... within each request
    pod_names: Names | None = None  # None: p0, p1, ...
    profiles: Profiles | None = None  # if there is an elastic job, whose containers are its VMs
    class_of: Int32s | None = None  # each container's place in `class_names`, or NONE
    class_names: tuple[str, ...] = ()
    usage: Int64s | None = None  # each container's mean; None: all that it is granted
    # Each of these has an item for each request, if the trace says anything of it.
    user: Int32s | None = None  # numbered from 0; those with no user share a number
    priority: Int64s | None = None  # a greater one is more urgent
    eligible: Int64s | None = None  # it is held until then, and ages from then; never before submit
    not_before: Int64s | None = None  # it is held until then too, but ages meanwhile
    recorded_start: Int64s | None = None  # or NONE
    # If jobs were cut into pieces: how long a request's job ran before it, or NONE if more follows.
    earlier_pieces: Int64s | None = None
    dependencies: Dependencies | None = None
    has_limit: NDArray[np.bool_] | None = None  # false if the walltime only repeats the runtime
    network_share: Float64s | None = None  # of its undisturbed time; by default, 1
    gpu_share: Int64s | None = None  # each container's thousandths of a GPU, besides its whole ones
    server: Int32s | None = None  # that each container must have, or NONE
    link_volume: Int64s | None = None  # the bytes of each transfer; NONE for steady traffic
    # Polars Series that only go to the results, under "requests" and "containers".
    other_columns: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    @property
    def requests(self) -> int:
        return len(self.submit)

    @property
    def is_trace(self) -> bool:
        """Whether it was made from frames, and not by a generator."""
        return bool(self.other_columns)

    @property
    def has_ordinary_requests(self) -> bool:
        """False only if there are requests, and all of them are elastic jobs."""
        return not (self.profiles and self.requests and np.diff(self.profiles.first_option).all())

    @property
    def duration(self) -> Int64s:
        """How long each request holds its resources: it is killed at its walltime."""
        return np.minimum(self.runtime, self.walltime)

    def overflow(self) -> str | None:
        """Return why 64-bit integers are too small for this workload, or None if they suffice."""
        if self.duration.sum(dtype=np.float64) > MAX_TIME_SPAN:
            return "the runtimes add up to more than 146,000 years"
        for amounts, first in (
            (self.cpu_max, self.first_container),
            (self.ram_max, self.first_container),
            (self.link_max, self.first_link),
        ):
            if amounts.sum(dtype=np.float64) > MAX_REQUEST_TOTAL:
                running = np.concatenate(([0], np.cumsum(amounts, dtype=np.float64)))
                if np.diff(running[first]).max() > MAX_REQUEST_TOTAL:
                    return "one request asks for more than 2^62 millicores, bytes or bit/s in all"
        return None


def unlinked(
    names: Names,
    submit: Int64s,
    runtime: Int64s,
    deadline: Int64s,
    first_container: Int32s,
    cpu: Int64s,
    ram: Int64s,
) -> Workload:
    """Make requests with exact walltimes, and with a pod of a fixed size for each container."""
    no_ends, no_amounts = np.zeros(0, np.int32), np.zeros(0, np.int64)
    return Workload(
        submit=submit,
        walltime=runtime,
        runtime=runtime,
        deadline=deadline,
        first_container=first_container,
        first_pod=first_container,
        first_link=np.zeros_like(first_container),
        pod=np.arange(len(cpu), dtype=np.int32),
        cpu_min=cpu,
        cpu_max=cpu,
        ram_min=ram,
        ram_max=ram,
        gpu=np.zeros(len(cpu), np.int64),
        link_source=no_ends,
        link_target=no_ends,
        link_min=no_amounts,
        link_max=no_amounts,
        request_names=names,
    )


def group_sums(values: Int64s, first: Int32s) -> Int64s:
    """Return the sum of each group first[i] .. first[i + 1] - 1, which may be empty.

    The running total may wrap around; the differences are exact all the same.
    """
    groups = len(first) - 1
    each = len(values) // max(groups, 1)
    if 0 < each <= 8 and each * groups == len(values) and (np.diff(first) == each).all():
        sums = values[::each].copy()  # a generated workload's groups are all of one small size
        for offset in range(1, each):
            sums += values[offset::each]
        return sums
    running = np.zeros(len(values) + 1, np.int64)
    np.cumsum(values, out=running[1:])
    return np.diff(running[first])


def owners(first: Int32s) -> Int32s:
    """Return the group of each item, given the first item of each group."""
    return np.repeat(np.arange(len(first) - 1, dtype=np.int32), np.diff(first))


def firsts_of(counts: ArrayLike) -> Int32s:
    """Return the first item of each group and then the total, given the groups' sizes."""
    return np.append(0, np.cumsum(counts)).astype(np.int32)


def check_rows(key: str, rows: int) -> None:
    """Raise a ValueError that begins with `key` if a workload would have too many rows."""
    if rows > MAX_ROWS:
        cause = f"would make {rows:,} containers and links; the limit is {MAX_ROWS:,}"
        raise ValueError(f"{key}: {cause}")
    if lack := memory.shortage(rows * ROW_BYTES):
        raise ValueError(f"{key}: would make {rows:,} containers and links, which {lack}")
