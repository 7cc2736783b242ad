"""Replaying a run event by event, to check that each request ends when its work is done."""

from collections.abc import Iterator
from itertools import count, groupby
from operator import itemgetter

import polars as pl
from polars import col

from gpuacs.audit.amounts import MBPS, SECONDS, UNITS, max_error_of
from gpuacs.audit.files import REPLAYED
from gpuacs.audit.findings import REQUEST, Violations, check_rules
from gpuacs.audit.interference import InterferenceReplay
from gpuacs.audit.progress import FULL, ProgressReplay
from gpuacs.audit.schedule import ACCEPTED, ELASTIC, SHARING, StoredSchedule
from gpuacs.audit.shares import LinkShareReplay
from gpuacs.audit.virtualization import HostReplay


class Replay:
    """The replay of a run, done on construction. A source of slowdown that it lacks is None.

    If it has any, `requests` gains `due` (when the work would be done) and the work `left` undone.
    """

    def __init__(self, schedule: StoredSchedule) -> None:
        self.schedule, self.requests, features = schedule, schedule.requests, schedule.features
        self.interference: InterferenceReplay | None = None
        self.hosts: HostReplay | None = None
        self.shares: LinkShareReplay | None = None
        self.clashes: list[Violations] = []
        self.moves: list[Violations] = []
        sharing = self.requests.filter(ACCEPTED, SHARING)
        if features.isdisjoint(REPLAYED) and sharing.is_empty():
            return
        progress = ProgressReplay(schedule)
        if sharing.height:
            self.shares = LinkShareReplay(schedule, progress, sharing)
        if "interference" in features:
            self.interference = InterferenceReplay(schedule, progress)
            self.clashes = [self.interference.clashes]
        if "virtualization" in features:
            self.hosts = HostReplay(schedule, progress, self.interference)
            self.moves = [self.hosts.faults]
        # A request has its neighbours before its start moves any pod.
        self.run(progress, [each for each in (self.shares, self.interference, self.hosts) if each])
        due, left = (pl.Series(each, dtype=pl.Int64) for each in (progress.due, progress.left))
        self.requests = self.requests.with_columns(due=due, left=left)

    def run(
        self,
        progress: ProgressReplay,
        slowdowns: list[LinkShareReplay | InterferenceReplay | HostReplay],
    ) -> None:
        """Pass every start and finish to each slowdown, and update the rates after each instant.

        A slowdown marks a request as stale if its `speed` may have changed. A request's rate is the
        product of its speeds.
        """
        events, accepted = self.schedule.events, self.requests["accepted"].to_list()
        starts = events.start.tolist()
        steps = zip(events.time.tolist(), events.request.tolist(), count())
        for now, instant in groupby(steps, itemgetter(0)):
            for _, request, event in instant:
                if accepted[request] and event == starts[request]:
                    for each in slowdowns:
                        each.start(request, now)
                elif accepted[request]:
                    progress.finish(request, now)
                    for each in slowdowns:
                        each.finish(request, now)
            for each in slowdowns:
                each.settle(now)
            for request in progress.stale:
                rate = FULL
                for each in slowdowns:
                    rate = rate * each.speed(request) // FULL
                progress.set_rate(request, max(1, rate), now)
            progress.stale.clear()

    def check_work(self) -> Iterator[Violations]:
        """Check that each request ends when its work is done, or is killed as it overruns.

        Past 71 years the tables round times, and a low rate magnifies that error.
        """
        finish, due, slack = col("finish"), col("due"), max_error_of(col("finish")) * FULL
        limit = col("begins") + col("walltime")
        kills = ~ELASTIC & self.schedule.kills_overruns
        overruns, in_time = kills & (due - slack > limit), kills & (due + slack <= limit)
        killed = col("status") == "killed"
        fits = col("runtime") + max_error_of(col("runtime")) <= col("allowed")
        rules = {
            "finishes, but its work is done at {due}": ~overruns & ((due - finish).abs() > slack),
            "runs past its walltime of {walltime}": kills
            & (finish - limit > 3 * max_error_of(finish)),
            "completes, but its work is done only at {due}": overruns & ~killed,
            "is killed, but its work is done at {due}": in_time & fits & killed,
        }
        rows, subject = self.requests.filter(ACCEPTED, ~SHARING), REQUEST + ", at {finish}"
        units = UNITS | {"due": SECONDS}
        yield from check_rules(rows.filter(~col("interrupted")), subject, rules, units)
        is_off = (col("left") > slack) | (finish - due > slack + FULL)  # its work is rounded down
        rules = {"is interrupted, but the work that it lists is done at {due}": is_off & ~ELASTIC}
        yield from check_rules(rows.filter("interrupted"), subject, rules, units)

    def check_shares(self) -> Iterator[Violations]:
        """Check the end and the mean bandwidth of each job that shares links.

        Jobs that end after 71 years are left out, since their times are too coarse.
        """
        if not self.shares:
            return
        rows = self.requests.filter(ACCEPTED, SHARING, max_error_of(col("finish")) == 0)
        means = [self.shares.jobs[row].mean_share() for row in rows["row"]]
        rows = rows.with_columns(mean=pl.Series(means, dtype=pl.Int64))
        rules = {
            "ends at {finish}, but its shares do its work by {due}": col("finish") != col("due"),
            "has a mean of {bandwidth_mbps}, but its shares give {mean}": (
                (col("bandwidth_mbps") - col("mean")).abs() > 1 + 1e-9 * col("mean")
            ),
        }
        yield from check_rules(rows, REQUEST, rules, UNITS | {"due": SECONDS, "mean": MBPS})
