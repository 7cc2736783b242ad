"""Replaying who was beside whom."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby, product
from operator import itemgetter

import polars as pl
from polars import col

from gpuacs.audit.figure import Figure, ratio
from gpuacs.audit.findings import CONTAINER, Violations, breaches
from gpuacs.audit.holdings import Events
from gpuacs.audit.neighbours.work import FULL, Breaches, Work, totals
from gpuacs.audit.schedule import Schedule
from gpuacs.errors import quoted

ONE = 2**24  # of a sum of 1/r − 1


def classes(schedule: Schedule) -> Iterator[Violations]:
    matrix = schedule.extras["interference"]
    names = pl.concat([matrix["class"], matrix["beside"]]).unique(maintain_order=True)
    unknown = {"has the class {class}, which has no speeds": ~col("class").is_in(names.implode())}
    yield from breaches(schedule.containers, CONTAINER, unknown)
    again = ~pl.struct("class", "beside").is_first_distinct()
    rules = {"is listed twice": again, "is {speed}, not a speed": ~col("speed").is_between(0, 1)}
    rules["is {speed}, too near 0"] = col("speed").is_between(0, 0.001, closed="none")
    yield from breaches(matrix, "the speed of {class} beside {beside}", rules)
    if matrix.height < len(names) ** 2:
        yield Violations(1, [f"interference.parquet lacks some pairs of its {len(names)} classes"])


class Replay:
    def __init__(self, schedule: Schedule, events: Events) -> None:
        self.work, self.clashes = Work(schedule), Breaches()
        speeds = {(a, b): speed for a, b, speed in schedule.extras["interference"].iter_rows()}
        self.foes = {(a, b) for a, b in speeds if not speeds[a, b] * speeds[b, a]}
        self.cost = {pair: round((1 / r - 1) * ONE) if r else 0 for pair, r in speeds.items()}
        self.own: dict[int, dict[int, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        placed = schedule.containers.select("row", "server", "class").drop_nulls()
        for request, server, kind in placed.iter_rows():
            self.own[request][server][kind] += 1
        self.present: dict[int, Counter[str]] = defaultdict(Counter)
        self.residents: dict[int, dict[int, int]] = defaultdict(dict)  # and their speeds there
        self.affinity: dict[int, int] = {}
        self.affinities = 0
        self.figures = totals(schedule) | {"mean_affinity": self.run(schedule, events)}

    def start(self, request: int, now: int) -> None:
        for server, own in self.own[request].items():
            present = self.present[server] = self.present[server] + own
            self.residents[server][request] = FULL
            for a, b in product(own, present):
                if (a, b) in self.foes and present[b] > (a == b):
                    words = f"puts {quoted(a)} beside {quoted(b)} on server {server}"
                    self.clashes.add(self.work.subject(request), now, words)

    def finish(self, request: int, now: int) -> None:
        self.work.finish(request, now)
        for server, own in self.own[request].items():
            self.present[server] -= own
            del self.residents[server][request]

    def settle(self, server: int) -> None:
        present, residents, speeds = self.present[server], self.residents[server], 0
        burden = {a: sum(self.cost[a, b] * count for b, count in present.items()) for a in present}
        for request in residents:
            own, slowest = self.own[request][server], FULL
            for a, count in own.items():
                others = burden[a] - sum(self.cost[a, b] * each for b, each in own.items())
                speed = max(1, FULL * ONE // (ONE + others))
                speeds, slowest = speeds + count * speed, min(slowest, speed)
            residents[request] = slowest
        self.affinities -= self.affinity.pop(server, 0)
        if residents:
            self.affinity[server] = speeds // present.total()
            self.affinities += self.affinity[server]

    def run(self, schedule: Schedule, events: Events) -> Figure:
        """Returns the mean affinity."""
        accepted, starts = schedule.requests["accepted"].to_list(), events.start.tolist()
        steps = zip(events.time.tolist(), events.request.tolist(), range(2**62), strict=False)
        area = occupied = before = 0
        for now, group in groupby(steps, itemgetter(0)):
            area += self.affinities * (now - before)
            occupied += len(self.affinity) * (now - before)
            before, touched = now, set[int]()
            for _, request, event in group:
                if accepted[request]:
                    (self.start if event == starts[request] else self.finish)(request, now)
                    touched.update(self.own[request])
            for server in touched:
                self.settle(server)
            for request in {each for server in touched for each in self.residents[server]}:
                speed = min([self.residents[server][request] for server in self.own[request]])
                self.work.set_speed(request, speed, now)
        # Each start and finish may have been a little sooner or later, on each of its servers.
        unsure = 2 * schedule.time_doubt * sum(map(len, self.own.values()))
        return ratio(area / FULL, occupied, unsure, unsure)
