"""Large files under a cap on memory: each is refused quickly, and the largest that is not, runs."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from time import perf_counter

from benchmarks.cases.commands import GPUACS
from benchmarks.cases.readers import LOGS
from benchmarks.measure import ResultLine
from gpuacs import simulate

CAP = 2 * 10**9
REFUSAL = re.compile(r"need about ([0-9.]+) GB of memory, but only ([0-9.]+) GB is free")
SETTINGS = "datacenter={k: 4, server: {cpu: 4096, ram: 100TB}}", "scheduler.placement=first_fit"
ROWS = {"CSV": 11_000_000, "SWF": 4_000_000, "sacct": 1_500_000}
MOST_TRIES = 6


def under_the_cap(folder: Path) -> tuple[int, str, float]:
    """Replay the folder's log and save the result. Return the status, any error and the seconds."""
    import resource

    options = [word for setting in SETTINGS for word in ("--set", setting)]
    began = perf_counter()
    done = subprocess.run(
        [*GPUACS, "run", "--trace", "log", "--out", "out", *options],
        cwd=folder,
        capture_output=True,
        text=True,
        preexec_fn=partial(resource.setrlimit, resource.RLIMIT_AS, (CAP, CAP)),
    )
    return done.returncode, done.stderr, perf_counter() - began


def shorten(path: Path, share: float) -> int:
    """Keep that share of a file's lines, and return how many rows are left."""
    content = path.read_bytes()
    path.write_bytes(content := content[: content.index(b"\n", int(len(content) * share)) + 1])
    return content.count(b"\n") - 1


def of_format(folder: Path, name: str) -> Iterator[ResultLine]:
    (header, row), rows = LOGS[name], ROWS[name]
    with (folder / "log").open("w") as log:
        log.write(f"{header}\n")
        log.writelines(f"{row(n)}\n" for n in range(1, rows + 1))
    status, error, seconds = under_the_cap(folder)
    is_refused = status == 2 and bool(REFUSAL.search(error))
    measured = f"refused in {seconds:.1f} s" if is_refused else f"exit status {status}"
    what = f"{rows:,} jobs as {name}, under a cap of 2 GB"
    yield ResultLine(what, measured, "runs, or is refused", is_refused or status == 0)
    for _ in range(MOST_TRIES):
        if found := REFUSAL.search(error):
            rows = shorten(folder / "log", 0.98 * max(0.3, float(found[2]) / float(found[1])))
            status, error, seconds = under_the_cap(folder)
    measured = f"{rows:,} jobs, " + (f"exit status {status}" if status else f"in {seconds:.0f} s")
    yield ResultLine("  cut until it is not refused", measured, "runs", status == 0)


def capped() -> Iterator[ResultLine]:
    """Replay logs that are within the limits of size, with 2 GB of address space."""
    if sys.platform != "linux":
        yield ResultLine("Large files under a cap", "skipped: only Linux enforces the cap")
        return
    simulate({"workload.requests": 1, "scheduler.placement": "first_fit"})  # compile first
    with tempfile.TemporaryDirectory() as folder:
        for name in ROWS:
            yield from of_format(Path(folder), name)
