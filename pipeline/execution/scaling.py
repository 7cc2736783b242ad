"""Asking an autoscaler for nodes, by tasks that wait for a node which the cluster does not have.

Ray's `request_resources` would not do. A cluster keeps one such request, so two sweeps would
overwrite each other's, and that of a killed sweep would hold its nodes for ever. Tasks end with
their driver, and these hold no node that has run out of work.
"""

import json
import logging
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from math import ceil, exp
from time import monotonic
from typing import Any

import ray
from ray.experimental import internal_kv

from pipeline.execution import remote
from pipeline.execution.batches import PLACEMENT_SECONDS, RemoteBatch
from pipeline.execution.nodes import Nodes
from pipeline.execution.pace import GPU_BATCH
from pipeline.execution.run_queue import RunQueue

log = logging.getLogger("gpuacs")

WORKER_SECONDS = 10.0  # of work left, for each worker that a sweep wants
GPU_SECONDS = 300.0  # of a core's work left, for each GPU that a sweep wants beside its cores
ROUND_SECONDS = 0.25  # the least work for each worker in one round of a search
WARM_UP_SECONDS = 3.0  # in which the first runs are too slow to judge the rest by
MEMORY_SECONDS = 30.0  # over which the time of a run is averaged
MOST_ASKED = 512  # cores or GPUs at once; more are asked for as these arrive
MIRRORED_TYPE = re.compile(r"node_[0-9a-f]{56}")


@dataclass
class WorkDone:
    """The time that workers have spent, from which the work that is left is estimated."""

    began_at: float | None = None
    updated_at: float = 0.0
    all_seconds: float = 0.0
    recent_seconds: float = 0.0
    recent_runs: float = 0.0

    def record(self, seconds: float, runs: int, now: float) -> None:
        """Add a worker's time since its last report, and the runs that it finished in that time."""
        if self.began_at is None:
            self.began_at = self.updated_at = now
        kept, self.updated_at = exp((self.updated_at - now) / MEMORY_SECONDS), now
        self.all_seconds += seconds
        self.recent_seconds = self.recent_seconds * kept + seconds
        self.recent_runs = self.recent_runs * kept + runs

    def run_seconds(self, running: int) -> float:
        """Return the time of a run, or 0 if it is unknown. Those still running take at least it."""
        if self.began_at is None or self.updated_at < self.began_at + WARM_UP_SECONDS:
            return 0.0
        return self.recent_seconds / max(1.0, self.recent_runs + running)


def workers_for(runs: int, run_seconds: float, later_seconds: float | None = None) -> int:
    """Return how many workers are worth having for these runs, which is at least one.

    Args:
        runs: Those that can be done at once.
        run_seconds: The time of each.
        later_seconds: In a search, the work that is expected of its later rounds.
    """
    seconds = runs * run_seconds
    worth = (seconds + (later_seconds or 0)) / WORKER_SECONDS
    if later_seconds is not None:
        worth = min(worth, seconds / ROUND_SECONDS)
    return max(1, min(runs, ceil(worth)))


def more_gpus_for(waiting: int, core_seconds: float, at_work: int) -> int:
    """Return how many more GPUs are worth having beside the cores, for the runs that wait.

    Each needs a full batch. Their number at most doubles, since they may prove slower than cores.
    """
    worth = int(waiting * core_seconds / GPU_SECONDS) - at_work
    return max(0, min(waiting // GPU_BATCH, worth, max(1, at_work)))


def is_fixed() -> bool:
    """Return whether the cluster is known to have no autoscaler.

    In the report for `ray status`, its nodes then have types that are named after their ids.
    """
    report = json.loads(internal_kv._internal_kv_get("__autoscaling_status") or "{}")
    kinds = report.get("autoscaler_report", {}).get("active_nodes")
    return bool(kinds) and all(map(MIRRORED_TYPE.fullmatch, kinds))


class Demand:
    """The tasks that stand for one kind of worker. Each ends as soon as a new node can run it."""

    def __init__(self, gpus_each: int) -> None:
        self.task: Any = ray.remote(num_cpus=1, num_gpus=gpus_each, max_retries=0)(remote.arrive)
        self.waiting: list[Any] = []

    def ask(self, workers: int, known_nodes: Iterable[str] = ()) -> None:
        """Ask for room for so many more workers, on other nodes than these."""
        if self.waiting:
            self.waiting = ray.wait(self.waiting, num_returns=len(self.waiting), timeout=0)[1]
        workers = max(0, min(workers, MOST_ASKED))
        while len(self.waiting) > workers:
            ray.cancel(self.waiting.pop())
        if lacking := workers - len(self.waiting):
            elsewhere = {"ray.io/node-id": f"!in({','.join(sorted(known_nodes))})"}
            task = self.task.options(label_selector=elsewhere)
            self.waiting += [task.remote() for _ in range(lacking)]


class Scaler:
    """Keeps asking for the workers that a sweep lacks, and for no others."""

    def __init__(self, nodes: Nodes, max_workers: int, may_grow: bool) -> None:
        self.nodes, self.max_workers, self.may_grow = nodes, max_workers, may_grow
        self.is_for_gpus = nodes.backend == "gpu"
        self.cores, self.gpus, self.done = Demand(gpus_each=0), Demand(gpus_each=1), WorkDone()
        self.round_runs: int | None = None  # in a search
        self.has_used_a_gpu = self.has_told = False

    def is_timed(self, batch: RemoteBatch) -> bool:
        """Return whether a batch is at work on the kind of device that work is measured on."""
        return bool(batch.node and batch.runs) and batch.on_gpu == self.is_for_gpus

    def record(self, batch: RemoteBatch, finished: int) -> None:
        """Note a batch's report, before the batch itself does."""
        self.has_used_a_gpu |= batch.on_gpu
        if self.is_timed(batch):
            self.done.record(monotonic() - batch.heard_at, finished, monotonic())

    def ask(self, cores: int, gpus: int) -> None:
        self.cores.ask(cores, self.nodes.all_alive)
        self.gpus.ask(gpus, self.nodes.all_alive)

    def update(self, queue: RunQueue, batches: Collection[RemoteBatch]) -> None:
        cores, gpus = self.lacking(queue, batches) if self.may_grow else (0, 0)
        if (cores or gpus) and is_fixed():
            self.may_grow, cores, gpus = False, 0, 0
        if (cores or gpus) and not (self.nodes.has_had_any or self.has_told):
            lack, self.has_told = "GPU" if self.is_for_gpus else "core", True
            log.info("The cluster has no %s yet. Waiting for an autoscaler to add a node.", lack)
        self.ask(cores, gpus)

    def lacking(self, queue: RunQueue, batches: Collection[RemoteBatch]) -> tuple[int, int]:
        """Return how many more cores, and how many more GPUs, are worth having."""
        running = sum(len(b.runs) if b.on_gpu else 1 for b in batches if self.is_timed(b))
        seconds = self.done.run_seconds(running)
        if self.nodes.has_left_any_out:  # new nodes would be like it
            wanted, seconds = 1, 0
        elif self.round_runs:  # a search is taken to be half done
            wanted = workers_for(self.round_runs, seconds, self.done.all_seconds)
        else:
            wanted = workers_for(queue.unfinished, seconds)
        long_ago = monotonic() - PLACEMENT_SECONDS
        taken = sum(not b.node and b.sent_at < long_ago for b in batches)  # by other users
        held = max(0, self.nodes.expected_workers() - taken)
        more = max(0, min(wanted, self.max_workers) - held)
        if self.is_for_gpus:
            return 0, min(more, ceil(queue.waiting / GPU_BATCH))
        at_work = sum(batch.on_gpu for batch in batches)
        gpus = max(self.has_used_a_gpu, sum(node.gpus for node in self.nodes.alive.values()))
        if self.nodes.backend == "cpu" or at_work < gpus:  # some GPU is not worth using
            return more, 0
        room = max(0, self.max_workers - held)
        return more, min(room, more_gpus_for(queue.waiting, seconds, at_work))
