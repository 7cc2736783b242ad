"""The cluster's nodes that a sweep may use: those with our gpuacs, whose workers start."""

import logging
from collections import Counter
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayActorError, RayError, RayTaskError

from pipeline.errors import gist
from pipeline.execution import remote

log = logging.getLogger("gpuacs")

MAX_FAULTS = 3  # in a row, before a node or its GPUs are left out
REMOVALS = (1, 3, 4)  # of Ray's reasons for a node's end: stopped, preempted, and idle


@dataclass(frozen=True)
class Node:
    address: str
    cores: int
    gpus: int  # no more than its cores, since a GPU's actor takes one


def selector(nodes: frozenset[str]) -> dict[str, str]:
    """Return the label selector that confines a task or an actor to these nodes."""
    return {"ray.io/node-id": f"in({','.join(sorted(nodes))})"}


def cause_of(error: RayError) -> str:
    """Return the line of Ray's long message that gives the cause."""
    if isinstance(error, RayTaskError):
        return f"{type(error.cause).__name__}: {gist(error.cause)}"
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return gist(lines[-1 if isinstance(error, RayActorError) else 0].partition(" Worker exit")[0])


class Nodes:
    """Each new node first gets one task, which checks its gpuacs and compiles the engine there."""

    def __init__(self, backend: str) -> None:
        self.backend, self.installation = backend, remote.installation()
        self.alive: dict[str, Node] = {}  # by Ray's id, with a device that the back end can use
        self.all_alive: set[str] = set()  # with or without such a device
        self.removed: set[str] = set()  # on purpose, as by an autoscaler
        self.has_had_any = self.has_left_any_out = False
        self.preparing: dict[Any, str] = {}  # by the reference to that task's result
        self.prepared: set[str] = set()
        self.left_out: dict[str, str] = {}  # with the reason
        self.gpu_deaths: Counter[str] = Counter()  # in a row
        options = {"num_cpus": 0, "max_retries": MAX_FAULTS - 1, "retry_exceptions": True}
        self.task: Any = ray.remote(**options)(remote.prepare_node)  # type: ignore[call-overload]

    def refresh(self) -> None:
        """Ask the cluster which nodes it has now."""
        self.alive, self.all_alive = {}, set()
        for each in ray.nodes():  # type: ignore[no-untyped-call]
            if each["Alive"]:
                self.all_alive.add(each["NodeID"])
            elif each["DeathReason"] in REMOVALS:
                self.removed.add(each["NodeID"])
            cores, gpus = (int(each["Resources"].get(name, 0)) for name in ("CPU", "GPU"))
            if each["Alive"] and cores and (gpus or self.backend != "gpu"):
                gpus = 0 if self.backend == "cpu" else min(gpus, cores)
                self.alive[each["NodeID"]] = Node(each["NodeManagerAddress"], cores, gpus)
                self.has_had_any = True

    def prepare_new(self, settings: Any) -> None:
        for node in self.alive.keys() - {*self.preparing.values(), *self.prepared}:
            task = self.task.options(label_selector=selector(frozenset([node])))
            self.preparing[task.remote([settings], self.installation)] = node

    def finish_preparing(self, result: Any) -> None:
        self.prepared.add(node := self.preparing.pop(result))
        try:
            self.check_installation(node, ray.get(result))
        except RayError as error:
            self.refresh()  # a node that has just died needs no warning
            self.leave_out(node, f"its workers do not start: {cause_of(error)}")

    def check_installation(self, node: str, installation: str) -> bool:
        """Return whether a node has the driver's gpuacs, and leave it out if not."""
        if installation != self.installation:
            self.leave_out(node, f"it has {installation}, and this is {self.installation}")
        return installation == self.installation

    def leave_out(self, node: str, reason: str) -> None:
        if node in self.alive and node not in self.left_out:
            log.warning("The node at %s is left out: %s", self.address(node), reason)
            self.has_left_any_out = True
        self.left_out[node] = reason

    def record_gpu_death(self, node: str, cause: str) -> None:
        """Count an actor's death against its node's GPUs, and leave them out at the third."""
        self.gpu_deaths[node] += 1
        if self.gpu_deaths[node] != MAX_FAULTS:
            return
        if self.backend == "gpu":
            self.leave_out(node, f"its workers do not start: {cause}")
        else:
            address = self.address(node)
            log.warning("The GPUs at %s are left out, as their actors die: %s", address, cause)

    def record_gpu_success(self, node: str) -> None:
        if self.gpu_deaths[node] < MAX_FAULTS:
            del self.gpu_deaths[node]

    def address(self, node: str | None) -> str:
        return self.alive[node].address if node in self.alive else "an unknown address"

    def usable(self, for_gpus: bool = False) -> frozenset[str]:
        """Return the nodes that may be given a core's task, or a GPU's actor."""
        nodes = (self.alive.keys() & self.prepared) - self.left_out.keys()
        if for_gpus:
            nodes = {n for n in nodes if self.alive[n].gpus and self.gpu_deaths[n] < MAX_FAULTS}
        return frozenset(nodes)

    def cores(self) -> int:
        return sum(self.alive[node].cores for node in self.usable())

    def gpus(self) -> int:
        return sum(self.alive[node].gpus for node in self.usable(for_gpus=True))

    def expected_workers(self) -> int:
        """Return how many batches can be in flight once every node is prepared."""
        nodes = [node for key, node in self.alive.items() if key not in self.left_out]
        return sum(node.gpus if self.backend == "gpu" else node.cores for node in nodes)
