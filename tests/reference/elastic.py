"""The dispatches that choose an elastic job's bandwidth. Other requests follow greedy's rules."""

import math
from fractions import Fraction
from itertools import pairwise

from tests.reference.dispatch import Greedy
from tests.reference.resources import Allocation
from tests.reference.virtual_clusters import allocation_of, crossed_links


class Oktopus(Greedy):
    def options(self, job):
        """Those that the job may start with, in order of preference."""
        return [job.nominal]

    def option_for(self, job):
        left = job.time_left(self.run.now)
        return next((n for n in self.options(job) if job.options[n].time <= left), None)

    def latest_start(self, request):
        return None if request.is_elastic else request.latest_start

    def time_of(self, request):
        option = self.option_for(request) if request.is_elastic else None
        return request.walltime if option is None else request.options[option].time

    def offer(self, request):
        run = self.run
        if not request.is_elastic:
            super().offer(request)
        elif (option := self.option_for(request)) is None:
            run.reject(request, "deadline")
        elif isinstance(outcome := run.attempt(request, option=option), Allocation):
            run.start(outcome)

    def make_pass(self):
        run = self.run
        super().make_pass()
        for request in list(run.queue):
            if request.is_elastic and not run.running:
                run.reject(request, "unplaceable")


class Jsa(Oktopus):
    def options(self, job):
        return range(len(job.options))

    def make_pass(self):
        before = list(self.run.running)
        super().make_pass()
        fresh = [e for e in self.run.running if e.request.is_elastic and e not in before]
        while fresh and self.speed_up(max(fresh, key=lambda each: each.left)):
            self.run.seen["sped up"] += 1

    def speed_up(self, execution):
        run, job, slower = self.run, execution.request, execution.allocation
        if job.options[slower.option].time == job.options[-1].time:
            return False
        faster, without = (
            allocation_of(run, job, slower.servers, slower.option + 1),
            run.free.copy(),
        )
        without.release(slower)
        if not without.can_hold(faster):
            return False
        run.reallocate(execution, faster)
        execution.left = job.options[faster.option].time
        return True


def time_at(job, bandwidth, rounded=math.ceil):
    if bandwidth >= job.options[-1].bandwidth:
        return job.options[-1].time
    if len(job.options) == 1:
        return rounded(Fraction(job.options[0].bandwidth * job.options[0].time, bandwidth))
    (low, slow), (high, fast) = next(p for p in pairwise(job.options) if bandwidth < p[1].bandwidth)
    extra = rounded(Fraction((slow - fast) * (high - bandwidth), high - low))
    return fast + rounded(extra * Fraction(low, bandwidth))


class Psp(Oktopus):
    reserves = False

    def options(self, job):
        return [len(job.options) - 1]

    def end_instant(self):
        """Share what ordinary requests have left of each link, by the jobs' VMs below it."""
        run = self.run
        jobs = [each for each in run.running if each.request.is_elastic]
        crossed = {each: crossed_links(run.cluster, each.allocation.servers) for each in jobs}
        for each in jobs:
            job, shares = each.request, []
            for link, (below, crossing) in crossed[each].items():
                sharers = sum(own[link].below for own in crossed.values() if link in own)
                free = run.free.bandwidth[link]
                run.seen["share of a booked link"] += free < run.cluster.cables[link]
                shares.append(max(1, free * below // (sharers * crossing)))
            self.set_share(each, min([job.options[-1].bandwidth, *shares]))

    def set_share(self, execution, share):
        job, now = execution.request, self.run.now
        if not execution.shares:
            execution.left = time_at(job, share)
        elif share != (old := execution.shares[-1][1]):
            execution.book_work(now)
            longer = Fraction(time_at(job, share), time_at(job, old))
            execution.left = math.ceil(execution.left * longer)
        execution.shares.append((now, share))
