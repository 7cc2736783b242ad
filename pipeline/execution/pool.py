"""Actors that draw batches from one queue: one for each GPU, and one for each spare core."""

import logging
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

import ray
from ray.exceptions import RayError

from gpuacs.engine.features import Feature
from gpuacs.errors import InputError
from gpuacs.inputs import Inputs
from gpuacs.scenario.model import Scenario
from pipeline.errors import PipelineError
from pipeline.execution.worker import Outcome, Worker
from pipeline.study import Study

log = logging.getLogger("gpuacs")

BATCH_SECONDS = 0.3  # a call costs a few milliseconds; much longer batches end unevenly
GPU_BATCH = 4096  # its actor splits it as memory requires
GPU_WORTH = 4  # in cores: its actor prepares and measures every run on one
PATIENCE_SECONDS = 120

Job = tuple[int, int]  # a configuration and a repetition


@dataclass
class Actor:
    handle: Any
    on_gpu: bool
    batch_size: int = 1
    batch: list[Job] = field(default_factory=list)  # empty while it starts
    sent_at: float = 0.0


def plan(resources: Mapping[str, float], backend: str, most: int) -> list[bool]:
    """Whether each actor has a GPU. A GPU's actor takes a core too, to prepare its batches."""
    cores, gpus = int(resources.get("CPU", 0)), int(resources.get("GPU", 0))
    if backend == "gpu" and not gpus:
        raise InputError("backend: gpu cannot be used: Ray finds no GPU")
    gpus = 0 if backend == "cpu" else min(gpus, cores)
    if not (actors := [True] * gpus + [False] * (0 if backend == "gpu" else cores - gpus)):
        raise PipelineError("the Ray cluster has no CPU cores for tasks")
    return actors[:most]


def in_sharing_order(study: Study) -> Iterator[Job]:
    """Runs of one workload and seed come together, so that a batch builds it once."""
    by_workload: dict[object, list[int]] = {}
    for index, configuration in enumerate(study.configurations):
        by_workload.setdefault(configuration.scenario.workload, []).append(index)
    for indices in by_workload.values():
        for repetition in range(study.repetitions):
            yield from ((index, repetition) for index in indices)


class Pool:
    def __init__(self, study: Study, inputs: Inputs, backend: str, features: Feature) -> None:
        self.features = features
        self.study, self.backend, self.inputs = study, backend, ray.put(inputs)
        self.queue = deque(in_sharing_order(study))
        self.suspects: set[Job] = set()  # were in a batch whose actor died; each is retried alone
        self.calls: dict[Any, Actor] = {}
        self.cores = 0  # what all the actors are worth together
        resources = ray.cluster_resources()
        self.host_bytes = resources.get("memory", 2**33) / max(resources.get("GPU", 1), 1)

    def start_actor(self, on_gpu: bool) -> None:
        remote: Any = ray.remote(num_cpus=1, num_gpus=int(on_gpu))(Worker)
        handle = remote.remote(
            self.inputs, self.study.time_limit, self.backend == "gpu", self.host_bytes
        )
        self.calls[handle.start.remote(on_gpu, self.features)] = Actor(handle, on_gpu)

    def scenario(self, job: Job) -> Scenario:
        return self.study.configurations[job[0]].repetition(job[1])

    def feed(self, actor: Actor) -> None:
        if not self.queue:
            return
        fair_share = -(-len(self.queue) * (GPU_WORTH if actor.on_gpu else 1) // self.cores)
        size = min(GPU_BATCH if actor.on_gpu else actor.batch_size, fair_share)
        actor.batch = [self.queue.popleft()]
        while self.queue and len(actor.batch) < size and actor.batch[0] not in self.suspects:
            actor.batch.append(self.queue.popleft())
        actor.sent_at = monotonic()
        self.calls[actor.handle.run.remote(list(map(self.scenario, actor.batch)))] = actor

    def heed(self, actor: Actor, gpu_fault: str | None) -> None:
        if gpu_fault and self.backend == "gpu":
            raise InputError(f"backend: gpu cannot be used: {gpu_fault}")
        if gpu_fault:
            log.warning("A GPU is left out, and its actor uses a core: %s", gpu_fault)
            actor.on_gpu = False

    def lost(self, actor: Actor, error: RayError) -> Sequence[tuple[Job, Outcome]]:
        if not actor.batch:
            raise PipelineError(f"a Ray worker could not start: {error}")
        ray.kill(actor.handle)
        self.start_actor(self.backend == "gpu")
        if actor.batch[0] in self.suspects:
            return [(actor.batch[0], Outcome("failed", f"its worker died twice: {error}"))]
        self.suspects.update(actor.batch)
        self.queue.extendleft(actor.batch)
        return []

    def receive(self, call: Any) -> Sequence[tuple[Job, Outcome]]:
        actor = self.calls.pop(call)
        try:
            answer = ray.get(call)
        except RayError as error:
            return self.lost(actor, error)
        outcomes, gpu_fault = answer if actor.batch else ([], answer)
        self.heed(actor, gpu_fault)
        if done := list(zip(actor.batch, outcomes, strict=True)):
            pace = len(done) / (monotonic() - actor.sent_at)
            actor.batch_size = max(1, min(4 * len(done), int(pace * BATCH_SECONDS)))
        self.feed(actor)
        return done

    def outcomes(self, workers: int | None) -> Iterator[tuple[Job, Outcome]]:
        """Every run's outcome, as it comes. An actor ends when its handle is dropped."""
        left = self.study.runs
        actors = plan(ray.cluster_resources(), self.backend, min(workers or left, left))
        self.cores = sum(GPU_WORTH if on_gpu else 1 for on_gpu in actors)
        try:
            for on_gpu in actors:
                self.start_actor(on_gpu)
            while left:
                ready, _ = ray.wait(list(self.calls), timeout=PATIENCE_SECONDS)
                if not ready and not any(actor.batch for actor in self.calls.values()):
                    log.warning("No Ray worker has started yet. Is the cluster busy?")
                for call in ready:
                    done = self.receive(call)
                    left -= len(done)
                    yield from done
        finally:
            for actor in self.calls.values():
                ray.kill(actor.handle)
