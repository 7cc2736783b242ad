"""Each request's work and rate during the replay.

Work is microseconds of undisturbed running. It is booked when a rate changes, and rounds down. A
finish rounds up.
"""

from gpuacs.audit.amounts import LATEST
from gpuacs.audit.schedule import StoredSchedule

FULL = 2**20  # the rate of a request that is not slowed


def ceiling(top: int, bottom: int) -> int:
    return -(-top // bottom)


class ProgressReplay:
    """Tracks the work that each request has left, and its rate."""

    def __init__(self, schedule: StoredSchedule) -> None:
        requests = schedule.requests
        self.left = requests.select("runtime", "allowed").min_horizontal().to_list()  # at `since`
        self.since = requests["begins"].to_list()  # later than now while it is paused
        self.rate = [FULL] * requests.height
        self.due = [0] * requests.height  # once it has finished: when its work would be done
        self.stale: set[int] = set()  # running requests whose rates must be worked out again

    def book(self, request: int, now: int) -> None:
        """Subtract the work that a request has done until now."""
        if now > self.since[request]:
            self.left[request] -= (now - self.since[request]) * self.rate[request] // FULL
            self.since[request] = now

    def set_rate(self, request: int, rate: int, now: int) -> None:
        if rate != self.rate[request]:
            self.book(request, now)
            self.rate[request] = rate

    def pause(self, request: int, now: int, until: int) -> None:
        if until > max(now, self.since[request]):
            self.book(request, now)
            self.since[request] = until

    def scale_work(self, request: int, top: int, bottom: int, now: int) -> None:
        """Multiply a request's remaining work by top / bottom."""
        self.book(request, now)
        self.left[request] = ceiling(self.left[request] * top, bottom)

    def finish(self, request: int, now: int) -> None:
        """Record, as a request ends, when its work would be done and how much is left."""
        due = self.since[request] + ceiling(self.left[request] * FULL, self.rate[request])
        self.due[request] = min(max(due, 0), LATEST)
        self.book(request, now)
        self.left[request] = min(max(self.left[request], 0), LATEST)
        self.stale.discard(request)
