"""The tables of nodes and migrations refer to things that exist, and are as a replay needs them."""

from collections.abc import Iterator

import polars as pl
from polars import col

from gpuacs.audit.findings import CONTAINER, REQUEST, Violations, breaches
from gpuacs.audit.rows import ACCEPTED, only_if
from gpuacs.audit.schedule import Schedule

NODE, MOVE = "node {node}", "the move at {time} from node {source_node}"


def pods_of(schedule: Schedule) -> pl.DataFrame:
    """Those that started, in the order of their requests and then of their first containers."""
    grouped = schedule.containers.filter(ACCEPTED).group_by("row", "pod", maintain_order=True)
    pods = grouped.agg(
        col("request", "time", "node", "server").first(),
        col("cpu", "ram_gb", "gpu", "cpu_usage").sum(),
        nodes=col("node").n_unique(),
    )
    pods = pods.sort("row", maintain_order=True).with_row_index("number")
    return pods.with_columns(demand=pl.min_horizontal("cpu", "cpu_usage"))


def moves_of(schedule: Schedule, pods: pl.DataFrame) -> pl.DataFrame:
    """With the numbers of the pod that moved, and of the one that was about to start."""
    moves = schedule.extras["migrations"]
    for prefix, name in (("", "moved"), ("trigger_", "trigger")):
        keys = {f"{prefix}request": "request", f"{prefix}pod": "pod"}
        numbers = pods.select(**keys, **{name: "number"})
        moves = moves.join(numbers, on=list(keys), how="left", maintain_order="left")
    return moves


def check(schedule: Schedule, pods: pl.DataFrame, moves: pl.DataFrame) -> Iterator[Violations]:
    nodes, servers = schedule.extras["nodes"], schedule.servers.height
    rules = {
        "is in row {row}, but nodes are numbered in order": col("node") != col("row"),
        "is on server {server}, which does not exist": col("server") >= servers,
    }
    yield from breaches(nodes.with_row_index("row"), NODE, rules)
    rules = only_if(ACCEPTED, "accepted", "rejected", "node")
    rules["is on node {node}, which does not exist"] = col("node") >= nodes.height
    rules["uses {cpu_usage}, above its maximum"] = col("cpu_usage") > col("cpu_max")
    yield from breaches(schedule.containers, CONTAINER, rules)
    yield from breaches(pods, "request {request}, pod {pod}", {"is on two nodes": col("nodes") > 1})
    rules = only_if(ACCEPTED, "accepted", "rejected", "finish_order")
    rules["finishes before it starts"] = (col("finish_order") <= col("order")) | (
        col("finish") < col("start")
    )
    yield from breaches(schedule.requests, REQUEST, rules)
    is_pod = col("kind") == "pod"
    rules = {
        "is of the kind {kind}, which is neither vm nor pod": ~is_pod & (col("kind") != "vm"),
        "moves pod {pod} of request {request}, which never started": is_pod
        & col("moved").is_null(),
        "is for pod {trigger_pod} of request {trigger_request}, which never started": col(
            "trigger"
        ).is_null(),
        "names a node that does not exist": pl.max_horizontal("source_node", "target_node")
        >= nodes.height,
        "names a server that does not exist": pl.max_horizontal("source_server", "target_server")
        >= servers,
    }
    yield from breaches(moves, MOVE, rules)
