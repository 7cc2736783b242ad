"""The elastic dispatches, as docs/elastic.md words them. Times are microseconds."""

import math
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

from tests.reference.clusters import below, crossing, place


@dataclass(eq=False)
class Job:
    name: str
    submit: int
    deadline: int | None
    vms: int
    reward: float
    options: list  # of (bandwidth, time), by rising bandwidth
    nominal: int

    def time_left(self, now):
        return (2**63 - 1 if self.deadline is None else self.deadline) - now


@dataclass(eq=False)
class Started:
    job: Job
    cluster: dict
    option: int
    start: int
    finish: int
    reserves: bool
    share: int | None = None
    work: Fraction = Fraction(0)  # the part of the job that is done, with no rounding

    @property
    def bandwidth(self):
        return self.job.options[self.option][0] if self.reserves else 0


def held(running):
    return [(each.cluster, each.bandwidth) for each in running]


def option_for(job, now, dispatch):
    every = range(len(job.options))
    allowed = {"jsa": every, "psp": every[-1:]}.get(dispatch, [job.nominal])
    return next((n for n in allowed if job.options[n][1] <= job.time_left(now)), None)


def urgency(job, option, now, rule):
    return {
        "reward_per_time_left": job.reward / float(job.time_left(now)),
        "reward_per_work": job.reward / (job.vms * float(job.options[option][1])),
        "reward": job.reward,
        "deadline": -job.time_left(now),
        "arrival": 0,
    }[rule]


def speed_up(tree, running, fresh):
    while fresh:
        longest = max(fresh, key=lambda each: each.finish)
        options = longest.job.options
        if options[longest.option][1] == options[-1][1]:
            return
        longest.option += 1
        if tree.overloaded(held(running)):
            longest.option -= 1
            return
        longest.finish = longest.start + options[longest.option][1]


def time_at(job, bandwidth, rounded=math.ceil):
    if bandwidth >= job.options[-1][0]:
        return job.options[-1][1]
    if len(job.options) == 1:
        return rounded(Fraction(job.options[0][0] * job.options[0][1], bandwidth))
    (low, slow), (high, fast) = next(p for p in pairwise(job.options) if bandwidth < p[1][0])
    extra = rounded(Fraction((slow - fast) * (high - bandwidth), high - low))
    return fast + rounded(extra * Fraction(low, bandwidth))


def share_links(tree, running, now):
    for each in running:
        shares = [each.job.options[-1][0]]
        for link in tree.links:
            if crossing(link, each.cluster):
                all_vms = sum(below(link, r.cluster) for r in running if crossing(link, r.cluster))
                of_link = Fraction(link.capacity * below(link, each.cluster), all_vms)
                shares.append(math.floor(of_link / crossing(link, each.cluster)))
        to_do = 1
        if each.share is not None:
            to_do = Fraction(each.finish - now, time_at(each.job, each.share))
        each.share = min(shares)
        each.finish = now + math.ceil(to_do * time_at(each.job, each.share))


def simulate(tree, jobs, dispatch, priority=None):
    """The started jobs in order, and each rejected job's reason and time."""
    rule = priority or {"oktopus_edf": "deadline"}.get(dispatch, "arrival")
    coming, waiting, running = sorted(jobs, key=lambda job: job.submit), [], []
    started, rejected, now = [], {}, 0
    while coming or running:
        before, now = now, min([r.finish for r in running] + [job.submit for job in coming])
        for each in running if dispatch == "psp" else ():
            each.work += Fraction(now - before) / time_at(each.job, each.share, Fraction)
        running = [each for each in running if each.finish > now]
        while coming and coming[0].submit == now:
            waiting.append(coming.pop(0))
        chosen, fresh = {}, []
        for job in waiting:
            if job.vms > sum(server.slots for server in tree.servers):
                rejected[job.name] = "too_large", now
            elif (option := option_for(job, now, dispatch)) is None:
                rejected[job.name] = "deadline", now
            else:
                chosen[job] = option
        for job in sorted(chosen, key=lambda job: -urgency(job, chosen[job], now, rule)):
            each = Started(job, {}, chosen[job], now, 0, dispatch != "psp")
            if cluster := place(tree, held(running), job.vms, each.bandwidth):
                each.cluster, each.finish = cluster, now + job.options[chosen.pop(job)][1]
                running.append(each)
                fresh.append(each)
        if dispatch == "jsa":
            speed_up(tree, running, fresh)
        if dispatch == "psp":
            share_links(tree, running, now)
        started, waiting = started + fresh, list(chosen)
        while waiting and not running:
            rejected[waiting.pop().name] = "unplaceable", now
    return started, rejected
