"""How a sweep grows and shrinks a cluster, under Ray's own autoscaler."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from time import monotonic, sleep

import polars as pl

from benchmarks.autoscaler import autoscaling_cluster
from benchmarks.measure import ResultLine, engine_seconds, expect

MOST_NODES, IDLE_SECONDS = 2, 5
WORK_SECONDS = 40  # on one core, which is worth more nodes than the cluster may have
SHRINK_SECONDS = 60  # that the nodes are given to go, once the command has ended


def autoscaling() -> Iterator[ResultLine]:
    """Sweep default runs on a head with no cores, and note each change in the number of nodes."""
    runs = int(WORK_SECONDS / min(engine_seconds({"seed": seed}) for seed in (1, 2, 3)))
    command = [sys.executable, "-m", "pipeline", "sweep", "study.yaml", "--out", "out"]
    command += ["--tracking-uri", "sqlite:///mlflow.db"]
    with (
        tempfile.TemporaryDirectory() as folder,
        autoscaling_cluster({"cpu": ({"CPU": 1}, MOST_NODES)}, IDLE_SECONDS) as cluster,
    ):
        Path(folder, "study.yaml").write_text(f"repetitions: {runs}\n")
        environment = os.environ | cluster.environment | {"RAY_ADDRESS": cluster.address}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        began, changes = monotonic(), [(cluster.workers(), 0.0)]
        with subprocess.Popen(command, cwd=folder, env=environment, **quiet) as sweep:
            alive_at = began
            while sweep.poll() is None or (
                changes[-1][0] and monotonic() < alive_at + SHRINK_SECONDS
            ):
                alive_at = monotonic() if sweep.returncode is None else alive_at
                if (nodes := cluster.workers()) != changes[-1][0]:
                    changes.append((nodes, monotonic() - began))
                sleep(0.5)
        expect("The sweep's exit status", sweep.returncode, 0)
        finished = pl.read_parquet(Path(folder, "out/runs.parquet")).filter(status="ok")
        expect("The number of finished runs", len(finished), runs)
    sizes = [nodes for nodes, _ in changes]
    yield ResultLine(
        f"worker nodes of an autoscaling cluster, for {runs:,} runs",
        ", ".join(f"{nodes} at {seconds:.0f} s" for nodes, seconds in changes),
        f"from 0 to {MOST_NODES} and back",
        (sizes[0], max(sizes), sizes[-1]) == (0, MOST_NODES, 0),
    )
