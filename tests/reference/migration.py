"""Moving pods and nodes off a host that a starting pod would overload."""

from dataclasses import replace
from fractions import Fraction
from math import ceil
from typing import NamedTuple

from tests.reference.hosts import Hosts, pods_of
from tests.reference.interference import clashing_servers
from tests.reference.problem import GB


class Move(NamedTuple):
    time: int
    kind: str
    request: str | None
    pod: str | None
    trigger_request: str
    trigger_pod: str
    source_node: int
    target_node: int
    source_server: int
    target_server: int
    cpu: int
    ram: int
    pause: int


class Overload(NamedTuple):
    time: int
    was_shed: bool


class Provider(Hosts):
    def __init__(self, run):
        super().__init__(run)
        self.resumes = {}  # when each node's pause ends
        self.moves, self.overloads = [], []
        self.start_hosts = {}  # by request, then pod

    def take_in(self, execution):
        """Put the pods of a starting request on their hosts, one by one."""
        pods = pods_of(execution)
        self.start_hosts[execution.request] = {pod.name: self.host_of[pod.node] for pod in pods}
        self.arriving = list(pods)
        for pod in pods:
            self.arriving.remove(pod)
            if pod.demand and self.room(host := self.host_of[pod.node]) < 0:
                if self.terms.migration == "pod":
                    self.move_pods(host, pod)
                if self.terms.migration != "none":
                    self.move_nodes(host, pod)
                self.overloads.append(Overload(self.run.now, self.room(host) >= 0))
        for pod in pods:
            self.pause(pod)

    def pause(self, pod, until=0):
        """A pod also waits for its node."""
        pod.execution.pause(self.run.now, pod.name, max(until, self.resumes.get(pod.node, 0)))

    def must_stay(self, pod, trigger):
        return pod.execution is trigger.execution or pod.execution.is_paused(self.run.now, pod.name)

    def record(self, pod, trigger, nodes, target_host, cpu, ram):
        """Returns when the move ends."""
        now, pause = self.run.now, ceil(Fraction(ram * self.terms.penalty, 4 * GB))
        moved = ("pod", pod.execution.request.name, pod.name) if pod else ("vm", None, None)
        cause, hosts = (trigger.execution.request.name, trigger.name), self.host_of[nodes[0]]
        self.moves.append(Move(now, *moved, *cause, *nodes, hosts, target_host, cpu, ram, pause))
        self.run.seen[f"{moved[0]} move"] += 1
        return now + pause

    def least_loaded_first(self, host):
        return sorted(filter(self.load, self.nodes_on(host)), key=lambda n: (self.load(n), n))

    def move_pods(self, host, trigger):
        def smallest(pod):
            request = pod.execution.request
            return pod.granted["cpu"], self.run.numbers[request], list(request.pods).index(pod.name)

        for node in self.least_loaded_first(host):
            for pod in sorted(self.pods_on([node]), key=smallest):
                if self.room(host) < 0 and pod.demand and not self.must_stay(pod, trigger):
                    self.move_pod(pod, trigger)

    def move_pod(self, pod, trigger):
        run, execution, source = self.run, pod.execution, pod.node
        tenant, roomy = run.tenant_of(execution.request), run.free.with_room(pod.granted)
        barred = clashing_servers(run.problem.matrix, run.free, execution.request.classes[pod.name])
        for target in sorted(run.servers_of(tenant), key=run.free.free["cpu"].__getitem__):
            host = self.host_of[target]
            if target == source or target not in roomy or self.room(host) < pod.demand:
                continue
            if target in barred:
                run.seen["pod move barred by a clash"] += 1
                continue
            until = self.record(
                pod, trigger, (source, target), host, pod.demand, pod.granted["ram"]
            )
            execution.first_servers.setdefault(pod.name, source)
            servers = execution.allocation.servers | {pod.name: target}
            run.reallocate(execution, replace(execution.allocation, servers=servers))
            self.pause(pod, until)
            run.policy.mend(tenant)
            return

    def move_nodes(self, host, trigger):
        for node in self.least_loaded_first(host):
            pods, load = self.pods_on([node]), self.load(node)
            if self.room(host) >= 0 or any(self.must_stay(pod, trigger) for pod in pods):
                continue
            for target in sorted(range(len(self.hosts)), key=self.room):
                if self.is_vacant(target) and self.room(target) >= load:
                    ram = self.terms.node.ram
                    self.resumes[node] = self.record(None, trigger, (node, node), target, load, ram)
                    self.host_of[node] = target
                    for pod in pods:
                        self.pause(pod)
                    break
