"""Slurm's timers and main pass, and the ordinary dispatches under a site's rules."""

from collections import Counter
from math import inf

import networkx as nx

from tests.reference.slurm.backfill import Backfill
from tests.reference.slurm.site import Attempt


class Slurm:
    def __init__(self, run):
        self.run, self.settings = run, run.site.parameters
        self.overtime = self.settings.overtime
        self.asked_at, self.has_changed = inf, False
        self.last_main = self.last_full = self.last_backfill = -inf

    def listen(self):
        """The controller hears of an end only after the poll of that second."""
        for event in self.run.events:
            self.asked_at = min(
                self.asked_at, self.run.now + {"join": 0, "stop": 1}.get(event, inf)
            )
            self.has_changed = True
        self.run.events.clear()

    def waits_for_time(self):
        run = self.run
        is_timed = any(j.exempt or any(each.is_ahead for each in j.limits) for j in run.site.jobs)
        return is_timed and run.queue and run.running

    def poll(self):
        now, settings = self.run.now, self.settings
        self.listen()
        is_full = now % settings.sched_interval == 0 and self.last_full < now
        is_due = max(self.asked_at, self.last_main + max(1, settings.batch_sched_delay)) <= now
        if is_full or is_due:
            self.asked_at, self.last_main = inf, now
            self.last_full = now if is_full else self.last_full
            self.main_pass(inf if is_full else settings.default_queue_depth + 1)
            self.run.release()
            self.listen()
        if (
            self.has_changed or self.waits_for_time()
        ) and 0 < settings.bf_interval <= now - self.last_backfill:
            self.has_changed, self.last_backfill = False, now
            Backfill(self.run).make_pass()
            self.listen()

    def main_pass(self, depth):
        run, settings, closed, tested, starts = self.run, self.settings, set(), Counter(), 0
        for job in run.in_order():
            tested[job.partition] += 1
            if 0 < settings.partition_job_depth < tested[job.partition]:
                continue
            if (depth := depth - 1) < 0 or 0 < settings.sched_max_job_start <= starts:
                return
            if job.partition in closed:
                continue
            nodes = run.open_nodes(job, run.now)
            is_limited = run.is_limited(job)
            if is_limited and not settings.assoc_limit_stop:
                continue
            if not is_limited and run.start_on(job, nodes.difference(*(p.nodes for p in closed))):
                starts += 1
            elif len(nodes) < job.nodes or (job.closure and run.now < job.closure.end):
                run.seen["kept out by a closure"] += 1
            elif run.may_reserve(job):
                closed.add(job.partition)


class Greedy:
    """It makes a pass every second, so an engine that misses a chance to start a job differs."""

    overtime = 0

    def __init__(self, run):
        self.run, self.last_pass, graph = run, -1, nx.Graph()
        for partition in run.site.partitions:
            graph.add_edges_from((partition, node) for node in partition.nodes)
        self.pools = list(nx.connected_components(graph))  # each has a queue of its own

    def poll(self):
        run = self.run
        while run.events or self.last_pass < run.now:
            self.last_pass = run.now
            run.events.clear()
            for number, pool in enumerate(self.pools):
                self.serve(number, [job for job in run.in_order() if job.partition in pool])
            run.release()

    def offer(self, job):
        return self.run.start_on(job, self.run.open_nodes(job, self.run.now))

    def serve(self, _, queue):
        for job in queue:
            if not self.run.is_limited(job):
                self.offer(job)


class Strict(Greedy):
    def serve(self, _, queue):
        for job in queue:
            if not self.run.is_limited(job) and not self.offer(job):
                return


class Easy(Greedy):
    """Only the head preempts. It keeps its reservation until it finds an earlier one."""

    def __init__(self, run):
        super().__init__(run)
        self.reservations = {}  # by pool

    def running_at(self, time):
        return [each for each in self.run.running if each.planned_end > time]

    def reserve(self, head, held):
        run = self.run
        times = {a.planned_end for a in run.running} | {each.end for each in run.site.closures}
        for time in sorted(t for t in times if run.now < t < (held.start if held else inf)):
            if nodes := run.fit(head, run.open_nodes(head, time), self.running_at(time)):
                return Attempt(head, time, nodes, time + head.limit)
        return held

    def serve(self, pool, queue):
        run, held, reserved = self.run, self.reservations.pop(pool, None), None
        for job in queue:
            if run.is_limited(job):
                continue
            if reserved:
                nodes = run.open_nodes(job, run.now)
                if run.now + job.limit > reserved.start:
                    then = [*self.running_at(reserved.start), reserved]
                    nodes = {node for node in nodes if run.has_room(job, node, then)}
                run.seen["backfilled"] += run.start_on(job, nodes, preempts=False)
                continue
            if not self.offer(job):
                reserved = self.reserve(job, held if held and held.job is job else None)
                self.reservations[pool] = reserved
            held = None


DISPATCHES = {"slurm": Slurm, "greedy": Greedy, "strict": Strict, "easy": Easy}
