"""EASY backfilling. Each tenant has its own head and reservation."""

from typing import NamedTuple

from tests.reference.dispatch import Policy
from tests.reference.resources import Allocation


class Reservation(NamedTuple):
    time: int
    allocation: Allocation


class Easy(Policy):
    plans = True

    def __init__(self, run):
        super().__init__(run)
        self.reservations = {}  # by tenant

    def events(self):
        return [reservation.time for reservation in self.reservations.values()]

    def mend(self, tenant):
        self.run.seen["reservation dropped"] += self.reservations.pop(tenant, None) is not None

    def serve(self, tenant):
        run = self.run
        held = self.reservations.pop(tenant, None)
        while queue := run.queue_of(tenant):
            head = queue[0]
            if held and held.allocation.request is not head:
                held = None
            if isinstance(outcome := run.attempt(head), Allocation):
                run.start(outcome)
            elif held and held.time == run.now:
                run.seen["start on a reservation"] += 1
                run.start(held.allocation, is_reserved=True)
            elif reservation := self.earlier_reservation(tenant, head, held) or held:
                self.reservations[tenant] = reservation
                self.backfill(tenant)
                if tenant in self.reservations:
                    return
                run.seen["walk begun again"] += 1
            else:
                run.reject(head, "unplaceable")
            held = None

    def free_at(self, time):
        free = self.run.free.copy()
        for each in self.run.running:
            if each.planned_end <= time:
                free.release(each.allocation)
        return free

    def earlier_reservation(self, tenant, head, held):
        for time in sorted({each.planned_end for each in self.run.running_of(tenant)}):
            if held and time >= held.time:
                break
            free = self.free_at(time)
            if isinstance(outcome := self.run.attempt(head, free, free), Allocation):
                self.run.seen["earlier reservation"] += held is not None
                self.run.seen["elastic reservation"] += head.is_elastic
                return Reservation(time, outcome)
        return None

    def room_beside(self, reservation):
        spare = self.free_at(reservation.time)
        spare.book(reservation.allocation)
        return self.run.free.least(spare)

    def backfill(self, tenant):
        """Stops if a start moves one of the tenant's pods, which drops the reservation."""
        run, reservation = self.run, self.reservations[tenant]
        beside = self.room_beside(reservation)
        for request in run.queue_of(tenant)[1:]:
            outlasts = run.now + request.walltime > reservation.time
            room = beside if outlasts else run.free
            if isinstance(outcome := run.attempt(request, room=room), Allocation):
                run.seen["long backfill" if outlasts else "short backfill"] += 1
                run.seen["elastic backfill"] += request.is_elastic
                run.start(outcome, room)
                if tenant not in self.reservations:
                    return
                beside = self.room_beside(reservation)
