"""Conservative backfilling, on a plain list of bookings."""

from typing import NamedTuple

from tests.reference.dispatch import Policy
from tests.reference.interference import clashes_in
from tests.reference.resources import Allocation, FreeResources


class Booking(NamedTuple):
    start: int
    end: int
    allocation: Allocation


def least_free(cluster, bookings, start, end):
    """The least of each amount that is free at any time in [start, end), and the most pods."""
    least = None
    for time in {start} | {b.start for b in bookings if start < b.start < end}:
        free = FreeResources.empty(cluster)
        for booking in bookings:
            if booking.start <= time < booking.end:
                free.book(booking.allocation)
        least = least.least(free) if least else free
    return least


class Reserve(Policy):
    plans = True

    def __init__(self, run):
        super().__init__(run)
        self.waiting = {}  # bookings, by request
        self.ended_early = self.needs_mending = False

    def events(self):
        return [booking.start for booking in self.waiting.values()]

    def window(self, request):
        return max(1, request.walltime)

    def stopped(self, execution):
        self.ended_early |= execution.planned_end > self.run.now

    def cancel(self, request):
        self.run.seen["booking cancelled"] += 1
        del self.waiting[request]
        self.ended_early = True

    def mend(self, tenant):
        self.needs_mending = True

    def others(self, request):
        running = [Booking(e.start, e.planned_end, e.allocation) for e in self.run.running]
        return running + [b for owner, b in self.waiting.items() if owner is not request]

    def candidates(self, request):
        return sorted({self.run.now} | {booking.end for booking in self.others(request)})

    def room(self, request, start):
        end = start + self.window(request)
        return least_free(self.run.cluster, self.others(request), start, end)

    def hold(self, start, allocation):
        request = allocation.request
        self.waiting[request] = Booking(start, start + self.window(request), allocation)

    def has_room(self, allocation, start):
        room = self.room(allocation.request, start)
        if not room.can_hold(allocation):
            return False
        clashes = clashes_in(self.run.problem.matrix, room, allocation)
        self.run.seen["move barred by a clash"] += clashes
        return not clashes

    def book(self, request):
        run = self.run
        for start in self.candidates(request):
            if request.deadline is not None and start > request.latest_start:
                run.seen["booking too late"] += 1
                return run.reject(request, "deadline")
            room = self.room(request, start)
            if isinstance(outcome := run.attempt(request, room, room, booking=True), Allocation):
                run.seen["booking in a gap"] += any(b.start > start for b in self.others(request))
                run.seen["elastic booking"] += request.is_elastic and start > run.now
                self.hold(start, outcome)
                run.take_turn(outcome)
                run.referee.booked(request, start, outcome)
                return None
        return run.reject(request, "unplaceable")

    def move_earlier(self, request):
        booked, _, allocation = self.waiting[request]
        for start in self.candidates(request):
            if start < booked and self.has_room(allocation, start):
                self.run.seen["move to now" if start == self.run.now else "move to later"] += 1
                self.hold(start, allocation)
                return

    def rebook_if_needed(self):
        """Take out all waiting bookings, and put each back as early as its own servers allow."""
        if not self.needs_mending:
            return
        bookings, self.waiting, self.needs_mending = self.waiting, {}, False
        for request in sorted(bookings, key=lambda r: (bookings[r].start, self.run.numbers[r])):
            booked, _, allocation = bookings[request]
            start = next(t for t in self.candidates(request) if self.has_room(allocation, t))
            self.run.seen["booking put off"] += start > booked
            self.run.seen["booking brought forward"] += start < booked
            self.hold(start, allocation)

    def make_pass(self):
        self.rebook_if_needed()
        super().make_pass()
        self.ended_early = False

    def serve(self, tenant):
        run = self.run
        for request in run.queue_of(tenant):
            if request not in self.waiting:
                self.book(request)
            elif self.ended_early:
                self.move_earlier(request)
            if request in self.waiting and self.waiting[request].start == run.now:
                allocation = self.waiting.pop(request).allocation
                run.start(allocation, self.room(request, run.now), is_reserved=True)
                self.rebook_if_needed()
