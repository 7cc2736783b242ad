"""How much more memory this process may take, so that work that would not fit is refused first.

Running out is no ordinary error: Polars aborts the process, and Linux kills it.
"""

import math
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

ALWAYS_FREE = 2**25  # bytes; a smaller need is not worth a look
ADDRESSES_A_BYTE = 1.25  # allocators reserve more address space than they use
LIBRARY_ADDRESSES = 250 * 10**6  # for the libraries that a run loads after its files
JEMALLOC_OPTIONS = "_RJEM_MALLOC_CONF"  # of the allocator in Polars
M_ARENA_MAX = -8  # glibc's number for that option of mallopt
CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")
# By a control group's controllers: its file of the limit, and the count of what cannot be dropped.
CGROUP_FILES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


def spare_addresses() -> None:
    """Under `ulimit -v`, as on many clusters, stop allocators from reserving unused addresses.

    glibc would reserve 64 MiB for each thread, and Polars twice or thrice what it uses. Polars
    reads its setting as it is imported.
    """
    if sys.platform == "linux":
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
            import ctypes

            # A parent process that imported Polars has left its own options there.
            if "retain:" not in (options := os.environ.get(JEMALLOC_OPTIONS, "")):
                os.environ[JEMALLOC_OPTIONS] = f"{options},retain:false".lstrip(",")
            if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
                mallopt(M_ARENA_MAX, 1)


def free_in_cgroups() -> Iterator[int]:
    """Yield what is left in each Linux control group above this process, such as a container."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controllers not in CGROUP_FILES:
            continue
        limit_file, counter = CGROUP_FILES[controllers]
        for group in (own := Path(name.lstrip("/")), *own.parents):
            folder = CGROUPS / controllers / group
            with suppress(OSError, ValueError):  # the group is not shown, or its limit is "max"
                limit = int((folder / limit_file).read_text())
                used = re.findall(rf"(?m)^{counter} ([0-9]+)", (folder / "memory.stat").read_text())
                yield limit - sum(map(int, used))


def free_bytes() -> float:
    """Return the least that is left of the machine's memory, a container's, and any `ulimit`."""
    import psutil  # a small run never needs it

    free: list[float] = [psutil.virtual_memory().available + psutil.swap_memory().free]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                free.append((limit - taken - LIBRARY_ADDRESSES) / ADDRESSES_A_BYTE)
    return max(0, min([*free, *free_in_cgroups()]))


def shortage(need: float) -> str | None:
    """Return the words for a lack of memory, if so many more bytes cannot be had."""
    if need < ALWAYS_FREE or need <= (free := free_bytes()):
        return None
    needed, left = math.ceil(need / 10**7) / 100, math.floor(free / 10**7) / 100
    return f"would need about {needed:,.2f} GB of memory, but only {left:,.2f} GB is free"
