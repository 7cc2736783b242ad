"""The tables that interference and virtualization add, and their columns in the others."""

from typing import Any

import numpy as np
import polars as pl

from gpuacs.build.leases import usage_of
from gpuacs.engine.codes import NONE, Gauge
from gpuacs.results.chunks import Chunk, where
from gpuacs.results.run import Run, areas_of
from gpuacs.scale import CORE, GB, SECOND

TEXT, WHOLE, REAL = pl.String, pl.Int64, pl.Float64
SCHEMAS: dict[str, dict[str, Any]] = {  # each is empty in a run without its feature
    "interference": {"class": TEXT, "beside": TEXT, "speed": REAL},
    "nodes": dict.fromkeys(("node", "tenant", "server"), WHOLE)
    | {"cpu": REAL, "ram_gb": REAL, "gpu": WHOLE},
    "migrations": {"time": REAL}
    | dict.fromkeys(("kind", "request", "pod", "trigger_request", "trigger_pod"), TEXT)
    | dict.fromkeys(("source_node", "target_node", "source_server", "target_server"), WHOLE)
    | dict.fromkeys(("cpu", "ram_gb", "pause"), REAL),
}


def interference(run: Run) -> pl.DataFrame:
    rows = run.problem.matrix.rows() if run.problem.matrix else {}
    pairs = [(a, b, speed) for a, row in rows.items() for b, speed in row.items()]
    return pl.DataFrame(pairs, SCHEMAS["interference"], orient="row")


def nodes(run: Run) -> pl.DataFrame:
    if not (leases := run.problem.leases):
        return pl.DataFrame(schema=SCHEMAS["nodes"])
    sizes, node = leases.nodes, np.arange(leases.nodes.servers)
    tenant = node // leases.cluster.servers
    columns = [node, tenant, leases.host_of, sizes.cpu / CORE, sizes.ram / GB, sizes.gpu]
    return pl.DataFrame(dict(zip(SCHEMAS["nodes"], columns, strict=True)), SCHEMAS["nodes"])


def migrations(run: Run) -> pl.DataFrame:
    """Build `migrations`: a row for each move of a pod or a node, in order."""
    if not run.problem.leases:
        return pl.DataFrame(schema=SCHEMAS["migrations"])
    world, workload, moves = run.world, run.workload, run.world.logs.migrations
    whole, made = Chunk(run, slice(0, workload.requests)), slice(0, moves.count)
    is_pod, pod, names = moves.pod[made] != NONE, np.maximum(moves.pod[made], 0), whole.names()
    owner = world.progress.by_host.owner
    pod_names = [
        whole.member_names(workload.pod_names, "p", workload.first_pod, wanted)
        for wanted in (pod, moves.trigger[made])
    ]
    columns = {
        "time": moves.time[made] / SECOND,
        "kind": pl.Series(["vm", "pod"]).gather(is_pod.astype(np.int64)),
        "request": where(is_pod, names.gather(owner[pod])),
        "pod": where(is_pod, pod_names[0]),
        "trigger_request": names.gather(owner[moves.trigger[made]]),
        "trigger_pod": pod_names[1],
        "source_node": moves.source[made],
        "target_node": moves.target[made],
        "source_server": moves.source_host[made],
        "target_server": moves.target_host[made],
        "cpu": moves.cpu[made] / CORE,
        "ram_gb": np.where(is_pod, world.allocations.ram[pod], world.provider.node_ram) / GB,
        "pause": moves.pause[made] / SECOND,
    }
    return pl.DataFrame(columns, SCHEMAS["migrations"])


def of_requests(chunk: Chunk) -> dict[str, pl.Series]:
    """Return the columns that virtualization adds to `requests`."""
    if not (run := chunk.run).problem.leases:
        return {}
    rows, order = chunk.requests, run.world.meter.finish_order
    return {
        "tenant": pl.Series(np.arange(rows.start, rows.stop) % run.world.tenants.count),
        "finish_order": where(run.accepted[rows], order[rows].astype(np.int64)),
    }


def of_containers(chunk: Chunk) -> dict[str, pl.Series]:
    """Return the columns that interference and virtualization add to `containers`."""
    run, workload, columns = chunk.run, chunk.run.workload, {}
    rows = chunk.items(workload.first_container)
    if matrix := run.problem.matrix:
        names = pl.Series([*matrix.classes, None], dtype=TEXT)
        columns["class"] = names.gather(run.world.interference.class_of[rows] % len(names))
    if run.problem.leases:
        placed = run.accepted[chunk.requests][chunk.owners(workload.first_container)]
        meter, pod = run.world.meter, workload.pod[rows]
        columns["server"] = where(placed, meter.first_host[pod].astype(np.int64))
        columns["node"] = where(placed, meter.first_node[pod].astype(np.int64))
        columns["cpu_usage"] = pl.Series(usage_of(workload)[rows] / CORE)
    return columns


def of_servers(run: Run) -> dict[str, pl.Series]:
    """Return the column that virtualization adds to `servers`."""
    if not (leases := run.problem.leases):
        return {}
    return {"virtual_cpu": pl.Series(run.datacenter.cpu * leases.settings.ratio // 1000 / CORE)}


def of_timeline(run: Run) -> dict[str, pl.Series]:
    """Return the column that virtualization adds to `timeline`."""
    if not run.problem.leases:
        return {}
    work = areas_of(run.world.meter.timeline)[:, Gauge.CPU]
    used = work / np.diff(run.instants) / run.datacenter.cpu.sum()
    return {"packing": pl.Series(np.append(np.minimum(1, used), 0))}


WHOLE_TABLES = {"interference": interference, "nodes": nodes, "migrations": migrations}
