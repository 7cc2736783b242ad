"""Replaying elastic jobs that reserve nothing, and share what is free on each link."""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np
import polars as pl
from polars import col

from gpuacs.audit.elastic import options_of
from gpuacs.audit.progress import FULL, ProgressReplay, ceiling
from gpuacs.audit.schedule import StoredSchedule, ints


@dataclass(slots=True)
class SharingJob:
    """An elastic job's profile, and its present share of bandwidth."""

    bandwidths: list[int]
    times: list[int]
    start: int = 0
    share: int = 0  # the bandwidth of each VM
    time: int = 0  # of the whole job, at that share
    since: int = 0
    volume: int = 0  # share × time, from `start` to `since`

    def time_at(self, share: int) -> int:
        """Return how long the whole job would take at this share, interpolating its profile."""
        if share >= self.bandwidths[-1]:
            return self.times[-1]
        if len(self.times) == 1:
            return ceiling(self.times[0] * self.bandwidths[0], max(share, 1))
        upper = max(1, bisect_right(self.bandwidths, share))
        low, high = self.bandwidths[upper - 1 : upper + 1]
        slow, fast = self.times[upper - 1 : upper + 1]
        extra = ceiling((slow - fast) * (high - share), high - low)
        return fast + ceiling(extra * low, max(share, 1))

    def set_share(self, share: int, now: int) -> None:
        self.volume += self.share * (now - self.since)
        self.share, self.time, self.since = share, self.time_at(share), now

    def mean_share(self) -> int:
        return round(self.volume / max(1, self.since - self.start))


class LinkShareReplay:
    """Tracks each job's share of the links. A share changes a job's work, and never its rate."""

    def __init__(
        self, schedule: StoredSchedule, progress: ProgressReplay, jobs: pl.DataFrame
    ) -> None:
        self.progress, rows = progress, np.arange(schedule.requests.height + 1)
        profiles = options_of(jobs).group_by("row").agg("bandwidth", "time")
        self.jobs = {row: SharingJob(*profile) for row, *profile in profiles.iter_rows()}
        self.top, self.share = np.zeros_like(rows), np.full_like(rows, -1)  # by request
        self.top[[*self.jobs]] = [job.bandwidths[-1] for job in self.jobs.values()]
        self.is_running = np.zeros(len(rows), bool)
        columns = (ints(schedule.crossings, name) for name in ("row", "link", "below", "crossing"))
        self.job, self.link, self.below, self.crossing = columns
        self.first_crossing = np.searchsorted(self.job, rows)
        self.running, self.crossings = rows[:0], rows[:0]  # of the jobs that ran when last settled
        self.started: list[int] = []  # since then
        hops = schedule.hops
        held = schedule.links.select("row", "bandwidth_mbps")[hops["link"]].hstack([hops["cable"]])
        held = held.drop_nulls().group_by("row", "cable").agg(col("bandwidth_mbps").sum())
        owner, self.cable, self.grant = (ints(held.sort("row"), name) for name in held.columns)
        self.first_held = np.searchsorted(owner, rows)
        self.free = ints(schedule.network, "bandwidth_mbps").copy()

    def reserve(self, request: int, sign: int) -> None:
        """Take an ordinary request's bandwidth from its links; a sign of -1 gives it back."""
        held = slice(*self.first_held[request : request + 2])
        self.free[self.cable[held]] -= sign * self.grant[held]

    def start(self, request: int, now: int) -> None:
        if job := self.jobs.get(request):
            job.start, job.since, job.time = now, now, job.times[-1]
            self.progress.left[request], self.is_running[request] = job.time, True
            self.started.append(request)
        else:
            self.reserve(request, 1)

    def finish(self, request: int, now: int) -> None:
        if job := self.jobs.get(request):
            job.set_share(job.share, now)
            self.is_running[request] = False
        else:
            self.reserve(request, -1)

    def settle(self, now: int) -> None:
        """End an instant, by recomputing the shares and rescaling the work of each job affected."""
        added = [np.arange(*self.first_crossing[row : row + 2]) for row in self.started]
        running = np.append(self.running, np.array(self.started, np.int64))
        crossings = np.concatenate([self.crossings, *added])
        self.running = running = running[self.is_running[running]]
        self.crossings = crossings = crossings[self.is_running[self.job[crossings]]]
        self.started.clear()
        link, below, before = self.link[crossings], self.below[crossings], self.share[running]
        sharers = np.bincount(link, below).astype(np.int64)[link]
        limits = self.free[link] * below // (sharers * self.crossing[crossings])
        self.share[running] = self.top[running]
        np.minimum.at(self.share, self.job[crossings], np.maximum(1, limits))
        changed = running[self.share[running] != before]
        for request, share in zip(changed.tolist(), self.share[changed].tolist(), strict=True):
            job = self.jobs[request]
            old_time = job.time
            job.set_share(share, now)
            self.progress.scale_work(request, job.time, old_time, now)

    def speed(self, request: int) -> int:
        return FULL
