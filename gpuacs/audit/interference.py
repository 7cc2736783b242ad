"""Replaying interference between the containers on one server, or under virtualization one node."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product

import polars as pl
from polars import col

from gpuacs.audit.findings import CONTAINER, Violations, check_rules
from gpuacs.audit.progress import FULL, ProgressReplay
from gpuacs.audit.schedule import StoredSchedule
from gpuacs.errors import quoted

ONE = 2**24  # the fixed-point unit of a cost, which is 1/speed − 1


def classes(schedule: StoredSchedule) -> Iterator[Violations]:
    """Check that the matrix has one valid speed for each pair of the classes in use."""
    matrix = schedule.table("interference")
    names = pl.concat([matrix["class"], matrix["beside"]]).unique(maintain_order=True)
    unknown = {"has the class {class}, which has no speeds": ~col("class").is_in(names.implode())}
    yield from check_rules(schedule.containers, CONTAINER, unknown)
    again = ~pl.struct("class", "beside").is_first_distinct()
    rules = {"is listed twice": again, "is {speed}, not a speed": ~col("speed").is_between(0, 1)}
    rules["is {speed}, too near 0"] = col("speed").is_between(0, 0.001, closed="none")
    yield from check_rules(matrix, "the speed of {class} beside {beside}", rules)
    if matrix.height < len(names) ** 2:
        yield Violations(1, [f"interference.parquet lacks some pairs of its {len(names)} classes"])


class InterferenceReplay:
    """Tracks the classes at each place (a server or a node), and the speeds that they cause."""

    def __init__(self, schedule: StoredSchedule, progress: ProgressReplay) -> None:
        self.schedule, self.progress, self.clashes = schedule, progress, Violations()
        self.place = "node" if "virtualization" in schedule.features else "server"
        speeds = {(a, b): speed for a, b, speed in schedule.table("interference").iter_rows()}
        self.clashing = {(a, b) for a, b in speeds if not speeds[a, b] * speeds[b, a]}
        self.cost = {pair: round((1 / r - 1) * ONE) if r else 0 for pair, r in speeds.items()}
        # By request and place:
        self.own: dict[int, dict[int, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        placed = schedule.containers.select("row", self.place, "class").drop_nulls()
        for request, place, kind in placed.iter_rows():
            self.own[request][place][kind] += 1
        # By place:
        self.present: dict[int, Counter[str]] = defaultdict(Counter)
        self.residents: dict[int, dict[int, int]] = defaultdict(dict)  # and their speeds there
        self.affinity: dict[int, int] = {}  # of those that have residents
        self.touched: set[int] = set()
        self.affinities = self.since = self.changes = 0
        self.affinity_time = self.busy_time = 0  # summed over places

    def add(self, request: int, place: int, kinds: Counter[str], now: int) -> None:
        """Put some of a request's containers at a place, and record any clash."""
        present = self.present[place] = self.present[place] + kinds
        self.residents[place][request] = FULL
        self.progress.stale.add(request)
        self.touched.add(place)
        self.changes += 2  # now, and when they leave
        for a, b in product(kinds, present):
            if (a, b) in self.clashing and present[b] > (a == b):
                words = f"puts {quoted(a)} beside {quoted(b)} on {self.place} {place}"
                self.clashes.add(self.schedule.subject(request), now, words)

    def start(self, request: int, now: int) -> None:
        for place, kinds in self.own[request].items():
            self.add(request, place, kinds, now)

    def finish(self, request: int, now: int) -> None:
        for place, kinds in self.own.pop(request).items():
            self.present[place] -= kinds
            del self.residents[place][request]
            self.touched.add(place)

    def move(self, request: int, kinds: Counter[str], source: int, target: int, now: int) -> None:
        own = self.own[request]
        own[source] -= kinds
        self.present[source] -= kinds
        if not own[source]:
            del own[source], self.residents[source][request]
        self.touched.add(source)
        own[target] += kinds
        self.add(request, target, kinds, now)

    def settle_place(self, place: int) -> None:
        """Recompute the speed of each request at a place, and the place's affinity."""
        present, residents, speeds = self.present[place], self.residents[place], 0
        costs = {a: sum(self.cost[a, b] * count for b, count in present.items()) for a in present}
        for request in residents:
            own, slowest = self.own[request][place], FULL
            for a, count in own.items():
                slowdown = costs[a] - sum([self.cost[a, b] * each for b, each in own.items()])
                speed = max(1, FULL * ONE // (ONE + slowdown))
                speeds, slowest = speeds + count * speed, min(slowest, speed)
            if slowest != residents[request]:
                residents[request] = slowest
                self.progress.stale.add(request)
        self.affinities -= self.affinity.pop(place, 0)
        if residents:
            self.affinity[place] = speeds // present.total()
            self.affinities += self.affinity[place]

    def settle(self, now: int) -> None:
        """End an instant, by recomputing every place that has changed."""
        self.affinity_time += self.affinities * (now - self.since)
        self.busy_time += len(self.affinity) * (now - self.since)
        self.since = now
        while self.touched:
            self.settle_place(self.touched.pop())

    def speed(self, request: int) -> int:
        return min([self.residents[place][request] for place in self.own[request]], default=FULL)
