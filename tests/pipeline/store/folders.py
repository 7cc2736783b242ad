"""Runs, sweeps and tunings of three jobs on one core, stored without Ray or MLflow."""

import polars as pl

from tests.pipeline.searching import in_process, searched
from tests.pipeline.sweeping import untracked, without_ray

ONE_CORE = {"topology": "pool", "server": {"cpu": 1}}
# The total delay is 10 + 30 with the shortest first, and 40 + 60 with the longest.
JOBS = "submit,runtime,cpu\n0,10,1\n0,20,1\n0,40,1\n"
SHORTEST_FIRST, LONGEST_FIRST = 40, 100


def jobs_in(folder, queue="fcfs"):
    (folder / "jobs.csv").write_text(JOBS)
    trace = str(folder / "jobs.csv")
    return {"datacenter": ONE_CORE, "workload.trace": trace, "scheduler.queue": queue}


def sweep(study, folder, *settings):
    """How many runs it did, and its table."""
    with untracked(study, folder, *settings) as session:
        return without_ray(session), session.run().runs


def search_of(base):
    cores = {"datacenter.server.cpu": {"choice": [1, 2]}}
    return {"base": base, "tune": {"maximize": "total_delay", "search": cores, "confirm": 1}}


def tune(study, folder, *settings):
    with in_process():
        return searched(study, folder, *settings)[0]


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".sweep.lock")
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def flip_a_bit(path, at=None):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 if at is None else at] ^= 1
    path.write_bytes(content)


def table(path):
    return pl.read_parquet(path.read_bytes())
