"""Replaying pods on nodes and nodes on hosts, through every move."""

from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl
from polars import col

from gpuacs.audit.amounts import CORES, EXACT_BITS, GB
from gpuacs.audit.neighbours.hosts import Host, Node, Pod, share, take
from gpuacs.audit.neighbours.work import FULL, Breaches, Work
from gpuacs.audit.schedule import Schedule

SIZE = ("cpu", "ram_gb", "gpu")


class Replay:
    def __init__(self, schedule: Schedule, pods: pl.DataFrame, moves: pl.DataFrame) -> None:
        self.work, self.overloads, self.faults = Work(schedule), Breaches(), Breaches()
        sizes = schedule.servers.select("server", "cpu", "virtual_cpu", *SIZE[1:]).iter_rows()
        self.hosts = [Host(row[0], row[1], row[2:]) for row in sizes]
        sizes = schedule.extras["nodes"].select("node", "tenant", "server", *SIZE).iter_rows()
        self.nodes = [Node(row[0], row[1], row[3:], self.hosts[row[2]]) for row in sizes]
        sizes = pods.select("row", "demand", "node", *SIZE).iter_rows()
        self.pods = [Pod(row[0], row[3:], row[1], self.nodes[row[2]]) for row in sizes]
        self.first_host, self.tenant = (
            pods["server"].to_list(),
            schedule.requests["tenant"].to_list(),
        )
        self.first_pod = np.searchsorted(pods["row"], np.arange(len(self.tenant) + 1)).tolist()
        self.moves: dict[int, list[dict[str, Any]]] = defaultdict(list)
        for move in moves.iter_rows(named=True):
            self.moves[move["trigger"]].append(move)
        self.now = 0
        self.touched: set[Host] = set()
        self.stale: set[int] = set()  # requests
        self.attempts: list[tuple[int, bool]] = []  # when, and whether the excess was shed
        self.changes: list[tuple[int, int, int]] = []  # when, in CPU used, and in busy hosts
        for node in self.nodes:
            self.lodge(node, node.host)
        self.run(schedule.requests.filter("accepted"))

    def lodge(self, node: Node, host: Host) -> None:
        node.host = host
        if lacking := take(host, node.size, 1):
            words = f"has too little {lacking} for its nodes once node {node.number} comes"
            self.overloads.add(f"server {host.number}", self.now, words)

    def put(self, pod: Pod, node: Node) -> None:
        pod.node, host = node, node.host
        node.pods.add(pod)
        host.pods.add(pod)
        host.load += pod.demand
        self.touched.add(host)
        if lacking := take(node, pod.size, 1):
            words = f"has too little {lacking} once {self.work.subject(pod.request)} comes"
            self.overloads.add(f"node {node.number}", self.now, words)
        if node.tenant != self.tenant[pod.request]:
            words = f"is on node {node.number}, which is another tenant's"
            self.faults.add(self.work.subject(pod.request), self.now, words)

    def lift(self, pod: Pod) -> None:
        node, host = pod.node, pod.node.host
        node.pods.remove(pod)
        host.pods.remove(pod)
        host.load -= pod.demand
        self.touched.add(host)
        take(node, pod.size, -1)

    def pause(self, pod: Pod, until: int) -> None:
        pod.resumes = max(until, pod.node.resumes)
        self.work.pause(pod.request, self.now, pod.resumes)

    def fault_of(self, move: dict[str, Any], trigger: Pod, moved: list[Pod]) -> str | None:
        source, target = self.nodes[move["source_node"]], self.nodes[move["target_node"]]
        host, refuge = trigger.node.host, self.hosts[move["target_server"]]
        cpu, is_pod = sum(pod.demand for pod in moved), move["kind"] == "pod"
        ram = moved[0].size[1] if is_pod else source.size[1]
        surely_past = self.now + 3 * (self.now >> EXACT_BITS)
        rules = {
            "is not at the start that it is for": move["time"] != self.now,
            "moves a pod that is not there": any(pod not in source.pods for pod in moved),
            "is not from the host of the pod that starts": source.host is not host
            or move["source_server"] != host.number,
            "is from a host that is not overloaded": host.load <= host.cpu,
            "is not to the host of its target node": is_pod and target.host is not refuge,
            "moves a node, but names two": not is_pod and source is not target,
            "moves a pod that is paused": any(pod.resumes > surely_past for pod in moved),
            "moves the request that starts": any(pod.request == trigger.request for pod in moved),
            f"overloads server {refuge.number}": refuge.load + cpu > refuge.cpu,
            f"moves {CORES.show(cpu)} and {GB.show(ram)}, not what it lists": (cpu, ram)
            != (move["cpu"], move["ram_gb"]),
        }
        return next((words for words, broken in rules.items() if broken), None)

    def move(self, move: dict[str, Any], trigger: Pod) -> None:
        source, target = self.nodes[move["source_node"]], self.nodes[move["target_node"]]
        moved = [self.pods[move["moved"]]] if move["kind"] == "pod" else list(source.pods)
        if words := self.fault_of(move, trigger, moved):
            self.faults.add(f"the move from node {source.number}", move["time"], words)
            return
        for pod in moved:
            self.lift(pod)
        if move["kind"] == "vm":
            take(source.host, source.size, -1)
            self.lodge(source, self.hosts[move["target_server"]])
            source.resumes = self.now + move["pause"]
        for pod in moved:
            self.put(pod, target)
            self.pause(pod, self.now + move["pause"])
            pod.speed = FULL
            self.stale.add(pod.request)

    def start(self, request: int) -> None:
        numbers = range(self.first_pod[request], self.first_pod[request + 1])
        for number in numbers:
            pod = self.pods[number]
            host = pod.node.host
            if host.number != self.first_host[number]:
                words = f"is listed on server {self.first_host[number]}, but its node is on another"
                self.faults.add(self.work.subject(request), self.now, words)
            self.put(pod, pod.node)
            overloads = pod.demand > 0 and host.load > host.cpu
            for move in self.moves.get(number, ()):
                self.move(move, pod)
            if overloads:
                self.attempts.append((self.now, host.load <= host.cpu))
        for number in numbers:
            self.pause(self.pods[number], 0)

    def finish(self, request: int) -> None:
        self.work.finish(request, self.now)
        for pod in self.pods[self.first_pod[request] : self.first_pod[request + 1]]:
            self.lift(pod)

    def settle(self) -> None:
        for host in self.touched:
            used, busy = min(host.load, host.cpu), bool(host.pods)
            host.work += host.used * (self.now - host.since)
            host.busy_time += host.busy * (self.now - host.since)
            self.changes.append((self.now, used - host.used, busy - host.busy))
            if host.slowed or host.load > host.cpu:
                self.stale.update([pod.request for pod in share(host)])
            host.used, host.busy, host.slowed = used, busy, host.load > host.cpu
            host.since = self.now
        for request in self.stale:
            pods = self.pods[self.first_pod[request] : self.first_pod[request + 1]]
            self.work.set_speed(request, min([pod.speed for pod in pods]), self.now)
        self.touched.clear()
        self.stale.clear()

    def run(self, started: pl.DataFrame) -> None:
        ends = started.select("row", time=col("finish"), turn=2 * col("finish_order"))
        starts = started.select("row", time=col("start"), turn=2 * col("order") + 1)
        for request, time, turn in pl.concat([ends, starts]).sort("time", "turn").iter_rows():
            if time > self.now:
                self.settle()
                self.now = time
            (self.start if turn % 2 else self.finish)(request)
        self.settle()
