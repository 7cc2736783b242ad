"""The quantities that vary over a run, rebuilt from its tables."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from polars import col

from gpuacs.audit.amounts import Floats, Ints, doubt
from gpuacs.audit.capacity import Usage
from gpuacs.audit.holdings import Events
from gpuacs.audit.schedule import Schedule, ints

ROUNDING = 1e-11  # of a long sum of floats, as a share of its terms' magnitudes


@dataclass(frozen=True)
class Gauge:
    """A step function that starts at 0."""

    times: Ints
    changes: Floats
    hidden: float = 0  # the most that changes add up to, which rounded times may have cancelled

    def means(self, edges: Ints) -> tuple[Floats, Floats]:
        """The mean between each edge and the next, and how far rounding may have moved it."""
        widths, times = np.maximum(np.diff(edges), 1), self.times.clip(edges[0], edges[-1])
        span = np.searchsorted(edges[1:-1], times, side="right")
        net = np.bincount(span, self.changes, len(widths))
        within = np.bincount(span, self.changes * (edges[span + 1] - times), len(widths))
        moved = np.abs(self.changes).sum()
        error = moved * ROUNDING + (moved + self.hidden) * 4 * doubt(edges[1:]) / widths
        return net.cumsum() - net + within / widths, error


def summed(table: pl.DataFrame, amount: pl.Expr, requests: int) -> Floats:
    """By request. In floats, since a sum over many rows may not fit an int64."""
    weights = table.select(amount.cast(pl.Float64).fill_null(0)).to_series().to_numpy()
    return np.bincount(ints(table, "row"), weights, requests).astype(np.float64)


def gauges_of(
    schedule: Schedule, events: Events, servers: Usage, network: Usage
) -> dict[str, Gauge | None]:
    """A share of nothing is None."""
    requests, count = schedule.requests, schedule.requests.height

    def held(amount: Floats, since: Ints, until: Ints) -> Gauge:
        return Gauge(np.concatenate((since, until)), np.concatenate((amount, -amount)))

    def footprint(members: pl.DataFrame, grant: pl.Expr, capacity: pl.Series) -> Gauge | None:
        whole = float(capacity.cast(pl.Float64).sum())
        return held(summed(members, grant, count) / whole, *running) if whole else None

    def fragmentation(usage: Usage) -> Gauge | None:
        return Gauge(events.time, usage.in_use / len(usage.busy)) if len(usage.busy) else None

    granting = schedule.extras.get("nodes", schedule.servers)
    running = events.time[events.start], events.time[events.finish]
    hops = (col("path").list.len().cast(pl.Float64) - 1).clip(0)
    return {
        "queued": held(np.ones(count), ints(requests, "submit"), ints(requests, "time")),
        "running": held(summed(requests, col("accepted"), count), *running),
        "server_fragmentation": fragmentation(servers),
        "link_fragmentation": fragmentation(network),
        "cpu_footprint": footprint(schedule.containers, col("cpu"), granting["cpu"]),
        "ram_footprint": footprint(schedule.containers, col("ram_gb"), granting["ram_gb"]),
        "bandwidth_footprint": footprint(
            schedule.links, hops * col("bandwidth_mbps"), schedule.network["bandwidth_mbps"]
        ),
    }
