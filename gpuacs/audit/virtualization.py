"""Replaying virtualization: pods on nodes, nodes on hosts, migrations and overloaded hosts."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from polars import col

from gpuacs.audit.amounts import CORES, EXACT_BITS, GB
from gpuacs.audit.capacity import Usage
from gpuacs.audit.findings import CONTAINER, REQUEST, Violations, check_rules
from gpuacs.audit.interference import InterferenceReplay
from gpuacs.audit.progress import FULL, ProgressReplay
from gpuacs.audit.schedule import ACCEPTED, StoredSchedule
from gpuacs.audit.tables import only_if

SIZE, RESOURCES = ("cpu", "ram_gb", "gpu"), ("CPU", "memory", "GPUs")
NODE, MOVE = "node {node}", "the move at {time} from node {source_node}"


def pods_of(schedule: StoredSchedule) -> pl.DataFrame:
    """Return the pods that started, in the order of their requests and first containers."""
    grouped = schedule.containers.filter(ACCEPTED).group_by("row", "pod", maintain_order=True)
    pods = grouped.agg(
        col("request", "time", "node", "server").first(),
        col("cpu", "ram_gb", "gpu", "cpu_usage").sum(),
        nodes=col("node").n_unique(),
        classes=col("class").drop_nulls() if "interference" in schedule.features else None,
    )
    pods = pods.sort("row", maintain_order=True).with_row_index("number")
    return pods.with_columns(demand=pl.min_horizontal("cpu", "cpu_usage"))


def moves_of(schedule: StoredSchedule, pods: pl.DataFrame) -> pl.DataFrame:
    """Return the migrations, with the pod that `moved`, its `classes`, and the `trigger` pod."""
    moves = schedule.table("migrations")
    for prefix, name in (("", "moved"), ("trigger_", "trigger")):
        keys = {f"{prefix}request": "request", f"{prefix}pod": "pod"}
        numbers = pods.select(**keys, **{name: "number"})
        moves = moves.join(numbers, on=list(keys), how="left", maintain_order="left")
    return moves.with_columns(pods["classes"].gather(moves["moved"]))


def check_nodes(schedule: StoredSchedule) -> Iterator[Violations]:
    """Check that nodes and moves name things that exist, which the replay relies on."""
    nodes, servers, pods = schedule.table("nodes"), schedule.servers.height, pods_of(schedule)
    rules = {
        "is in row {row}, but nodes are numbered in order": col("node") != col("row"),
        "is on server {server}, which does not exist": col("server") >= servers,
    }
    yield from check_rules(nodes.with_row_index("row"), NODE, rules)
    rules = only_if("accepted", "node")
    rules["is on node {node}, which does not exist"] = col("node") >= nodes.height
    rules["uses {cpu_usage}, above its maximum"] = col("cpu_usage") > col("cpu_max")
    yield from check_rules(schedule.containers, CONTAINER, rules)
    yield from check_rules(
        pods, "request {request}, pod {pod}", {"is on two nodes": col("nodes") > 1}
    )
    rules = only_if("accepted", "finish_order")
    is_reversed = (col("finish_order") <= col("order")) | (col("finish") < col("start"))
    rules["finishes before it starts"] = is_reversed
    yield from check_rules(schedule.requests, REQUEST, rules)
    is_pod, no_trigger = col("kind") == "pod", col("trigger").is_null()
    node, server = (pl.max_horizontal(f"source_{n}", f"target_{n}") for n in ("node", "server"))
    rules = {
        "is of the kind {kind}, which is neither vm nor pod": ~is_pod & (col("kind") != "vm"),
        "moves pod {pod} of request {request}, which never started": is_pod
        & col("moved").is_null(),
        "is for pod {trigger_pod} of request {trigger_request}, which never started": no_trigger,
        "names a node that does not exist": node >= nodes.height,
        "names a server that does not exist": server >= servers,
    }
    yield from check_rules(moves_of(schedule, pods), MOVE, rules)


@dataclass(slots=True, eq=False)
class PodState:
    request: int
    size: tuple[int, int, int]
    demand: int
    node: "NodeState"
    speed: int = FULL
    resumes: int = 0


@dataclass(slots=True, eq=False)
class NodeState:
    number: int
    tenant: int
    size: tuple[int, int, int]
    host: "HostState"
    held: list[int] = field(default_factory=lambda: [0, 0, 0])
    pods: set[PodState] = field(default_factory=set)
    resumes: int = 0


@dataclass(slots=True, eq=False)
class HostState:
    number: int
    cpu: int
    size: tuple[int, int, int]  # the most that its nodes may add up to
    held: list[int] = field(default_factory=lambda: [0, 0, 0])
    pods: set[PodState] = field(default_factory=set)
    load: int = 0
    # As last settled:
    used: int = 0
    busy: bool = False
    slowed: bool = False
    since: int = 0
    cpu_time: int = 0
    busy_time: int = 0


def take(holder: HostState | NodeState, size: tuple[int, int, int], sign: int) -> str | None:
    """Add or remove a size. Return a resource of which the holder then has too little, if any."""
    lacking = None
    for index, amount in enumerate(size):
        holder.held[index] += sign * amount
        if sign * amount > 0 and holder.held[index] > holder.size[index]:
            lacking = RESOURCES[index]
    return lacking


def share(host: HostState) -> list[PodState]:
    """Share a host max-min fairly per virtual core. Return the pods whose speeds have changed."""
    room, throttled = host.cpu, [pod for pod in host.pods if pod.demand and host.load > host.cpu]
    throttled.sort(key=lambda pod: -(pod.demand << 64) // pod.size[0])
    cores = sum(pod.size[0] for pod in throttled)
    while throttled and throttled[-1].demand * cores <= room * throttled[-1].size[0]:
        satisfied = throttled.pop()
        room, cores = room - satisfied.demand, cores - satisfied.size[0]
    level = room * FULL // max(cores, 1)
    speeds = {pod: max(1, level * pod.size[0] // pod.demand) for pod in throttled}
    changed = [pod for pod in host.pods if pod.speed != speeds.get(pod, FULL)]
    for pod in changed:
        pod.speed = speeds.get(pod, FULL)
    return changed


class HostReplay:
    """Tracks nodes and pods on their hosts. Overloaded hosts slow pods, and moves pause them."""

    def __init__(
        self,
        schedule: StoredSchedule,
        progress: ProgressReplay,
        interference: InterferenceReplay | None,
    ) -> None:
        self.subject, self.progress, self.interference = schedule.subject, progress, interference
        self.overloads, self.faults, pods = Violations(), Violations(), pods_of(schedule)
        sizes = schedule.servers.select("server", "cpu", "virtual_cpu", *SIZE[1:]).iter_rows()
        self.hosts = [HostState(row[0], row[1], row[2:]) for row in sizes]
        sizes = schedule.table("nodes").select("node", "tenant", "server", *SIZE).iter_rows()
        self.nodes = [NodeState(row[0], row[1], row[3:], self.hosts[row[2]]) for row in sizes]
        sizes = pods.select("row", "demand", "node", *SIZE).iter_rows()
        self.pods = [PodState(row[0], row[3:], row[1], self.nodes[row[2]]) for row in sizes]
        self.first_host = pods["server"].to_list()
        self.tenant = schedule.requests["tenant"].to_list()
        self.first_pod = np.searchsorted(pods["row"], np.arange(len(self.tenant) + 1)).tolist()
        self.moves: dict[int, list[dict[str, Any]]] = defaultdict(list)
        for move in moves_of(schedule, pods).iter_rows(named=True):
            self.moves[move["trigger"]].append(move)
        self.now = 0
        self.touched: set[HostState] = set()
        self.outcomes: list[tuple[int, bool]] = []  # of overloads: when, and whether it was shed
        self.changes: list[tuple[int, int, int]] = []  # when, in CPU used, and in busy hosts
        for node in self.nodes:
            self.add_node(node, node.host)
        # How often a host's load changes, and the millicores of all those changes.
        moved = schedule.table("migrations")["cpu"].to_list()
        self.steps = 2 * (len(self.pods) + len(moved))
        self.stepped_cpu = 2 * (sum(pod.demand for pod in self.pods) + sum(moved))

    def add_node(self, node: NodeState, host: HostState) -> None:
        node.host = host
        if lacking := take(host, node.size, 1):
            words = f"has too little {lacking} for its nodes once node {node.number} comes"
            self.overloads.add(f"server {host.number}", self.now, words)

    def add_pod(self, pod: PodState, node: NodeState) -> None:
        pod.node, host = node, node.host
        node.pods.add(pod)
        host.pods.add(pod)
        host.load += pod.demand
        self.touched.add(host)
        if lacking := take(node, pod.size, 1):
            words = f"has too little {lacking} once {self.subject(pod.request)} comes"
            self.overloads.add(f"node {node.number}", self.now, words)
        if node.tenant != self.tenant[pod.request]:
            words = f"is on node {node.number}, which is another tenant's"
            self.faults.add(self.subject(pod.request), self.now, words)

    def remove_pod(self, pod: PodState) -> None:
        node, host = pod.node, pod.node.host
        node.pods.remove(pod)
        host.pods.remove(pod)
        host.load -= pod.demand
        self.touched.add(host)
        take(node, pod.size, -1)

    def pause(self, pod: PodState, until: int) -> None:
        pod.resumes = max(until, pod.node.resumes)
        self.progress.pause(pod.request, self.now, pod.resumes)

    def fault_of(
        self, move: dict[str, Any], trigger: PodState, moved: list[PodState]
    ) -> str | None:
        """Return the first rule that a move breaks, or None if it is allowed."""
        source, target = self.nodes[move["source_node"]], self.nodes[move["target_node"]]
        host, new_host = trigger.node.host, self.hosts[move["target_server"]]
        cpu, is_pod = sum(pod.demand for pod in moved), move["kind"] == "pod"
        ram = moved[0].size[1] if is_pod else source.size[1]
        surely_past = self.now + 3 * (self.now >> EXACT_BITS)
        rules = {
            "is not at the start that it is for": move["time"] != self.now,
            "moves a pod that is not there": any(pod not in source.pods for pod in moved),
            "is not from the host of the pod that starts": source.host is not host
            or move["source_server"] != host.number,
            "is from a host that is not overloaded": host.load <= host.cpu,
            "is not to the host of its target node": is_pod and target.host is not new_host,
            "moves a node, but names two": not is_pod and source is not target,
            "moves a pod that is paused": any(pod.resumes > surely_past for pod in moved),
            "moves the request that starts": any(pod.request == trigger.request for pod in moved),
            f"overloads server {new_host.number}": new_host.load + cpu > new_host.cpu,
            f"moves {CORES.show(cpu)} and {GB.show(ram)}, not what it lists": (cpu, ram)
            != (move["cpu"], move["ram_gb"]),
        }
        return next((words for words, broken in rules.items() if broken), None)

    def move(self, move: dict[str, Any], trigger: PodState) -> None:
        """Carry out a move, or record why it is not allowed."""
        source, target = self.nodes[move["source_node"]], self.nodes[move["target_node"]]
        moved = [self.pods[move["moved"]]] if move["kind"] == "pod" else list(source.pods)
        if words := self.fault_of(move, trigger, moved):
            self.faults.add(f"the move from node {source.number}", move["time"], words)
            return
        for pod in moved:
            self.remove_pod(pod)
        if move["kind"] == "vm":
            take(source.host, source.size, -1)
            self.add_node(source, self.hosts[move["target_server"]])
            source.resumes = self.now + move["pause"]
        elif self.interference and (kinds := Counter(move["classes"])):
            self.interference.move(moved[0].request, kinds, source.number, target.number, self.now)
        for pod in moved:
            self.add_pod(pod, target)
            self.pause(pod, self.now + move["pause"])
            pod.speed = FULL
            self.progress.stale.add(pod.request)

    def start(self, request: int, now: int) -> None:
        """Put a request's pods on their nodes, and carry out the moves that each one triggered."""
        self.now = now
        numbers = range(self.first_pod[request], self.first_pod[request + 1])
        for number in numbers:
            pod = self.pods[number]
            host = pod.node.host
            if host.number != self.first_host[number]:
                words = f"is listed on server {self.first_host[number]}, but its node is on another"
                self.faults.add(self.subject(request), self.now, words)
            self.add_pod(pod, pod.node)
            overloads = pod.demand > 0 and host.load > host.cpu
            for move in self.moves.get(number, ()):
                self.move(move, pod)
            if overloads:
                self.outcomes.append((self.now, host.load <= host.cpu))
        for number in numbers:
            self.pause(self.pods[number], 0)

    def finish(self, request: int, now: int) -> None:
        for pod in self.pods[self.first_pod[request] : self.first_pod[request + 1]]:
            self.remove_pod(pod)

    def settle(self, now: int) -> None:
        """End an instant, by sharing out the CPU of each host that has changed."""
        while self.touched:
            host = self.touched.pop()
            used, busy = min(host.load, host.cpu), bool(host.pods)
            host.cpu_time += host.used * (now - host.since)
            host.busy_time += host.busy * (now - host.since)
            self.changes.append((now, used - host.used, busy - host.busy))
            if host.slowed or host.load > host.cpu:
                self.progress.stale.update([pod.request for pod in share(host)])
            host.used, host.busy, host.slowed, host.since = used, busy, host.load > host.cpu, now

    def speed(self, request: int) -> int:
        pods = self.pods[self.first_pod[request] : self.first_pod[request + 1]]
        return min([pod.speed for pod in pods])

    def usage(self) -> Usage:
        times, _, in_use = np.array(self.changes, np.int64).reshape(-1, 3).T
        busy = np.array([host.busy_time for host in self.hosts], np.int64)
        return Usage([self.overloads], times, in_use, busy, self.steps)
