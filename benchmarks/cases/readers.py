"""Reading large logs: a real one against plain Python, and ten times the rows of each format."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from time import process_time

from benchmarks.measure import ResultLine, at_most, expect, in_turns, speedup
from benchmarks.peers import plain_easy
from gpuacs.formats.workloads.trace import read_trace
from gpuacs.workload.reading import ReadOptions

CURIE = "swf/CEA-Curie-2011-2.1-cln.swf.gz"
FEW, MANY = 100_000, 1_000_000


def swf_row(n: int) -> str:
    return f"{n} {7 * n} 3 {n % 9973} {n % 64 + 1} -1 -1 -1 10000 -1 1 1 1 1 1 1 -1 -1"


def sacct_row(n: int) -> str:
    submit = (datetime(2024, 1, 1) + timedelta(seconds=7 * n)).isoformat()
    tres = f"billing=8,cpu={n % 64 + 1},mem={n % 97 + 1}G,node=1"
    return f"{n}|job|{submit}|{submit}|01:{n % 60:02}:07|1-00:00:00|COMPLETED|{tres}"


def table_row(n: int) -> str:
    return f"job{n},{7 * n},{n % 9973}.5,{n % 64 + 1},{n % 97 + 1}"


LOGS = {
    "SWF": ("; MaxProcs: 64", swf_row),
    "sacct": ("JobID|JobName|Submit|Start|Elapsed|Timelimit|State|AllocTRES", sacct_row),
    "CSV": ("id,submit,runtime,cpu,ram_gb", table_row),
}


def cpu_seconds(work: Callable[[], object]) -> float:
    began = process_time()
    work()
    return process_time() - began


def curie() -> Iterator[ResultLine]:
    if not (folder := os.environ.get("GPUACS_TEST_DATA")):
        yield ResultLine(
            "Reading Curie", f"skipped: GPUACS_TEST_DATA must name a folder with {CURIE}"
        )
        return
    path = Path(folder, CURIE)
    expect("The number of rows in Curie", read_trace(str(path), ReadOptions()).tally.rows, 312_826)
    ours, theirs = in_turns(
        5,
        lambda: cpu_seconds(lambda: read_trace(str(path), ReadOptions())),
        lambda: cpu_seconds(lambda: plain_easy.read_jobs(path)),
    )
    yield speedup("Reading Curie's 312,826 jobs, against plain Python", ours, theirs, 1)


def peak_memory() -> int:
    """Return this process's peak memory in KiB. getrusage would start from the parent's peak."""
    return int(re.findall(r"VmHWM:\s*([0-9]+)", Path("/proc/self/status").read_text())[0])


def measure(small: str, path: str) -> None:
    """Print a file's requests, and the CPU seconds and memory that it takes beyond a small one."""
    read_trace(small, ReadOptions())
    before, began = peak_memory(), process_time()
    requests = read_trace(path, ReadOptions()).workload.requests
    print(json.dumps([requests, process_time() - began, peak_memory() - before]))


def cost(folder: Path, name: str, rows: int) -> list[float]:
    """Return the median time and memory of three reads, each in a new process with its own peak."""
    header, row = LOGS[name]
    for count in (10, rows):
        with (folder / str(count)).open("w") as log:
            log.write(f"{header}\n")
            log.writelines(f"{row(n)}\n" for n in range(1, count + 1))
    command = [sys.executable, "-m", __name__, folder / "10", folder / str(rows)]
    runs = [subprocess.run(command, check=True, capture_output=True).stdout for _ in range(3)]
    requests, *spent = map(statistics.median, zip(*map(json.loads, runs), strict=True))
    expect(f"The number of jobs read as {name}", requests, rows)
    return spent


def readers() -> Iterator[ResultLine]:
    """Time reading the Curie log, and compare each format's cost at ten times the rows."""
    yield from curie()
    if sys.platform != "linux":
        yield ResultLine(
            "Reading ten times the rows", "skipped: it measures memory as Linux tells it"
        )
        return
    with tempfile.TemporaryDirectory() as folder:
        for name in LOGS:
            few, many = (cost(Path(folder), name, rows) for rows in (FEW, MANY))
            yield ResultLine(
                f"Reading {MANY:,} jobs as {name}", f"{many[0]:.2f} s, {many[1] / 1024:,.0f} MiB"
            )
            yield at_most("  time, over that of a tenth as many", many[0] / few[0], "×", 12)
            yield at_most("  memory, likewise", many[1] / few[1], "×", 12)


if __name__ == "__main__":
    measure(*sys.argv[1:])
