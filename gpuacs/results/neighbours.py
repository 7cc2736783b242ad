"""A run of neighbours, as the metrics and tables see it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuacs.build.leases import Leases, usage_of
from gpuacs.build.neighbours import new_world
from gpuacs.build.neighbours.plan import Plan
from gpuacs.engine.codes import GAUGES, Gauge
from gpuacs.engine.language import Float64s, Int64s
from gpuacs.models.neighbours.pace import FULL
from gpuacs.models.neighbours.world import World
from gpuacs.results.energy import WATT_MICROSECONDS_PER_KWH
from gpuacs.results.metrics import exact_sum, over, p90
from gpuacs.results.run import Metrics, Run
from gpuacs.scale import CORE, HOUR, SECOND


@dataclass(eq=False)
class PickedRun(Run):
    """Under `round_robin` or `random`, with nothing to slow a request."""

    world: World  # type: ignore[assignment]
    plan: Plan

    def enlarge(self) -> None:
        self.world = new_world(self.plan, self.world)


class SlowedRun(PickedRun):
    @cached_property
    def duration(self) -> Int64s:
        return np.where(self.accepted, self.world.pace.finish - self.world.schedule.decided_at, 0)

    @cached_property
    def makespan(self) -> int:
        finishes = self.world.pace.finish[self.accepted]
        return int(finishes.max() - self.workload.submit[0]) if len(finishes) else 0

    def too_long(self) -> str:
        return "workload: slowed and paused, a request would end past the limit of 146,000 years"

    def own_metrics(self) -> Metrics:
        late = self.accepted & (self.world.pace.finish > self.workload.deadline)
        completed = int(np.count_nonzero(self.accepted & (self.runtime <= self.walltime)))
        return {
            "deadline_misses": int(np.count_nonzero(late)),
            "throughput": completed * HOUR / self.makespan if self.makespan else None,
        }


class CrowdedRun(SlowedRun):
    """Under interference."""

    def own_metrics(self) -> Metrics:
        affinities, occupied = self.world.crowd.areas.tolist()
        mean = min(1.0, affinities / occupied / FULL) if occupied else None
        return super().own_metrics() | {"mean_affinity": mean}


class VirtualRun(SlowedRun):
    """Its data centre is the hosts."""

    @property
    def leases(self) -> Leases:
        assert self.plan.leases
        return self.plan.leases

    @cached_property
    def usage(self) -> Int64s:
        return usage_of(self.workload)

    @property
    def host_areas(self) -> Float64s:
        timeline = self.world.meter.timeline
        return timeline.area.reshape(-1, GAUGES)[: timeline.rows]

    @property
    def areas(self) -> Float64s:
        areas = super().areas.copy()
        areas[:, Gauge.BUSY_SERVERS] = self.host_areas[:, Gauge.BUSY_SERVERS]
        return areas

    def shares(self) -> dict[str, tuple[Gauge, int]]:
        return super().shares() | {
            "cpu_footprint": (Gauge.CPU, self.world.cluster.total_cpu),
            "ram_footprint": (Gauge.RAM, self.world.cluster.total_ram),
        }

    @cached_property
    def triggers(self) -> Int64s:
        """The request at whose start each move was made."""
        moves = self.world.provider.moves
        return self.world.pace.owner[moves.trigger[: moves.count]].astype(np.int64)

    def energy(self) -> float | None:
        """A host draws by the CPU that is used on it, not by what is granted."""
        hosts, meter = self.datacenter, self.world.meter
        if hosts.watts is None or not self.accepted.any():
            return None
        idle, peak, empty = hosts.watts.T
        drawn = empty * self.makespan + (idle - empty) * meter.busy_time
        drawn += (peak - idle) * meter.work / np.maximum(hosts.cpu, 1)
        return max(0.0, float(drawn.sum())) / WATT_MICROSECONDS_PER_KWH

    def paper_metrics(self, until: int, work: float, span: int) -> Metrics:
        provider, in_time = self.world.provider, self.world.schedule.decided_at <= until
        made, capacity = np.flatnonzero(in_time[self.triggers]), int(self.datacenter.cpu.sum())
        return {
            "packing": min(1.0, work / (capacity * span)) if span else None,
            "migrations": len(made),
            "migration_successes": int(provider.successes[in_time].sum()),
            "migration_failures": int(provider.failures[in_time].sum()),
            "cpu_shed": int(provider.moves.cpu[made].sum()) / CORE,
            "penalty_time": exact_sum(provider.moves.pause[made]) / SECOND,
        }

    def own_metrics(self) -> Metrics:
        meter, finish, submit = self.world.meter, self.world.pace.finish, self.workload.submit
        window = meter.steady_end - int(submit[0]) if len(submit) else 0
        steady = self.paper_metrics(meter.steady_end, float(meter.steady_work[0]), window)
        total_times = (finish - submit)[self.accepted & (finish <= meter.steady_end)]
        return {
            **super().own_metrics(),
            **self.paper_metrics(self.world.now, float(meter.work.sum()), self.makespan),
            "energy_kwh": self.energy(),
            "steady_p90_total_time": over(total_times, p90, SECOND),
            **{f"steady_{name}": value for name, value in steady.items()},
        }
