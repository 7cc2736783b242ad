"""What servers and links carry over time, worked out from a run's tables."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from gpuacs.engine.language import Float64s, Int64s
from pipeline.explain.history import History
from pipeline.report.stored import StoredRun, floats

BINS = 300


@dataclass(frozen=True)
class NetworkLayer:
    """The load on the links between two levels of the network."""

    name: str
    over_time: Float64s  # booked / capacity in each bin
    by_link: Float64s  # each link's booked / capacity, over the whole run


def time_bins(run: StoredRun) -> Float64s | None:
    """Return the edges of bins that divide the makespan evenly, or None if it has no length."""
    first, last = run.requests.select(pl.col("submit").min(), pl.col("finish").max()).row(0)
    return np.linspace(first, last, BINS + 1) if last is not None and last > first else None


def binned(held: pl.DataFrame, rows: int, edges: Float64s) -> Float64s:
    """Return the mean amount in each row and bin. `held` has a row, amount, start and finish."""
    bins = len(edges) - 1
    row, amount = held["row"].to_numpy(), held["amount"].to_numpy()
    steps = np.zeros(rows * (bins + 2))
    for column, change in (("start", amount), ("finish", -amount)):
        # A step inside a bin counts there for the part that is left, and in full from the next.
        part, whole = np.modf((held[column].to_numpy() - edges[0]) / (edges[-1] - edges[0]) * bins)
        cell = row * (bins + 2) + whole.astype(np.int64)
        steps += np.bincount(cell, change * (1 - part), len(steps))
        steps += np.bincount(cell + 1, change * part, len(steps))
    means: Float64s = steps.reshape(rows, bins + 2).cumsum(axis=1)[:, :bins]
    return np.maximum(0, means)


def attempts_of(run: StoredRun) -> pl.DataFrame:
    """Return the attempts of a run in which requests can start more than once, or else none."""
    columns = {"request": pl.String, "cause": pl.String} | floats("start", "end")
    is_needed = "restarts" in run.summary["features"]
    return run.columns("attempts", columns) if is_needed else pl.DataFrame(schema=columns)


def with_times(table: pl.DataFrame, run: StoredRun) -> pl.DataFrame:
    """Replace a table's `request` by the start and finish of its last attempt, if it has one."""
    times = run.requests.select("request", "start", "finish").drop_nulls()
    if "restarts" in run.summary["features"]:
        last = attempts_of(run).unique("request", keep="last").select("request", "start")
        times = times.drop("start").join(last, "request")
    return table.join(times, "request", maintain_order="left").drop("request")


def cpu_by_server(history: History, edges: Float64s, each: int) -> Float64s:
    """Return the share of CPU granted in each bin, with a row for every `each` servers."""
    cpu = history.servers["cpu"].to_numpy()
    capacity = np.bincount(np.arange(len(cpu)) // each, cpu)
    start, finish = (pl.col(name).clip(edges[0], edges[-1]) for name in ("start", "end"))
    row = pl.col("server").cast(pl.Int64) // each
    granted = np.zeros((len(capacity), len(edges) - 1))
    for part in history.all_holdings():
        held = part.select(start, finish=finish, row=row, amount="cpu")
        granted += binned(held, len(capacity), edges)
    return granted / np.where(capacity > 0, capacity, np.nan)[:, None]


def levels(network: pl.DataFrame, servers: int) -> Int64s:
    """Return each node's hops from the nearest server, or -1 if it has no path to one."""
    ends = network["source"].to_numpy(), network["target"].to_numpy()
    nodes = max(servers, int(np.max(ends)) + 1)
    graph = coo_array((np.ones(len(network)), ends), (nodes, nodes)).tocsr()
    hops = dijkstra(
        graph, directed=False, indices=np.arange(servers), unweighted=True, min_only=True
    )
    return np.where(np.isfinite(hops), hops, -1).astype(np.int64)


def layer_name(depth: int) -> str:
    """Name a layer, given the sum of the levels of its links' ends. They differ by 1 at most."""
    ends = [f"level {level}" if level else "server" for level in (depth // 2, (depth + 1) // 2)]
    return " – ".join(ends)


def layers(run: StoredRun, edges: Float64s, most: int) -> list[NetworkLayer]:
    """Return the load on each layer, from the servers up. Any beyond `most` join the last."""
    level = pl.Series(levels(run.network, len(run.servers)))
    ends = {
        "low": pl.min_horizontal("source", "target"),
        "high": pl.max_horizontal("source", "target"),
    }
    cables = run.network.group_by(**ends, maintain_order=True).agg(pl.col("bandwidth_mbps").sum())
    cables = cables.with_columns(depth=level.gather(cables["low"]) + level.gather(cables["high"]))
    cables = cables.filter(pl.col("depth") >= 0, pl.col("bandwidth_mbps") > 0).with_row_index(
        "cable"
    )
    depths, row = np.unique(cables["depth"].to_numpy(), return_inverse=True)
    row, names = np.minimum(row, most - 1), [layer_name(depth) for depth in depths[:most]]
    if len(depths) > most:
        names[-1] += " and above"
    path = pl.col("path")
    routed = with_times(run.links.filter(path.list.len() > 1), run).rename(
        {"bandwidth_mbps": "amount"}
    )
    capacity = cables["bandwidth_mbps"].to_numpy()
    booked, carried = np.zeros((len(names), len(edges) - 1)), np.zeros(len(cables))
    cables = cables.select("low", "high", "cable", row=row)
    for some in routed.iter_slices(200_000):  # bounds the memory that their hops take
        hops = some.with_columns(
            source=path.list.head(path.list.len() - 1), target=path.list.slice(1)
        )
        hops = hops.drop("path").explode("source", "target").with_columns(**ends)
        held = hops.join(cables, ["low", "high"], maintain_order="left")
        booked += binned(held, len(names), edges)
        volume = held["amount"] * (held["finish"] - held["start"])
        carried += np.bincount(held["cable"].to_numpy(), volume.to_numpy(), len(cables))
    by_link = carried / capacity / (edges[-1] - edges[0])
    return [
        NetworkLayer(name, booked[index] / capacity[row == index].sum(), by_link[row == index])
        for index, name in enumerate(names)
    ]
