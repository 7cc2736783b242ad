"""EASY backfilling on one pool, as a researcher would write it in plain Python."""

import gzip
import heapq
from pathlib import Path

Job = tuple[int, int, int, int]  # submit, runtime, walltime, size


def read_jobs(path: Path) -> list[Job]:
    with gzip.open(path, "rt") as file:
        rows = [
            [int(float(x)) for x in line.split()] for line in file if line.strip()[:1].isdigit()
        ]
    rows.sort(key=lambda row: (row[1], row[0]))
    return [(r[1], min(r[3], r[8]), r[8], r[7] if r[7] > 0 else r[4]) for r in rows]


def reservation(running: list[tuple[int, int, int]], free: int, need: int) -> tuple[int, int]:
    """Return the head's shadow time, and the processors that it leaves spare then."""
    shadow = 0
    for end, size in sorted((planned, size) for _, planned, size in running):
        if free >= need and end > shadow:
            break
        free, shadow = free + size, end
    return shadow, free - need


def total_wait(jobs: list[Job], free: int) -> int:
    """Simulate the jobs on `free` processors, and return the sum of their waits."""
    running: list[tuple[int, int, int]] = []  # finish, planned end, size
    queue: list[Job] = []
    arrived = wait = 0
    while arrived < len(jobs) or running:
        now = min(
            jobs[arrived][0] if arrived < len(jobs) else 2**62, running[0][0] if running else 2**62
        )
        while running and running[0][0] == now:
            free += heapq.heappop(running)[2]
        while arrived < len(jobs) and jobs[arrived][0] == now:
            queue.append(jobs[arrived])
            arrived += 1
        waiting: list[Job] = []
        shadow = spare = 0
        for job in queue:
            submit, runtime, walltime, size = job
            outlasts = bool(waiting) and now + walltime > shadow
            if size <= free and not (outlasts and size > spare):
                free, spare, wait = free - size, spare - size * outlasts, wait + now - submit
                heapq.heappush(running, (now + runtime, now + walltime, size))
            else:
                if not waiting:
                    shadow, spare = reservation(running, free, size)
                waiting.append(job)
        queue = waiting
    return wait
