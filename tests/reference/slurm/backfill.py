"""Slurm's backfill pass, which promises whole nodes to the jobs that it cannot start."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple


class Slice(NamedTuple):
    begin: int
    end: int
    free: frozenset


class Backfill:
    def __init__(self, run):
        self.run, self.now, self.settings = run, run.now, run.site.parameters
        self.promises = []  # of (begin, end, nodes)

    def rounded(self, time):
        return time - (time + self.run.site.epoch) % self.settings.bf_resolution

    def slices(self):
        """The plan, cut wherever the set of unpromised nodes changes."""
        first, last = self.rounded(self.now), self.rounded(self.now + self.settings.bf_window)
        times = {time for *ends, _ in self.promises for time in ends if first < time < last}
        slices = []
        for begin, end in pairwise(sorted({first, last, *times})):
            promised = [nodes for since, until, nodes in self.promises if since <= begin < until]
            free = frozenset(range(len(self.run.site.nodes))).difference(*promised)
            if slices and slices[-1].free == free:
                begin = slices.pop().begin
            slices.append(Slice(begin, end, free))
        return slices

    def candidates(self, job, time):
        """The nodes that the job may have from a time, and when it might have others."""
        allowed = nodes = self.run.open_nodes(job, time)
        slices, retry = [each for each in self.slices() if each.end > time], None
        for each, following in zip(slices, [*slices[1:], None], strict=False):
            if retry is None and following and not allowed & following.free <= nodes & each.free:
                retry = each.end
            if each.begin > time + job.limit:
                break
            nodes = nodes & each.free
        retries = [each for each in (retry, self.run.reopening(time)) if each is not None]
        return nodes, min(retries, default=None)

    def will_run(self, job, nodes):
        """When the job could start on some of the nodes, and on which, as running jobs end."""
        run, left = self.run, list(self.run.running)
        if chosen := run.fit(job, nodes, left):
            return self.now, chosen
        left = [each for each in left if not run.may_preempt(job, each)]
        if chosen := run.fit(job, nodes, left):
            return self.now, chosen
        ending = sorted(left, key=lambda each: each.planned_end)
        boundary, window = None, 30
        for each, following in zip(ending, [*ending[1:], None], strict=False):
            if not each.nodes & nodes:
                continue
            end = each.planned_end
            if boundary is None:
                boundary = end + 30 - (end + run.site.epoch) % 30
            left.remove(each)
            is_last = not any(other.nodes & nodes for other in left)
            if not is_last and following.planned_end <= boundary + window:
                continue
            if chosen := run.fit(job, nodes, left):
                return (end if end > self.now else max(end + 30, self.now + 1)), chosen
            window += self.settings.bf_window_linear or window
            while following and following.planned_end > boundary + window:
                window += self.settings.bf_window_linear or window
        return None

    def is_promised(self, nodes, begin, end):
        return any(s.begin < end and s.end > begin and not nodes <= s.free for s in self.slices())

    def earliest(self, job, may_wait):
        """The job's start and nodes, or None. Also whether any candidates were tried."""
        time, was_tried = max(self.now, job.closure.start if job.closure else 0), False
        while True:
            nodes, retry = self.candidates(job, time)
            was_tried |= len(nodes) >= job.nodes
            found = self.will_run(job, nodes)
            start = found and max(found[0], time)
            if found and start == self.now:
                return (start, found[1]), True
            if not may_wait or (retry is None and not found):
                return None, was_tried
            if not found or (retry is not None and start > retry):
                self.run.seen["retry"] += 1
                time = retry
            elif start > self.now + self.settings.bf_window:
                self.run.seen["beyond the window"] += 1
                return None, True
            elif self.is_promised(found[1], self.rounded(start), self.rounded(start + job.limit)):
                self.run.seen["overlap"] += 1
                time = start if start > time else time + self.settings.bf_resolution
            else:
                return (start, found[1]), True

    def make_pass(self):
        run, settings, counts = self.run, self.settings, Counter()

        def is_at(limit, key):
            return 0 < limit <= counts[key]

        for job in run.in_order():
            if is_at(settings.bf_max_job_test, "tried") or is_at(settings.bf_max_job_start, "run"):
                return
            if run.is_limited(job):
                continue
            if is_at(settings.bf_max_job_part, job.partition):
                continue
            if is_at(settings.bf_max_job_user, job.user):
                continue
            counts.update([job.partition, job.user])
            is_full = is_at(settings.bf_job_part_count_reserve, (job.partition, "promised"))
            found, was_tried = self.earliest(job, run.may_reserve(job) and not is_full)
            counts["tried"] += was_tried
            if found and found[0] == self.now:
                is_started = run.start_on(job, self.candidates(job, self.now)[0])
                counts["run"] += is_started
                run.seen["backfilled"] += is_started
                if is_started:
                    continue
            if found:
                begin, end = self.rounded(found[0]), self.rounded(found[0] + job.limit)
                self.promises.append((begin, max(end, begin + settings.bf_resolution), found[1]))
                counts[job.partition, "promised"] += 1
