"""Following each request's work, to see that it ends exactly when that is done."""

from dataclasses import dataclass, field

from gpuacs.audit.amounts import EXACT_BITS, SECONDS
from gpuacs.audit.figure import Figure, deadline_misses, ratio
from gpuacs.audit.findings import EXAMPLES, Violations
from gpuacs.audit.schedule import Schedule
from gpuacs.errors import quoted

FULL = 2**20  # the speed of a request that is not slowed
HOUR = 3600 * SECONDS.steps


@dataclass
class Breaches:
    count: int = 0
    examples: list[str] = field(default_factory=list)

    def add(self, subject: str, time: int, words: str) -> None:
        self.count += 1
        if len(self.examples) < EXAMPLES:
            self.examples.append(f"{subject}, at {SECONDS.show(time)}: {words}")

    def found(self) -> list[Violations]:
        return [Violations(self.count, self.examples)]


class Work:
    """Work is booked when a speed changes, and rounds down. A finish rounds up."""

    def __init__(self, schedule: Schedule) -> None:
        requests = schedule.requests
        self.names = requests["request"]
        self.left = requests.select("runtime", "walltime").min_horizontal().to_list()
        self.since = requests["start"].to_list()
        self.speed = [FULL] * requests.height
        self.faults = Breaches()

    def subject(self, request: int) -> str:
        return f"request {quoted(self.names[request])}"

    def book(self, request: int, now: int) -> None:
        if now > self.since[request]:
            self.left[request] -= (now - self.since[request]) * self.speed[request] // FULL
            self.since[request] = now

    def set_speed(self, request: int, speed: int, now: int) -> None:
        if speed != self.speed[request]:
            self.book(request, now)
            self.speed[request] = speed

    def pause(self, request: int, now: int, until: int) -> None:
        if until > max(now, self.since[request]):
            self.book(request, now)
            self.since[request] = until

    def finish(self, request: int, now: int) -> None:
        speed = self.speed[request]
        due = self.since[request] - self.left[request] * -FULL // speed
        if abs(due - now) > (now >> EXACT_BITS) * FULL:  # past 71 years, tables round times
            words = f"finishes, but its work is done at {SECONDS.show(due)}"
            self.faults.add(self.subject(request), now, words)


def totals(schedule: Schedule) -> dict[str, Figure]:
    requests = schedule.requests
    completed, makespan = int((requests["status"] == "completed").sum()), makespan_of(schedule)
    return {
        "deadline_misses": deadline_misses(requests),
        "throughput": ratio(completed * HOUR, makespan, 0, 2 * schedule.time_doubt),
    }


def makespan_of(schedule: Schedule) -> int:
    finishes, submits = (schedule.requests[name].drop_nulls() for name in ("finish", "submit"))
    return int(finishes.to_numpy().max() - submits.to_numpy().min()) if len(finishes) else 0
