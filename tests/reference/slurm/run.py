"""The life of jobs, second by second: holds, limits, closures, starts, preemption and ends."""

from collections import Counter

from tests.reference.slurm.nodes import choose
from tests.reference.slurm.priority import Multifactor
from tests.reference.slurm.site import RESOURCES, Attempt


class Run:
    """The clock starts at the first submission, which must be at 0."""

    def __init__(self, site, dispatch):
        self.site, self.now, self.multifactor = site, 0, Multifactor(site)
        self.held = {job: max(job.submit, job.eligible) for job in site.jobs}  # at least until then
        self.eligible = dict(self.held)
        self.queue, self.running, self.attempts = [], [], []
        self.outcomes = {}  # a status, or the reason for a rejection
        self.priorities = {}
        self.seen = Counter()  # lets a test show that its sites reach each rule
        self.events = []  # "join", "start", "stop" and "tick", for the dispatch to take
        self.dispatch = dispatch(self)

    def to_end(self):
        while len(self.outcomes) < len(self.site.jobs):
            if self.now and self.now % self.site.weights.period == 0:
                self.multifactor.tick(self.now, self.running)
                self.priorities.clear()
                self.events += ["tick"] * bool(self.queue)
            for each in [each for each in self.running if each.end == self.now]:
                self.stop(each, "killed" if each.job.runtime > self.longest(each.job) else None)
            self.events += ["stop" for each in self.site.closures if each.end == self.now]
            self.events += ["join" for each in self.site.jobs if each.submit == self.now]
            self.release()
            self.dispatch.poll()
            while self.release():
                self.dispatch.poll()
            self.now += 1
            assert self.now < 100_000, "some job waits for ever"
        return self

    def longest(self, job):
        return job.limit + self.dispatch.overtime

    def has_happened(self, kind, other):
        if kind == "afterok":
            return self.outcomes.get(other) == "completed"
        has_started = any(each.job is other for each in self.attempts)
        return other in self.outcomes or (kind == "after" and has_started)

    def refusal(self, job):
        if not self.fit(job, job.partition.nodes, []):
            return "too_large"
        if any(self.would_pass(job, limit, []) for limit in job.limits):
            return "limit"
        ended = [self.outcomes.get(other) for kind, other in job.after if kind == "afterok"]
        return "dependency" if set(ended) - {None, "completed"} else None

    def release(self):
        """Let the jobs that nothing holds join the queue. Return whether any left the hold."""
        held = len(self.held)
        for job, until in list(self.held.items()):
            if job.submit > self.now:
                continue
            if reason := self.refusal(job):
                self.outcomes[job] = reason
            elif not all(self.has_happened(*each) for each in job.after):
                self.eligible[job] = None
                continue
            else:
                if self.eligible[job] is None:
                    self.eligible[job] = max(self.now, job.eligible)
                if self.now < max(until, job.closure.start if job.closure else 0):
                    continue
                self.queue.append(job)
            self.events.append("join")
            del self.held[job]
        return len(self.held) < held

    def priority(self, job):
        """It is set when the job joins the queue, and then only at ticks."""
        since = job.submit if self.site.weights.accrues_always else self.eligible[job]
        age = max(0, self.multifactor.last_tick - since)
        return self.priorities.setdefault(job, self.multifactor.priority(job, age))

    def in_order(self):
        return sorted(self.queue, key=lambda j: (-j.partition.tier, -self.priority(j), j.number))

    def may_reserve(self, job):
        settings = self.site.parameters
        is_old = self.now - self.eligible[job] >= settings.bf_min_age_reserve
        return is_old and self.priority(job) >= settings.bf_min_prio_reserve

    def would_pass(self, job, limit, running):
        spans = [(a.job, a.planned_end - self.now) for a in running if limit in a.job.limits]
        return limit.most < sum(
            each.amount(limit.resource) * (max(0, seconds) if limit.is_ahead else 1)
            for each, seconds in [*spans, (job, job.limit)]
        )

    def is_limited(self, job):
        is_limited = any(self.would_pass(job, limit, self.running) for limit in job.limits)
        self.seen["limited"] += is_limited
        return is_limited

    def unclosed(self, job, time):
        """The nodes that closures leave to a job that starts at a time."""
        nodes = frozenset(range(len(self.site.nodes)))
        for each in self.site.closures:
            reach = time + job.limit if each.drains else time + 1
            if each.start < reach and time < each.end:
                nodes = nodes & each.nodes if each is job.closure else nodes - each.nodes
        return nodes

    def open_nodes(self, job, time):
        capable = {node for node in job.partition.nodes if self.has_room(job, node, [])}
        return self.unclosed(job, time) & capable

    def reopening(self, time):
        return min((each.end for each in self.site.closures if each.end > time), default=None)

    def has_room(self, job, node, running):
        here = [each.job for each in running if node in each.nodes]
        if here and any(each.is_exclusive for each in (job, *here)):
            return False
        own = self.site.nodes[node]
        return all(sum(getattr(j, r) for j in (job, *here)) <= getattr(own, r) for r in RESOURCES)

    def fit(self, job, nodes, running):
        """Choose nodes. Their room is their free CPUs, but all are alike to a job with GPUs."""

        def room(node):
            used = sum(each.job.cpu for each in running if node in each.nodes)
            return 1 if job.gpu else self.site.nodes[node].cpu - used

        usable = {node: room(node) for node in nodes if self.has_room(job, node, running)}
        return choose(self.site, usable, job.nodes)

    def may_preempt(self, job, attempt):
        other = attempt.job
        is_exposed = other.when_preempted != "none" and attempt.start + other.exempt <= self.now
        return self.site.preempts and is_exposed and other.partition.tier < job.partition.tier

    def fewest_victims(self, job, nodes, candidates):
        for count in range(1, len(candidates) + 1):
            others = [each for each in self.running if each not in candidates[:count]]
            if chosen := self.fit(job, nodes, others):
                return chosen, candidates[:count]
        return None, []

    def preempt_for(self, job, nodes):
        """Make room on some of the nodes, if preemption can, and return those."""

        def order(attempt):
            age = -self.running.index(attempt) if self.site.youngest_first else attempt.job.nodes
            return attempt.job.partition.tier, age, attempt.job.number

        candidates = sorted((a for a in self.running if self.may_preempt(job, a)), key=order)
        chosen, taken = self.fewest_victims(job, nodes, candidates)
        if len(taken) > 1:
            others = sorted(taken[:-1], key=lambda each: -len(each.nodes & chosen))
            chosen, taken = self.fewest_victims(job, nodes, [taken[-1], *others])
        for each in taken:
            if each.nodes & chosen:
                self.stop(each, "preempted")
        return chosen

    def start_on(self, job, nodes, preempts=True):
        """Start a job on some of the nodes if it can, and return whether it did."""
        chosen = self.fit(job, nodes, self.running) or (preempts and self.preempt_for(job, nodes))
        if chosen:
            attempt = Attempt(job, self.now, chosen, self.now + min(job.runtime, self.longest(job)))
            self.queue.remove(job)
            self.running.append(attempt)
            self.attempts.append(attempt)
            self.events.append("start")
        return bool(chosen)

    def stop(self, attempt, cause):
        job, attempt.end, attempt.cause = attempt.job, self.now, cause or "completed"
        self.running.remove(attempt)
        self.multifactor.charge(attempt, self.now)
        self.events.append("stop")
        if cause == "preempted":
            self.seen[job.when_preempted] += 1
        if cause == "preempted" and job.when_preempted == "requeue":
            self.held[job] = self.eligible[job] = self.now + self.site.requeue_delay
            self.priorities.pop(job, None)
        else:
            self.outcomes[job] = "killed" if cause else "completed"
