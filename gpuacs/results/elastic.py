"""A run of elastic jobs, as the metrics and tables see it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuacs.engine.language import Int32s, Int64s
from gpuacs.models.elastic.world import Mode, World
from gpuacs.results.run import Grant, Metrics, Run
from gpuacs.workload.table import firsts_of, owners


class Reservations(NamedTuple):
    """A row for each link on which a job reserves."""

    job: Int32s
    link: Int32s
    crossing: Int64s  # the job's VMs on the link's smaller side


@dataclass(eq=False)
class ElasticRun(Run):
    world: World  # type: ignore[assignment]

    @property
    def reserves(self) -> bool:
        return self.world.policy.mode != Mode.SHARED

    @property
    def duration(self) -> Int64s:
        """For a rejected job, the time of the last option that it asked for."""
        world = self.world
        ran = world.pace.finish - world.schedule.decided_at
        return np.where(self.accepted, ran, world.jobs.time[world.pace.option])

    @property
    def walltime(self) -> Int64s:
        return self.duration

    @property
    def runtime(self) -> Int64s:
        return self.duration

    @cached_property
    def bandwidth(self) -> Int64s:
        """Of each VM: what an accepted job reserved, or else the mean of its shares."""
        pace = self.world.pace
        if self.reserves:
            return self.world.jobs.bandwidth[pace.option]
        return np.rint(pace.volume / self.duration).astype(np.int64)

    def option_range(self) -> tuple[Int64s, Int64s]:
        """Each job's lowest and highest bandwidth."""
        jobs = self.world.jobs
        return jobs.bandwidth[jobs.first_option[:-1]], jobs.bandwidth[jobs.first_option[1:] - 1]

    def reservations(self, rows: slice) -> Reservations:
        world, first_vm = self.world, self.workload.first_container.astype(np.int64)
        first = firsts_of(world.clusters.parts[rows] * self.reserves)
        among = owners(first)
        job = among + rows.start
        part = first_vm[job] * world.tree.levels + np.arange(len(job)) - first[among]
        below = world.clusters.below[part]
        crossing = np.minimum(below, first_vm[job + 1] - first_vm[job] - below)
        return Reservations(job, world.clusters.link[part], crossing)

    def grants(self) -> tuple[list[Grant], Grant]:
        vms = np.diff(self.workload.first_container).astype(np.int64)
        crosses = (self.world.clusters.parts > 0) & self.reserves
        return [(vms, vms)], (self.bandwidth * crosses, self.option_range()[1] * crosses)

    def own_metrics(self) -> Metrics:
        jobs = self.world.jobs
        in_time, offered = self.world.pace.finish <= jobs.deadline, math.fsum(jobs.reward.tolist())
        earned = math.fsum(jobs.reward[self.accepted & in_time].tolist())
        return {
            "work_ratio": None,  # the scheduler chooses the runtimes
            "reward_ratio": earned / offered if offered else None,
            "deadline_misses": int(np.count_nonzero(self.accepted & ~in_time)),
        }
