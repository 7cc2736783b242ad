"""The event loop."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from tests.reference import interference, queue_order, topologies
from tests.reference.decisions import Rejected, Started
from tests.reference.dispatch import Greedy, Immediate, Strict
from tests.reference.easy import Easy
from tests.reference.elastic import Jsa, Oktopus, Psp
from tests.reference.grants import grow
from tests.reference.migration import Provider
from tests.reference.placement import attempt
from tests.reference.problem import CORE, FULL_SPEED, RESOURCES, total
from tests.reference.progress import Execution
from tests.reference.reserve import Reserve
from tests.reference.resources import FreeResources
from tests.reference.subtrees import Hierarchy

DISPATCHES = {
    "immediate": Immediate,
    "greedy": Greedy,
    "strict": Strict,
    "easy": Easy,
    "reserve": Reserve,
}
ELASTIC_DISPATCHES = {"jsa": Jsa, "oktopus_edf": Oktopus, "oktopus": Oktopus, "psp": Psp}


class Snapshot(NamedTuple):
    """The state that holds from one instant to the next."""

    time: int
    queued: int
    running: int
    free: FreeResources
    affinities: list  # of the servers that hold a classed container
    hosts: list | None  # the CPU used on each host, or None for one that has no pod


class Run:
    """The `referee` picks among near ties, and hears of each decision as it is made.

    Pods are placed on the servers of `cluster`, which under virtualization are the tenants' nodes.
    """

    def __init__(self, problem, referee):
        self.problem, self.scheduler, self.referee = problem, problem.scheduler, referee
        self.cluster, self.tenants, self.provider = problem.datacenter, 1, None
        if terms := problem.virtualization:
            self.cluster = topologies.unwired([terms.node] * (terms.tenants * terms.nodes))
            self.tenants, self.provider = terms.tenants, Provider(self)
        self.hierarchy = Hierarchy(self.cluster)
        self.numbers = {request: number for number, request in enumerate(problem.arrivals)}
        self.free, self.turns = FreeResources.empty(self.cluster), {}
        self.now, self.future, self.queue, self.running = None, problem.arrivals, [], []
        self.policy = (DISPATCHES | ELASTIC_DISPATCHES)[self.scheduler.dispatch](self)
        self.executions, self.started, self.rejected, self.history = {}, {}, {}, []
        self.finish_orders = {}  # how many requests had started when each finished
        self.seen = Counter()  # lets a test show that its scenarios reach each rule

    def to_end(self):
        while events := self.events():
            self.now = min(events)
            self.settle_instant()
            self.policy.end_instant()
            self.update_rates()
            self.record_state()
        assert not self.queue
        return self

    def settle_instant(self):
        while True:
            self.finish_due()
            self.admit_due()
            self.queue = queue_order.in_order(self)
            self.policy.make_pass()
            if not self.expire_deadlines() and self.now not in self.events():
                return

    def events(self):
        return [
            *(request.submit for request in self.future[:1]),
            *(each.finish for each in self.running),
            *(time for each in self.running if (time := self.overrun_time(each)) is not None),
            *(time for each in self.queue if (time := self.policy.latest_start(each)) is not None),
            *self.policy.events(),
        ]

    def is_killable(self, execution):
        return self.scheduler.overrun == "kill" and not execution.request.is_elastic

    def overrun_time(self, execution):
        if self.is_killable(execution):
            return execution.start + execution.request.walltime
        return execution.planned_end if self.policy.plans else None

    def finish_due(self):
        for each in list(self.running):
            if each.finish == self.now:
                each.left = 0
                self.stop(each, killed=each.request.runtime > each.request.walltime)
            elif self.overrun_time(each) == self.now and self.is_killable(each):
                self.seen["overrun kill"] += 1
                each.book_work(self.now)
                self.stop(each, killed=True)
            elif self.overrun_time(each) == self.now:
                self.seen["plan extended"] += 1
                each.extend_plan()
                self.policy.mend(self.tenant_of(each.request))

    def admit_due(self):
        while self.future and self.future[0].submit == self.now:
            self.queue.append(request := self.future.pop(0))
            if self.is_too_large(request):
                self.reject(request, "too_large")
            elif (latest := self.policy.latest_start(request)) is not None and latest < self.now:
                self.reject(request, "deadline")
            elif interference.has_clash_in_a_pod(self.problem.matrix, request):
                self.reject(request, "unplaceable")

    def expire_deadlines(self):
        late = [request for request in self.queue if self.policy.latest_start(request) == self.now]
        for request in late:
            self.policy.cancel(request)
            self.reject(request, "deadline")
        return late

    def update_rates(self):
        for each in self.running:
            beside = interference.speed(self.problem.matrix, each, self.running)
            on_hosts = self.provider.speed(each) if self.provider else FULL_SPEED
            self.seen["slowed in both ways"] += max(beside, on_hosts) < FULL_SPEED
            each.set_rate(self.now, max(1, beside * on_hosts // FULL_SPEED))

    def record_state(self):
        affinities = interference.affinities(self.problem.matrix, self.running)
        hosts = self.provider and self.provider.used()
        counts = len(self.queue), len(self.running)
        self.history.append(Snapshot(self.now, *counts, self.free.copy(), affinities, hosts))

    def tenant_of(self, request):
        return self.numbers[request] % self.tenants

    def servers_of(self, tenant):
        count = len(self.cluster.servers) // self.tenants
        return range(tenant * count, (tenant + 1) * count)

    def queue_of(self, tenant):
        return [request for request in self.queue if self.tenant_of(request) == tenant]

    def running_of(self, tenant):
        return [each for each in self.running if self.tenant_of(each.request) == tenant]

    def capacity(self, resource):
        """What one tenant has in all."""
        return self.cluster.total(resource) // self.tenants

    def is_too_large(self, request):
        if request.is_elastic:
            return request.vms > sum(server.cpu // CORE for server in self.cluster.servers)
        empty = FreeResources.empty(self.cluster)
        return any(not empty.with_room(need) for need in request.needs.values()) or any(
            total(request.containers, r).low > self.capacity(r) for r in RESOURCES
        )

    def attempt(self, request, scored=None, room=None, **how):
        """An Allocation at the minimums, or the reason why there is none. Nothing is booked."""
        return attempt(self, request, scored or self.free, room or self.free, **how)

    def take_turn(self, allocation):
        self.turns[self.tenant_of(allocation.request)] = allocation.turn

    def start(self, minimal, room=None, is_reserved=False):
        request, allocation = minimal.request, grow(minimal, room or self.free)
        if not is_reserved:
            self.take_turn(minimal)
        work = min(request.runtime, request.walltime)
        if request.is_elastic:
            work = request.options[allocation.option].time
        planned_end = self.now + self.policy.window(request)
        execution = Execution(
            allocation, self.now, len(self.executions), planned_end, work, self.now
        )
        assert not interference.clashes_in(self.problem.matrix, self.free, allocation)
        self.free.book(allocation)
        self.queue.remove(request)
        self.running.append(execution)
        self.executions[request] = execution
        self.referee.started(execution)
        if self.provider:
            self.provider.take_in(execution)
        return execution

    def reallocate(self, execution, allocation):
        self.free.release(execution.allocation)
        self.free.book(allocation)
        execution.allocation = allocation

    def stop(self, execution, killed):
        request, last = execution.request, execution.allocation
        self.free.release(last)
        self.running.remove(execution)
        self.policy.stopped(execution)
        first = replace(last, servers=last.servers | execution.first_servers)
        self.started[request] = Started(execution.start, self.now, execution.order, killed, first)
        self.finish_orders[request] = len(self.executions)
        self.referee.decided(request, self.started[request])

    def reject(self, request, reason):
        self.queue.remove(request)
        self.rejected[request] = Rejected(self.now, reason)
        self.referee.decided(request, self.rejected[request])
