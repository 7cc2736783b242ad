"""A workload as arrays. Times are microseconds; amounts are millicores, bytes and bit/s."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gpuacs.engine.codes import NEVER
from gpuacs.engine.language import Int32s, Int64s
from gpuacs.workload.profiles import Profiles

NO_DEADLINE = NEVER
MAX_ROWS = 50_000_000  # containers and links together
MAX_REQUEST_TOTAL = 2**62  # sums stay clear of the end of int64
MAX_TIME_SPAN = 2**62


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
    request_names: Sequence[str] | Int64s
    container_names: Sequence[str] | None = None  # None: c0, c1, ... within each request
    pod_names: Sequence[str] | None = None  # None: p0, p1, ...
    profiles: Profiles | None = None  # of elastic jobs, whose containers are their VMs
    class_of: Int32s | None = None  # each container's place in `class_names`, or NONE
    class_names: tuple[str, ...] = ()
    usage: Int64s | None = None  # each container's mean; None: all that it is granted

    @property
    def requests(self) -> int:
        return len(self.submit)

    @property
    def duration(self) -> Int64s:
        """How long each request holds its resources: it is killed at its walltime."""
        return np.minimum(self.runtime, self.walltime)

    def overflow(self) -> str | None:
        """Why 64-bit integers could not simulate this workload, if they could not."""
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


def group_sums(values: Int64s, first: Int32s) -> Int64s:
    """The sum of each run first[i] .. first[i + 1] - 1, which may be empty.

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
    """The group of each item, from the first item of each group."""
    return np.repeat(np.arange(len(first) - 1, dtype=np.int32), np.diff(first))


def firsts_of(counts: ArrayLike) -> Int32s:
    """The first item of each group, and then the number of all, from the groups' sizes."""
    return np.append(0, np.cumsum(counts)).astype(np.int32)


def check_rows(key: str, rows: int) -> None:
    """Raises a ValueError that begins with the setting to blame."""
    if rows > MAX_ROWS:
        cause = f"would make {rows:,} containers and links; the limit is {MAX_ROWS:,}"
        raise ValueError(f"{key}: {cause}")
