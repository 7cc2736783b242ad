"""A running request: the work that it has left, and its rate."""

from dataclasses import dataclass, field
from fractions import Fraction
from math import ceil

from tests.reference.problem import FULL_SPEED
from tests.reference.resources import Allocation


@dataclass(eq=False)
class Execution:
    allocation: Allocation
    start: int
    order: int
    planned_end: int
    left: int  # microseconds of work at full speed, as of `since`
    since: int  # in the future while the request is paused
    rate: int = FULL_SPEED
    first_servers: dict = field(default_factory=dict)  # of the pods that have migrated
    resumes: dict = field(default_factory=dict)  # when each pod's pause ends
    shares: list = field(default_factory=list)  # (time, bandwidth) under psp

    @property
    def request(self):
        return self.allocation.request

    def end_of(self, work):
        return self.since + ceil(Fraction(work * FULL_SPEED, self.rate))

    @property
    def finish(self):
        return self.end_of(self.left)

    def book_work(self, now):
        if now > self.since:
            self.left -= (now - self.since) * self.rate // FULL_SPEED
            self.since = now

    def set_rate(self, now, rate):
        if rate != self.rate:
            self.book_work(now)
            self.rate = rate

    def pause(self, now, pod, until):
        self.resumes[pod] = until
        if until > max(now, self.since):
            self.book_work(now)
            self.since = until

    def is_paused(self, now, pod):
        return self.resumes.get(pod, 0) > now

    def extend_plan(self):
        """The scheduler sees no runtime, so it expects the rest of the walltime's work."""
        unused = max(0, self.request.walltime - self.request.runtime)
        self.planned_end = self.end_of(self.left + unused)
