"""EASY backfilling."""

from typing import NamedTuple

from tests.reference.dispatch import Policy
from tests.reference.ledger import Embedding


class Reservation(NamedTuple):
    time: int
    embedding: Embedding


class Easy(Policy):
    reservation = None

    def events(self):
        return [self.reservation.time] if self.reservation else []

    def make_pass(self):
        run = self.run
        while run.queue:
            head = run.queue[0]
            if self.reservation and self.reservation.embedding.request is not head:
                self.reservation = None
            if isinstance(outcome := run.attempt(head), Embedding):
                run.start(outcome)
            elif self.reservation and self.reservation.time == run.now:
                run.seen["start on a reservation"] += 1
                run.start(self.reservation.embedding)
            elif reservation := self.earlier_reservation(head) or self.reservation:
                self.reservation = reservation
                self.backfill()
                return
            else:
                run.reject(head, "unplaceable")
        self.reservation = None

    def free_at(self, time):
        ledger = self.run.ledger.copy()
        for started in self.run.running:
            if started.planned_end <= time:
                ledger.release(started.embedding)
        return ledger

    def earlier_reservation(self, head):
        for time in sorted({started.planned_end for started in self.run.running}):
            if self.reservation and time >= self.reservation.time:
                break
            ledger = self.free_at(time)
            if isinstance(outcome := self.run.attempt(head, ledger, ledger), Embedding):
                self.run.seen["earlier reservation"] += self.reservation is not None
                return Reservation(time, outcome)
        return None

    def room_beside_reservation(self):
        spare = self.free_at(self.reservation.time)
        spare.book(self.reservation.embedding)
        return self.run.ledger.least(spare)

    def backfill(self):
        run, beside = self.run, self.room_beside_reservation()
        for request in run.queue[1:]:
            outlasts = run.now + request.walltime > self.reservation.time
            room = beside if outlasts else run.ledger
            if isinstance(outcome := run.attempt(request, room=room), Embedding):
                run.seen["long backfill" if outlasts else "short backfill"] += 1
                run.start(outcome, room)
                beside = self.room_beside_reservation()
