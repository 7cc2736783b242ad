"""Actors that draw batches from one backlog, and are replaced when they are lost."""

import logging
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from time import monotonic, sleep
from typing import Any

import ray
from ray.exceptions import RayActorError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from gpuacs.engine.features import Feature
from gpuacs.errors import InputError
from gpuacs.inputs import Inputs
from gpuacs.scenario.model import Scenario
from pipeline.errors import PipelineError, gist
from pipeline.execution import host
from pipeline.execution.backlog import MOST_DEATHS, Backlog
from pipeline.execution.nodes import Nodes, Seat
from pipeline.execution.shift import Answer
from pipeline.execution.worker import FEWEST_FOR_A_GPU, Outcome

log = logging.getLogger("gpuacs")

BATCH_SECONDS = 0.3  # a call costs a few milliseconds; much longer batches end unevenly
CALL_SECONDS = 0.005  # of the driver's, which all the actors share
GPU_BATCH = 4096  # its actor splits it as memory requires
GPU_WORTH = 4  # in cores: its actor prepares and measures every run on one
LOOK_SECONDS = 1.0  # between looks at the cluster's nodes
PATIENCE_SECONDS = 30.0  # before the first word that nothing is running
PLACING_SECONDS = 120.0  # after which an actor that has not got its seat tries another
SILENCE_SECONDS = 120.0  # past the time limit, after which an actor that does not answer is lost

Ended = list[tuple[int, Outcome]]


class Stage(Enum):
    PLACING = auto()
    STARTING = auto()
    WORKING = auto()


@dataclass(eq=False)
class Actor:
    handle: Any
    seat: Seat
    on_gpu: bool
    stage: Stage = Stage.PLACING
    batch: list[int] = field(default_factory=list)  # the runs that it has not answered for
    batch_size: int = 1
    sent: int = 0
    sent_at: float = 0.0
    called_at: float = 0.0

    @property
    def uses_gpu(self) -> bool:
        return self.on_gpu and self.sent >= FEWEST_FOR_A_GPU


class Pool:
    """Each actor has one call and one batch in flight, and no more."""

    scenario_of: Callable[[int], Scenario]

    def __init__(
        self,
        inputs: Inputs,
        backend: str,
        features: Feature | None,
        time_limit: float | None,
        workers: int | None,
    ) -> None:
        self.backend, self.features, self.time_limit = backend, features, time_limit
        self.inputs, self.most = ray.put(inputs), workers or sys.maxsize
        self.installation, self.nodes = host.installation(), Nodes(backend)
        ray.cloudpickle.register_pickle_by_value(host)  # type: ignore[no-untyped-call]
        self.actor_class: Any = ray.remote(host.Host)
        self.backlog = Backlog([])
        self.calls: dict[Any, Actor] = {}
        self.has_more = False  # whether other runs will follow those of the backlog
        self.idle: list[Actor] = []  # they wait for those
        self.benched: list[Actor] = []  # each holds a broken GPU, so that no other is given it
        self.gpu_fault = "Ray finds no GPU"
        self.passed_over: dict[str, float] = {}  # when each node last had no room for an actor
        self.worked_at, self.patience = monotonic(), PATIENCE_SECONDS

    def call(self, actor: Actor, method: str, *arguments: Any) -> None:
        actor.called_at = monotonic()
        self.calls[getattr(actor.handle, method).remote(*arguments)] = actor

    def hire(self, seat: Seat) -> None:
        handle = self.actor_class.options(
            num_cpus=1,
            num_gpus=int(seat.has_gpu),
            scheduling_strategy=NodeAffinitySchedulingStrategy(seat.node, soft=False),
        ).remote()
        self.call(Actor(handle, seat, seat.has_gpu), "identify")

    def feed(self, actor: Actor) -> None:
        """With nothing to come for it, an actor ends, and so frees its core for other users."""
        staff = actor, *self.calls.values(), *self.idle
        cores = sum(GPU_WORTH if each.on_gpu else 1 for each in staff)
        fair_share = -(-len(self.backlog) * (GPU_WORTH if actor.on_gpu else 1) // cores)
        size = min(GPU_BATCH if actor.on_gpu else actor.batch_size, fair_share)
        if batch := self.backlog.take(size):
            actor.batch, actor.sent, actor.sent_at = batch, len(batch), monotonic()
            self.call(actor, "work", list(map(self.scenario_of, batch)))
        elif self.has_more:
            self.idle.append(actor)
        else:
            ray.kill(actor.handle)

    def wake(self) -> None:
        while self.idle and self.backlog:
            self.feed(self.idle.pop())

    def lose(self, actor: Actor, cause: str) -> Ended:
        ray.kill(actor.handle)
        self.nodes.note_death(actor.seat, actor.stage != Stage.WORKING, actor.uses_gpu, cause)
        if not actor.batch:
            return []
        log.info("A worker at %s was lost: %s", actor.seat.address, cause)
        if not self.backlog.is_to_blame(actor.batch):
            return []
        error = f"its worker died {MOST_DEATHS} times. The last time: {cause}"
        return [(actor.batch[0], Outcome("failed", error))]

    def admit(self, actor: Actor, installation: str) -> None:
        if installation != self.installation:
            ray.kill(actor.handle)
            why = f"it has {installation}, and this is {self.installation}"
            self.nodes.leave_out(actor.seat, why)
            return
        actor.stage = Stage.STARTING
        gpu = actor.on_gpu, self.backend == "gpu", actor.seat.host_bytes
        self.call(actor, "start", self.inputs, self.features, self.time_limit, *gpu)

    def heed(self, actor: Actor, answer: Answer) -> Ended:
        actor.stage = Stage.WORKING
        self.nodes.note_answer(actor.seat, actor.uses_gpu and bool(answer.outcomes))
        if answer.gpu_fault:
            actor.on_gpu, self.gpu_fault = False, answer.gpu_fault
            rest = "" if self.backend == "gpu" else ", and its actor uses a core"
            log.warning("A GPU is left out%s. At %s, %s", rest, actor.seat.address, self.gpu_fault)
            if self.backend == "gpu":
                self.benched.append(actor)
                return []
        ended = list(zip(actor.batch, answer.outcomes, strict=False))
        actor.batch = actor.batch[len(ended) :]
        if answer.is_stuck:
            ray.kill(actor.handle)
            self.backlog.give_back(actor.batch)
        elif actor.batch and not answer.is_idle:
            self.call(actor, "work", [])
        else:
            pace = (actor.sent - len(actor.batch)) / (monotonic() - actor.sent_at)
            self.backlog.give_back(actor.batch)
            seconds = max(BATCH_SECONDS, len(self.calls) * CALL_SECONDS)
            actor.batch_size = max(1, min(4 * actor.sent, int(pace * seconds)))
            self.feed(actor)
        return ended

    def receive(self, call: Any) -> Ended:
        actor = self.calls.pop(call)
        try:
            answer = ray.get(call)
        except RayError as error:
            return self.lose(actor, cause_of(error))
        if actor.stage != Stage.PLACING:
            return self.heed(actor, answer)
        self.admit(actor, answer)
        return []

    def silent(self, stage: Stage, seconds: float) -> list[Any]:
        since = monotonic() - seconds
        return [c for c, a in self.calls.items() if a.stage == stage and a.called_at < since]

    def actors(self) -> list[Actor]:
        return [*self.calls.values(), *self.idle, *self.benched]

    def staff(self) -> None:
        """Fill the empty seats, as far as there is work for them."""
        self.wake()
        empty = self.nodes.seats() - Counter(actor.seat for actor in self.actors())
        if not self.calls and not empty and self.benched:
            raise InputError(f"backend: gpu cannot be used: {self.gpu_fault}")
        if not self.calls and not empty and self.nodes.is_any_left_out:
            raise PipelineError(f"No node is left to run on: {[*self.nodes.left_out.values()][-1]}")
        for call in self.silent(Stage.PLACING, PLACING_SECONDS)[: empty.total()]:
            actor = self.calls.pop(call)  # others have its node's cores, so it tries another node
            ray.kill(actor.handle)
            self.passed_over[actor.seat.node] = monotonic()
        unfed = sum(not actor.batch for actor in self.calls.values())
        room = max(0, min(self.most - len(self.calls), len(self.backlog) - unfed))
        best = sorted(
            empty.elements(), key=lambda s: (self.passed_over.get(s.node, 0), not s.has_gpu)
        )
        for seat in best[:room]:
            self.hire(seat)

    def say_if_stalled(self) -> None:
        since = monotonic() - LOOK_SECONDS - PATIENCE_SECONDS
        if any(actor.batch and actor.called_at > since for actor in self.calls.values()):
            self.worked_at, self.patience = monotonic(), PATIENCE_SECONDS
        elif (waited := monotonic() - self.worked_at) > self.patience:
            self.patience += min(self.patience, 600)
            stages, wanted = {a.stage for a in self.calls.values()}, self.backend == "gpu"
            why = f"the cluster has no free {'GPU' if wanted else 'core'}"
            if Stage.STARTING in stages:
                why = "workers are starting, and may be compiling the engine"
            elif Stage.WORKING in stages:
                why = "the workers do not answer"
            log.warning("No worker has run anything for %.0f s: %s. Still waiting.", waited, why)

    def look_around(self) -> Ended:
        limit, ended = self.time_limit, []
        for call in self.silent(Stage.WORKING, limit + SILENCE_SECONDS) if limit else ():
            ended += self.lose(self.calls.pop(call), "it stopped answering")
        if self.calls or self.backlog:
            self.staff()
        self.say_if_stalled()
        return ended

    def outcomes(
        self, runs: Any, scenario_of: Callable[[int], Scenario], has_more: bool
    ) -> Iterator[Ended]:
        """These runs' outcomes as they come, and an empty list at least every second."""
        if self.backend == "gpu" and not self.nodes.seats():
            raise InputError(f"backend: gpu cannot be used: {self.gpu_fault}")
        self.backlog, self.scenario_of, self.has_more = Backlog(runs), scenario_of, has_more
        self.worked_at, look_at = monotonic(), 0.0
        while self.backlog or any(actor.batch for actor in self.calls.values()):
            for call in ready_among(list(self.calls)) if look_at else ():
                yield self.receive(call)
            if monotonic() >= look_at:
                yield self.look_around()
                look_at = monotonic() + LOOK_SECONDS

    def close(self) -> None:
        for actor in self.actors():
            ray.kill(actor.handle)


def ready_among(calls: list[Any]) -> list[Any]:
    """All that are ready, after waiting a little for one."""
    if not calls:
        sleep(LOOK_SECONDS / 4)
        return []
    ray.wait(calls, timeout=LOOK_SECONDS / 4)
    return list(ray.wait(calls, num_returns=len(calls), timeout=0)[0])


def cause_of(error: RayError) -> str:
    """Ray's messages run to many lines. That of a dead actor has the cause in its last."""
    if isinstance(error, RayTaskError):
        return f"{type(error.cause).__name__}: {gist(error.cause)}"
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return gist(lines[-1 if isinstance(error, RayActorError) else 0].partition(" Worker exit")[0])
