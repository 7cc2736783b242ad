"""Recomputing the energy that the servers drew, and its carbon and cost."""

import numpy as np
import polars as pl
from polars import col

from gpuacs.audit.amounts import SECONDS, Floats, Ints
from gpuacs.audit.capacity import SweepLine
from gpuacs.audit.expected import ROUNDING, ExpectedMetrics, ratio, unknown
from gpuacs.audit.files import WATTS
from gpuacs.audit.restarts import outages_of
from gpuacs.audit.schedule import StoredSchedule, ints
from gpuacs.audit.virtualization import HostReplay

WATT_MICROSECONDS_PER_KWH = 1000 * 3600 * SECONDS.steps
Periods = tuple[Floats, Ints, Ints]  # watts, and from when until when they are drawn


class PowerModel:
    """The watts of each server when it is on or off, and for each unit of CPU and GPU in use."""

    def __init__(self, schedule: StoredSchedule) -> None:
        self.schedule, servers = schedule, schedule.servers
        idle, peak, empty = (servers[name].to_numpy() for name in WATTS)
        gpu_idle, gpu_peak = (
            servers[name].fill_null(0).to_numpy() if name in servers else np.zeros(servers.height)
            for name in ("gpu_idle_watts", "gpu_peak_watts")
        )
        idle_gpus = ints(servers, "gpu") / schedule.whole_gpu * gpu_idle
        staying_on = 0 if "power_down" in schedule.features else empty + idle_gpus
        self.on, self.off = idle + idle_gpus, np.where(empty < idle, empty, staying_on)
        self.per_cpu = (peak - idle) / np.maximum(ints(servers, "cpu"), 1)
        self.per_gpu = (gpu_peak - gpu_idle) / schedule.whole_gpu
        self.most = float((idle + peak + empty + gpu_peak * ints(servers, "gpu")).max(initial=0))

    def of_grants(self) -> Periods:
        placed = self.schedule.containers.select("server", "row", "cpu", "gpu").drop_nulls()
        server, times = ints(placed, "server"), self.schedule.requests[placed["row"]]
        watts = (
            ints(placed, "cpu") * self.per_cpu[server] + ints(placed, "gpu") * self.per_gpu[server]
        )
        return watts, ints(times, "begins"), ints(times, "finish")

    def of_being_on(self, last: int) -> Periods:
        """Return what each server adds for as long as it holds a pod."""
        placed, events = self.schedule.containers.drop_nulls("server"), self.schedule.events
        sweep = SweepLine(events, ints(placed, "server"), ints(placed, "row"))
        is_busy = sweep.levels(np.ones(placed.height, np.int64)) > 0
        since = events.time[sweep.event]
        return ((self.on - self.off)[sweep.holder] * is_busy), since, np.append(since[1:], last)

    def periods(self, first: int, last: int) -> list[Periods]:
        """Return all that is drawn. Under `power_down` each server counts as on, unless down."""
        sleeps, whole = "power_down" in self.schedule.features, np.ones(len(self.on), np.int64)
        base = self.on if sleeps else self.off
        found = [self.of_grants(), (base, whole * first, whole * last)]
        if "failures" in self.schedule.features:
            down = outages_of(self.schedule, "server")
            times = (ints(down, name).clip(first, last) for name in ("down", "up"))
            found.append((-base[ints(down, "node")], next(times), next(times)))
        return found if sleeps else [*found, self.of_being_on(last)]

    def energy(self, first: int, last: int) -> float:
        """Return the watt-microseconds drawn. The time asleep is taken as the servers list it."""
        drawn = sum(float(watts @ (end - start)) for watts, start, end in self.periods(first, last))
        if "power_down" in self.schedule.features:
            drawn -= float((self.on - self.off) @ ints(self.schedule.servers, "asleep"))
        return drawn

    def energy_of_hosts(self, hosts: HostReplay, busy: Ints, makespan: int) -> float:
        """A host's power follows the CPU that is used, and not that which is granted."""
        used = np.array([float(host.cpu_time) for host in hosts.hosts])
        return float(self.on @ busy + self.per_cpu @ used + self.off @ (makespan - busy))

    def weighted(self, steps: pl.DataFrame, first: int, last: int) -> float:
        """Return the energy times a series, such as the price, that is given in steps."""
        edges = np.append(ints(steps, "start"), ints(steps, "end")[-1:]) - first
        areas = steps.select(col("value") * (col("end") - col("start"))).to_series().cum_sum()
        so_far = np.append(0.0, areas.to_numpy())
        return sum(
            float(
                watts
                @ (np.interp(end - first, edges, so_far) - np.interp(start - first, edges, so_far))
            )
            for watts, start, end in self.periods(first, last)
        )


def figures(
    schedule: StoredSchedule, busy: Ints, hosts: HostReplay | None, first: int, last: int
) -> ExpectedMetrics:
    """Return the energy drawn, and its carbon and cost."""
    servers, features = schedule.servers, schedule.features
    if WATTS[0] not in servers or servers[WATTS[0]].has_nulls():
        return {}
    model = PowerModel(schedule)
    steps = (
        hosts.steps + 2 * servers.height
        if hosts
        else 4 * (schedule.containers.height + servers.height)
    )
    error = schedule.time_error * steps * model.most + ROUNDING * model.most * servers.height * (
        last - first
    )
    drawn = model.energy_of_hosts(hosts, busy, last - first) if hosts else model.energy(first, last)
    figures = {"energy_kwh": ratio(drawn, WATT_MICROSECONDS_PER_KWH, error, 0)}
    if hosts and ("failures" in features or model.per_gpu.any()):
        figures["energy_kwh"] = unknown("the tables do not give all that hosts drew")
    for (series,), table in (
        schedule.table("energy_series").group_by("series") if "energy" in features else ()
    ):
        name, unit = ("carbon_kg", 1000) if series == "carbon" else ("energy_cost", 1)
        whole, most = (
            unit * WATT_MICROSECONDS_PER_KWH,
            float(table.select(col("value").abs().max()).item()),
        )
        figures[name] = unknown("the tables do not say when each server was on")
        if not hosts and "power_down" not in features:
            figures[name] = ratio(
                model.weighted(table.sort("start"), first, last), whole, error * most, 0
            )
    return figures
