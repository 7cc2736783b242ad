"""Converting the times of Slurm's records to UTC, where sacct printed them in local time."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from gpuacs.formats.workloads import local_times
from gpuacs.formats.workloads.local_times import IMPOSSIBLE, ResolvedTimes, Times
from gpuacs.formats.workloads.sacct.machine import AllocationSpans
from gpuacs.text.clocks import Clock, clock_of
from gpuacs.text.numbers import Floats, first_known
from gpuacs.text.table import mask
from gpuacs.text.tally import Mask, RowTally

SETTING = "workload.timezone"


def submit_ranks(jobs: pl.DataFrame) -> Floats:
    """Rank the jobs in order of submission, by their ids.

    A requeued job keeps its id but gets a new Submit, so only its first record has a rank.
    """
    number = pl.col("id").str.extract("^([0-9]{1,10})").cast(pl.Float64)
    cluster = pl.col("cluster").rank("dense").fill_null(0)
    is_first = pl.col("submit") == pl.col("submit").min().over(number, "cluster")
    return jobs.select(pl.when(is_first).then(cluster * 1e10 + number)).to_series().to_numpy()


@dataclass(frozen=True)
class JobTimes:
    """The times of a log's jobs, and what else shows how its clocks changed."""

    times: Times  # as printed
    elapsed: Floats
    suspended: Floats
    submit_rank: Floats
    is_local: Mask

    @classmethod
    def of(cls, jobs: pl.DataFrame) -> "JobTimes":
        """Collect the records' times. Without Elapsed, a job that timed out ran for its limit."""
        submit, start, end, elapsed, suspended, limit = (
            jobs[name].to_numpy()
            for name in ("submit", "start", "end", "elapsed", "suspended", "limit")
        )
        timed_out = mask(jobs["state"].str.contains("(?i)^(TIMEOUT|TO)$"))
        length = first_known(elapsed, np.where(timed_out, limit, np.nan)) + suspended
        times = Times(submit, start, end, length)
        return cls(times, elapsed, suspended, submit_ranks(jobs), mask(jobs["is_local"]))

    def clocks(self, zone: str | None) -> list[Clock]:
        """Return the clocks that the log may have been printed by, the likeliest first."""
        if not self.is_local.any():
            return [Clock()]
        if zone:
            return [clock_of(zone, np.concatenate(self.times[:3]))]
        return local_times.best_fitting_clocks(self.times, self.submit_rank)

    def to_utc(self, clock: Clock) -> ResolvedTimes:
        return local_times.to_utc(clock, self.times, self.submit_rank, self.is_local)

    def runtime(self, read: ResolvedTimes) -> Floats:
        """Return each job's Elapsed, or else end − start less its time suspended."""
        span = read.end - read.start
        return first_known(self.elapsed, np.where(span < 0, span, (span - self.suspended).clip(0)))

    def allocated(self, read: ResolvedTimes) -> AllocationSpans:
        """Return when each job held its resources. In an unclear hour, take the least."""
        end = first_known(read.earliest_end, read.start + self.elapsed + self.suspended)
        unexplained = np.nan_to_num(read.end - read.start - self.elapsed)
        return AllocationSpans(read.latest_start, end, np.maximum(self.suspended, unexplained))

    def note(
        self, clocks: list[Clock], read: ResolvedTimes, zone: str | None, tally: RowTally
    ) -> None:
        """Note any inferred change of the clocks, times that do not add up, and suspensions."""
        printed = np.concatenate(self.times[:3])
        first, last = np.fmin.reduce(printed, initial=np.inf), np.fmax.reduce(printed, initial=0)

        def days(clock: Clock) -> list[str]:
            changes = clock.changes
            return [c.day for c in changes if first < c.at and c.at + c.shift <= last]

        if not zone and (changed := days(clocks[0])):
            tally.notes.append(f"its times show that the clocks changed on {', '.join(changed)}")
        elif not zone and any(map(days, clocks)):
            tally.notes.append(f"its times do not show whether the clocks changed ({SETTING})")
        is_odd = read.cost >= IMPOSSIBLE
        cause = f"in {zone} ({SETTING})" if zone else f"on any one clock ({SETTING})"
        tally.note(f"jobs whose times do not add up {cause}", is_odd & self.is_local)
        slack = np.where(self.suspended, 0, local_times.SLACK)
        was_suspended = self.allocated(read).suspended > slack
        tally.note("jobs that were suspended, and run without a break here", was_suspended)
