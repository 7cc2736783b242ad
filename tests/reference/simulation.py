"""The event loop."""

from collections import Counter
from typing import NamedTuple

from tests.reference.dispatch import Greedy, Immediate, Strict
from tests.reference.easy import Easy
from tests.reference.ledger import Embedding, Ledger
from tests.reference.placement import Stuck, grow, outcomes
from tests.reference.problem import RESOURCES, total
from tests.reference.queue_order import ranks
from tests.reference.reserve import Reserve
from tests.reference.retry import retries

DISPATCHES = {
    "immediate": Immediate,
    "greedy": Greedy,
    "strict": Strict,
    "easy": Easy,
    "reserve": Reserve,
}


class Started(NamedTuple):
    start: int
    finish: int
    order: int
    killed: bool
    embedding: Embedding

    @property
    def planned_end(self):
        return self.start + self.embedding.request.walltime


class Rejected(NamedTuple):
    time: int
    reason: str


class Snapshot(NamedTuple):
    """The state that holds from one instant to the next."""

    time: int
    queued: int
    running: int
    ledger: Ledger


class Run:
    """The `referee` picks among near ties, and hears of each decision as it is made."""

    def __init__(self, problem, referee):
        self.problem, self.referee = problem, referee
        self.ledger = Ledger.empty(problem.datacenter)
        self.now = None
        self.future, self.queue, self.running = problem.arrivals, [], []
        self.ranks = ranks(problem)
        self.policy = DISPATCHES[problem.scheduler.dispatch](self)
        self.started, self.rejected, self.history = {}, {}, []
        self.seen = Counter()  # lets a test show that its scenarios reach each rule

    def attempt(self, request, scored=None, room=None, booking=False):
        ledgers = scored or self.ledger, room or self.ledger
        outcome = self.one_of(request, outcomes(self.problem, request, *ledgers), booking)
        stuck = outcome.pod if isinstance(outcome, Stuck) else 0
        is_mixed = len({server[:3] for server in self.problem.datacenter.servers}) > 1
        is_displaced = stuck and (is_mixed or not any(ledgers[0].pods))
        if self.problem.scheduler.on_no_route == "retry" and (
            is_displaced or outcome == "no_bandwidth"
        ):
            possible = retries(self.problem, request, stuck, *ledgers, self.seen)
            return self.one_of(request, possible, booking)
        return "no_server" if isinstance(outcome, Stuck) else outcome

    def one_of(self, request, possible, booking):
        self.seen["near tie"] += len(possible) > 1
        return possible[0] if len(possible) == 1 else self.referee.pick(request, possible, booking)

    def start(self, minimal, room=None):
        request, embedding = minimal.request, grow(minimal, room or self.ledger)
        finish = self.now + min(request.runtime, request.walltime)
        killed = request.runtime > request.walltime
        started = Started(self.now, finish, len(self.started), killed, embedding)
        self.ledger.book(embedding)
        self.queue.remove(request)
        self.running.append(started)
        self.started[request] = started
        self.referee.decided(request, started)

    def reject(self, request, reason):
        self.queue.remove(request)
        self.rejected[request] = Rejected(self.now, reason)
        self.referee.decided(request, self.rejected[request])

    def too_large(self, request):
        datacenter = self.problem.datacenter
        empty = Ledger.empty(datacenter)
        return any(not empty.with_room(need) for need in request.needs.values()) or any(
            total(request.containers, r).low > datacenter.total(r) for r in RESOURCES
        )

    def finish_due(self):
        for started in self.running:
            if started.finish == self.now:
                self.ledger.release(started.embedding)
        self.running = [started for started in self.running if started.finish > self.now]

    def admit_due(self):
        while self.future and self.future[0].submit == self.now:
            self.queue.append(request := self.future.pop(0))
            if self.too_large(request):
                self.reject(request, "too_large")
            elif request.deadline is not None and request.latest_start < self.now:
                self.reject(request, "deadline")
        self.queue.sort(key=self.ranks.get)

    def events(self):
        return [
            *(request.submit for request in self.future[:1]),
            *(started.finish for started in self.running),
            *(request.latest_start for request in self.queue if request.deadline is not None),
            *self.policy.events(),
        ]

    def settle_instant(self):
        while True:
            self.finish_due()
            self.admit_due()
            self.policy.make_pass()
            late = [request for request in self.queue if request.latest_start == self.now]
            for request in late:
                self.reject(request, "deadline")
            if not late and self.now not in self.events():
                return

    def to_end(self):
        while events := self.events():
            self.now = min(events)
            self.settle_instant()
            counts = len(self.queue), len(self.running)
            self.history.append(Snapshot(self.now, *counts, self.ledger.copy()))
        assert not self.queue
        return self
