"""Conservative backfilling, on a plain list of bookings."""

from typing import NamedTuple

from tests.reference.dispatch import Policy
from tests.reference.ledger import Embedding, Ledger


class Booking(NamedTuple):
    start: int
    embedding: Embedding

    @property
    def end(self):
        return self.start + length(self.embedding.request)


def length(request):
    return max(1, request.walltime)


def least_free(datacenter, bookings, start, end):
    """The least of each amount that is free at any time in [start, end), and the most pods."""
    least = None
    for time in {start} | {b.start for b in bookings if start < b.start < end}:
        ledger = Ledger.empty(datacenter)
        for booking in bookings:
            if booking.start <= time < booking.end:
                ledger.book(booking.embedding)
        least = least.least(ledger) if least else ledger
    return least


class Reserve(Policy):
    def __init__(self, run):
        super().__init__(run)
        self.waiting, self.running = {}, {}  # bookings, by request

    def events(self):
        return [booking.start for booking in self.waiting.values()]

    def others(self, request):
        return [b for owner, b in (self.waiting | self.running).items() if owner is not request]

    def candidates(self, request):
        return sorted({self.run.now} | {booking.end for booking in self.others(request)})

    def room(self, request, start):
        datacenter = self.run.problem.datacenter
        return least_free(datacenter, self.others(request), start, start + length(request))

    def release_finished(self):
        """Returns whether any finished before its booking ended."""
        live = {started.embedding.request for started in self.run.running}
        finished = [self.running.pop(r) for r in list(self.running) if r not in live]
        return any(booking.end > self.run.now for booking in finished)

    def book(self, request):
        run = self.run
        for start in self.candidates(request):
            if request.deadline is not None and start > request.latest_start:
                run.seen["booking too late"] += 1
                return run.reject(request, "deadline")
            room = self.room(request, start)
            if isinstance(outcome := run.attempt(request, room, room, booking=True), Embedding):
                run.seen["booking in a gap"] += any(b.start > start for b in self.others(request))
                self.waiting[request] = Booking(start, outcome)
                run.referee.booked(request, start, outcome)
                return None
        return run.reject(request, "unplaceable")

    def move_earlier(self, request):
        booked, embedding = self.waiting[request]
        for start in self.candidates(request):
            if start < booked and self.room(request, start).can_hold(embedding):
                self.run.seen["move to now" if start == self.run.now else "move to later"] += 1
                self.waiting[request] = Booking(start, embedding)
                return

    def make_pass(self):
        run, ended_early = self.run, self.release_finished()
        for request in list(run.queue):
            if request not in self.waiting:
                self.book(request)
            elif ended_early:
                self.move_earlier(request)
            if request in self.waiting and self.waiting[request].start == run.now:
                run.start(self.waiting.pop(request).embedding, self.room(request, run.now))
                self.running[request] = Booking(run.now, run.started[request].embedding)
