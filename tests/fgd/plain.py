"""The six placements as the manual states them, with no tables and no cache."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache

from tests.fgd.runs import Node


@dataclass(frozen=True)
class State:
    node: Node
    cpu: int
    ram: int
    free: tuple[int, ...]
    classes: tuple[int, ...] = ()

    @property
    def untouched(self):
        return self.free.count(1000)

    def options(self, pod):
        """The ways in which the pod fits, as lists of GPUs."""
        fitting = [gpu for gpu, free in enumerate(self.free) if free >= pod.each]
        if self.cpu < pod.cpu or self.ram < pod.ram or not pod.accepts(self.node):
            return []
        if 0 < pod.each < 1000:
            return [[gpu] for gpu in fitting]
        return [fitting[: pod.gpus]] if len(fitting) >= pod.gpus else []

    def holding(self, pod, gpus):
        free = tuple(free - pod.each * (gpu in gpus) for gpu, free in enumerate(self.free))
        classes = self.classes + (class_of(pod),) * bool(gpus)
        return replace(
            self, cpu=self.cpu - pod.cpu, ram=self.ram - pod.ram, free=free, classes=classes
        )


def class_of(pod):
    return pod.gpus * pod.each // 1000


def demand(pod):
    return pod.gpus * pod.each


def baseline(placement, nodes, state, pod, gpus):
    most_cpu, most_gpu = max(n.cpu for n in nodes), 1000 * max(n.gpus for n in nodes)
    cpu, gpu = state.cpu, sum(state.free)
    if placement == "gpu_best_fit":
        return int(
            100 * (1 - (0.5 * (cpu - pod.cpu) / most_cpu + 0.5 * (gpu - demand(pod)) / most_gpu))
        )
    if placement == "dot_product":
        product = cpu / most_cpu * (pod.cpu / most_cpu) + gpu / most_gpu * (demand(pod) / most_gpu)
        return int(100 * (1 - product / 2))
    if not gpus:
        return 0
    if placement == "gpu_packing":
        if state.untouched == state.node.gpus:
            return 33 - state.node.gpus
        return 50 - len(gpus) if state.free[gpus[0]] == 1000 else 100 - state.free[gpus[0]] // 100
    others = set(state.classes) - {class_of(pod)}
    bases = {(True, False): 75, (True, True): 50, (False, False): 25, (False, True): 0}
    return bases[class_of(pod) in state.classes, bool(others)] + 25 * (most_gpu - gpu) // most_gpu


class Fgd:
    def __init__(self, pods):
        counts = Counter(pod._replace(ram=0) for pod in pods)
        order = sorted(counts, key=lambda p: (counts[p], p.cpu, p.each, p.gpus, p.models))
        kept = Counter()
        while kept.total() < 0.95 * len(pods):
            kept[order[-1]] = counts[order[-1]]
            order.pop()
        self.weights = {p: n / len(pods) / (kept.total() / len(pods)) for p, n in kept.items()}
        self.fragmentation = cache(self.fragmentation)

    def fragmentation(self, state):
        subtotals = [0.0] * 6
        for pod, weight in self.weights.items():
            has_cpu = pod.cpu <= state.cpu
            has_gpus = sum(free >= pod.each for free in state.free) >= pod.gpus
            case = 1 if has_cpu else 2 if has_gpus else 0
            case = 4 - has_cpu if not pod.gpus else case if pod.accepts(state.node) else 5
            fits = case == 1 and has_gpus
            subtotals[case] += weight * sum(f for f in state.free if f < pod.each or not fits)
        total = 0.0
        for subtotal in subtotals:
            total += subtotal
        return total

    def score(self, before, after):
        fall = self.fragmentation(before) - self.fragmentation(after)
        return int(100 * (1 / (1 + math.exp(-fall / 1000))))


class Lookahead:
    def __init__(self, nodes, pods, horizon=50, scarcity=0.4, large_pods=0.03):
        self.pods, self.horizon = Counter(pod for pod in pods if pod.gpus), horizon
        self.large = {
            pod: n * pod.gpus**2
            for pod, n in self.pods.items()
            if pod.gpus > 1
            and any(State(e, e.cpu, e.ram, (1000,) * e.gpus).options(pod) for e in nodes)
        }
        total = sum(map(demand, pods))
        supply = {pod: sum(n.gpus for n in nodes if pod.accepts(n)) for pod in self.pods}
        wanted = {
            node: sum(demand(p) / supply[p] for p in pods if p.gpus and p.accepts(node))
            * (sum(n.gpus for n in nodes) / total)
            for node in nodes
            if node.gpus
        }
        self.premium = {n: scarcity * (wanted[n] - min(wanted.values())) for n in wanted}
        self.large_price = large_pods * math.sqrt(
            sum(demand(p) for p in pods if p.gpus > 1) / total
        )
        self.fillable, self.worth = cache(self.fillable), cache(self.worth)
        self.large_room = cache(self.large_room)

    def fillable(self, free):
        if free == 1000:
            return free
        single = [(pod.each, n) for pod, n in self.pods.items() if pod.gpus == 1]
        taken = sum(n * (d + self.fillable(free - d)) for d, n in single if d <= free)
        return taken and taken / sum(n * ((d <= free) + 1 / self.horizon) for d, n in single)

    def worth(self, state):
        room = sum(map(self.fillable, state.free))
        weights = {p: n * demand(p) for p, n in self.pods.items() if p.accepts(state.node)}
        filled = sum(
            weight * min(room, min((state.cpu + 1) / p.cpu, (state.ram + 1) / p.ram) * demand(p))
            for p, weight in weights.items()
        )
        return filled / sum(weights.values()) + room * self.premium.get(state.node, 0)

    def large_room(self, state, near=0.0):
        total = 0
        for pod, weight in self.large.items():
            fit = min((state.cpu + 1) / pod.cpu, (state.ram + 1) / pod.ram)
            pods, part = divmod(min(fit, state.untouched / pod.gpus), 1)
            pods += near * part**2 * ((pods + 1) * pod.gpus <= state.node.gpus)
            total += weight * demand(pod) * pods * pod.accepts(state.node)
        return total / max(1, sum(self.large.values()))

    def price(self, states):
        untouched, room = sum(s.untouched for s in states), sum(map(self.large_room, states))
        return self.large_price * ((untouched + 1) / (room / 1000 + 1)) ** 2
