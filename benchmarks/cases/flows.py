"""Transfers on shared links, against SimGrid."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.measure import ResultLine, at_most, engine_seconds, in_turns, speedup
from gpuacs import simulate

PEER = Path(__file__).parent.parent / "peers" / "simgrid_flows.cpp"
K = 16
HOSTS = K**3 // 4


def scenario_of(flows: pl.DataFrame, datacenter: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Write a request for each flow, and return the scenario that runs them."""
    requests = [
        {
            "id": number,
            "submit": start,
            "walltime": 0,
            "containers": [{"name": "a", "server": source}, {"name": "b", "server": target}],
            "links": [{"source": "a", "target": "b", "volume": f"{size}B"}],
        }
        for number, (start, source, target, size) in enumerate(
            flows["start", "src", "dst", "bytes"].rows()
        )
    ]
    (path := folder / f"flows-{len(flows)}.json").write_text(json.dumps({"requests": requests}))
    network = {"topology": "leaf_spine", "bandwidth": "10Gbps", "sharing": "max_min"} | datacenter
    return {"datacenter": network, "workload": {"trace": path}, "scheduler": {"routing": "dmodk"}}


def random_flows(count: int) -> pl.DataFrame:
    """Draw flows of up to 10 GB between random hosts, a hundred a second."""
    random = np.random.default_rng(1)
    source = random.integers(HOSTS, size=count)
    return pl.DataFrame(
        {
            "start": np.cumsum(random.exponential(0.01, count)).round(3),
            "src": source,
            "dst": (source + random.integers(1, HOSTS, size=count)) % HOSTS,
            "bytes": random.integers(10**8, 10**10, size=count),
        }
    )


def in_simgrid(flows: pl.DataFrame, folder: Path) -> tuple[float, list[float]] | None:
    """Return SimGrid's processor time and each flow's end, or None if it cannot be built."""
    command = ["c++", "-O2", "-std=c++17", str(PEER), "-o", str(folder / "peer"), "-lsimgrid"]
    if (
        not shutil.which("c++")
        or subprocess.run(command, capture_output=True, check=False).returncode
    ):
        return None
    rows = flows["start", "src", "dst", "bytes"].write_csv(include_header=False, separator=" ")
    done = subprocess.run([folder / "peer"], input=rows, capture_output=True, text=True, check=True)
    seconds, *ends = map(float, done.stdout.split())
    return seconds, ends


def shared_links() -> Iterator[ResultLine]:
    """Time 10,000 flows on 1,024 hosts against SimGrid, and against ten times as many."""
    data = Path(os.environ.get("GPUACS_TEST_DATA", ""), "flows/hosts1024_flows10000.csv.gz")
    flows = pl.read_csv(data) if data.exists() else random_flows(10_000)
    fat_tree = {"topology": "fat_tree", "k": K}
    with tempfile.TemporaryDirectory() as name:
        scenario = scenario_of(flows, fat_tree, folder := Path(name))
        ends = simulate(scenario).requests["finish"].to_numpy()
        (ours,) = in_turns(5, lambda: engine_seconds(scenario))
        if peer := in_simgrid(flows, folder):
            yield speedup("10,000 flows on 1,024 hosts, against SimGrid", ours, peer[0], 100)
            yield at_most(
                "  the largest difference of an end", 1000 * abs(ends - peer[1]).max(), " ms", 1
            )
        else:
            yield ResultLine(
                "10,000 flows on 1,024 hosts", f"{ours:.3g} s; SimGrid is not installed"
            )
        few, many = (scenario_of(random_flows(n), fat_tree, folder) for n in (10_000, 100_000))
        small, large = in_turns(3, lambda: engine_seconds(few), lambda: engine_seconds(many))
    yield at_most("  ten times the flows at the same load", large / small, "×", 15)
