"""Jobs that reserve nothing: their shares of the links, and the work that those let them do."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from polars import col

from gpuacs.audit.amounts import LARGEST, MBPS, SECONDS, Ints, doubt_of
from gpuacs.audit.elastic.jobs import options_of
from gpuacs.audit.findings import REQUEST, Violations, breaches
from gpuacs.audit.schedule import Schedule, ints


def ceiling(top: int, bottom: int) -> int:
    return -(-top // bottom)


@dataclass
class Job:
    bandwidths: list[int]
    times: list[int]
    share: int = -1
    time: int = 0  # of the whole job, at that share
    since: int = 0
    finish: int = 0
    volume: int = 0

    def time_at(self, share: int) -> int:
        if share >= self.bandwidths[-1]:
            return self.times[-1]
        if len(self.times) == 1:
            return ceiling(self.times[0] * self.bandwidths[0], max(share, 1))
        upper = max(1, bisect_right(self.bandwidths, share))
        (low, high), (slow, fast) = (
            v[upper - 1 : upper + 1] for v in (self.bandwidths, self.times)
        )
        extra = ceiling((slow - fast) * (high - share), high - low)
        return fast + ceiling(extra * low, max(share, 1))

    def get(self, share: int, now: int) -> None:
        time = left = self.time_at(share)
        if self.share >= 0:
            left = ceiling((self.finish - now) * time, self.time)
            self.volume += self.share * (now - self.since)
        self.share, self.time, self.since, self.finish = share, time, now, now + left


def changes(schedule: Schedule, crossings: pl.DataFrame, top: Ints) -> Iterator[tuple[int, ...]]:
    """Each job, its new share for each VM, and when it gets it, in order of time."""
    started = schedule.requests.filter("accepted").sort("start")
    rows, starts = ints(started, "row"), ints(started, "start")
    finish = schedule.requests["finish"].fill_null(0).to_numpy()
    job, link, below, crossing = (ints(crossings, n) for n in ("row", "link", "below", "crossing"))
    capacity, first = (
        ints(schedule.network, "bandwidth_mbps"),
        np.searchsorted(job, range(len(top) + 1)),
    )
    share, running, parts, begun = np.full(len(top), -1), rows[:0], rows[:0], 0
    for now in np.union1d(starts, finish[rows]).tolist():
        new = rows[begun : np.searchsorted(starts, now, "right")]
        begun += len(new)
        running = np.append(running[finish[running] > now], new)
        added = [np.arange(first[row], first[row + 1]) for row in new]
        parts = np.concatenate([parts[finish[job[parts]] > now], *added])
        on, before = link[parts], share[running]
        sharers = np.bincount(on, below[parts]).astype(np.int64)[on]
        share[running] = top[running]
        np.minimum.at(share, job[parts], capacity[on] * below[parts] // (sharers * crossing[parts]))
        moved = running[share[running] != before]
        yield from zip(moved.tolist(), share[moved].tolist(), [now] * len(moved), strict=True)


def check(schedule: Schedule, crossings: pl.DataFrame) -> Iterator[Violations]:
    """The shares follow from who runs where. Each job must end when they have done its work."""
    requests = schedule.requests
    if requests["reserves"].all():
        return
    profiles = options_of(requests).group_by("row", maintain_order=True).agg("bandwidth", "time")
    jobs = [Job(*profile) for profile in profiles.drop("row").iter_rows()]
    top = np.array([job.bandwidths[-1] for job in jobs], np.int64)
    for row, share, now in changes(schedule, crossings, top):
        jobs[row].get(share, now)
    volumes = [float(job.volume + job.share * (job.finish - job.since)) for job in jobs]
    rows = requests.with_columns(
        due=pl.Series([min(max(job.finish, 0), LARGEST) for job in jobs], dtype=pl.Int64),
        volume=pl.Series(volumes, dtype=pl.Float64),
    ).filter("accepted", doubt_of(col("finish")) == 0)  # later times are too coarse to replay
    mean = col("volume") / (col("due") - col("start"))
    rows = rows.with_columns(mean=mean.round().cast(pl.Int64, strict=False))
    rules = {
        "ends at {finish}, but its shares do its work by {due}": col("finish") != col("due"),
        "has a mean of {bandwidth_mbps}, but its shares give {mean}": (
            (col("bandwidth_mbps") - mean).abs() > 1 + 1e-9 * mean
        ),
    }
    units = {"finish": SECONDS, "due": SECONDS, "bandwidth_mbps": MBPS, "mean": MBPS}
    yield from breaches(rows, REQUEST, rules, units)
