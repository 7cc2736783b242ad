"""Actors that draw batches from one backlog, and are replaced when they are lost."""

import logging
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from time import monotonic, sleep
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from gpuacs.engine.parts import Part
from gpuacs.errors import InputError
from gpuacs.inputs import Inputs
from gpuacs.scenario.model import Scenario
from pipeline.errors import PipelineError
from pipeline.execution import host
from pipeline.execution.actor import Actor, Stage, cause_of, demand_on
from pipeline.execution.backlog import MOST_DEATHS, Backlog
from pipeline.execution.nodes import Nodes, Seat
from pipeline.execution.pace import GPU_BATCH, GpuPace
from pipeline.execution.runner import FEWEST_FOR_A_GPU, Outcome
from pipeline.execution.shift import Answer
from pipeline.execution.stall import LOOK_SECONDS, Stall

log = logging.getLogger("gpuacs")

PLACING_SECONDS = 120.0  # after which an actor that has not got its seat tries another
SILENCE_SECONDS = 120.0  # past the time limit, after which an actor that does not answer is lost

Ended = list[tuple[int, Outcome]]


class Pool:
    """Each actor has one call and one batch in flight, and no more.

    Under `auto`, cores that run out of work do again what a GPU is still doing. Both give the same
    results, so the first to answer counts, and no one waits for a GPU that was misjudged.
    """

    scenario_of: Callable[[int], Scenario]

    def __init__(
        self,
        inputs: Inputs,
        backend: str,
        parts: Part,
        time_limit: float | None,
        workers: int | None,
        is_timing: bool,
    ) -> None:
        self.is_timing = is_timing  # then a core's result cannot stand in for a GPU's
        self.backend, self.parts, self.time_limit = backend, parts, time_limit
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
        self.stall = Stall(backend)
        self.paces: dict[Seat, GpuPace] = defaultdict(GpuPace)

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

    def next_batch(self, actor: Actor) -> tuple[list[int], bool]:
        """Runs for an actor, at most its fair share, and whether they go to its GPU."""
        backlog, others = self.backlog, [*self.calls.values(), *self.idle]
        if self.backend == "gpu" and backlog.waiting:
            return backlog.take(min(GPU_BATCH, -(-backlog.waiting // (len(others) + 1)))), True
        if self.backend == "auto" and actor.has_gpu:
            demand = demand_on(actor, others, backlog.waiting)
            if size := self.paces[actor.seat].batch_size(demand, monotonic()):
                batch = backlog.take(size)
                if is_enough := len(batch) >= FEWEST_FOR_A_GPU:  # a returned piece may be fewer
                    backlog.share(batch)
                return batch, is_enough
        fair_share = -(-len(backlog) // (len(others) + 1))
        return backlog.take_for_core(min(actor.core_batch_size, fair_share)), False

    def feed(self, actor: Actor) -> None:
        """With nothing to come for it, an actor ends, and so frees its core for other users."""
        actor.batch, actor.uses_gpu = self.next_batch(actor)
        if actor.batch:
            actor.backlog, actor.sent, actor.sent_at = self.backlog, len(actor.batch), monotonic()
            self.call(actor, "work", list(map(self.scenario_of, actor.batch)), actor.uses_gpu)
        elif self.has_more:
            self.idle.append(actor)
        else:
            ray.kill(actor.handle)

    def wake(self) -> None:
        while self.idle and self.backlog:
            self.feed(self.idle.pop())

    def owed(self, actor: Actor, runs: list[int]) -> list[int]:
        """Those of its runs that no other actor has taken over."""
        is_shared = actor.uses_gpu and self.backend == "auto"
        return actor.backlog.withdraw(runs) if is_shared else runs

    def settle(self, actor: Actor, outcomes: list[Outcome]) -> Ended:
        """The outcomes that count. A run that timed out on a GPU goes to a core instead."""
        ended = list(zip(actor.batch, outcomes, strict=False))
        actor.batch = actor.batch[len(ended) :]
        slow = {run: None for run, each in ended if each.is_gpu_timeout and not self.is_timing}
        actor.backlog.give_to_cores(self.owed(actor, list(slow)))
        return [(run, each) for run, each in ended if run not in slow and actor.backlog.finish(run)]

    def note_gpu_pace(self, actor: Actor, outcomes: list[Outcome]) -> None:
        now, done = monotonic(), [each.summary for each in outcomes if each.status == "ok"]
        longest = max((s["engine_seconds"] for s in done if s["backend"] == "gpu"), default=0)
        self.paces[actor.seat].note(actor.sent, len(done), now - actor.sent_at, longest, now)

    def lose(self, actor: Actor, cause: str) -> Ended:
        ray.kill(actor.handle)
        self.nodes.note_death(actor.seat, actor.stage != Stage.WORKING, actor.uses_gpu, cause)
        if not actor.batch:
            return []
        log.info("A worker at %s was lost: %s", actor.seat.address, cause)
        actor.batch = self.owed(actor, actor.batch)
        if not actor.backlog.is_to_blame(actor.batch):
            return []
        error = f"its worker died {MOST_DEATHS} times. The last time: {cause}"
        return self.settle(actor, [Outcome("failed", error)])

    def admit(self, actor: Actor, installation: str) -> None:
        if installation != self.installation:
            ray.kill(actor.handle)
            why = f"it has {installation}, and this is {self.installation}"
            self.nodes.leave_out(actor.seat, why)
            return
        actor.stage = Stage.STARTING
        gpu = actor.has_gpu, self.backend == "gpu", actor.seat.host_bytes
        self.call(actor, "start", self.inputs, self.parts, self.time_limit, *gpu)

    def heed(self, actor: Actor, answer: Answer) -> Ended:
        actor.stage = Stage.WORKING
        self.nodes.note_answer(actor.seat, actor.uses_gpu and bool(answer.outcomes))
        if answer.gpu_fault:
            actor.has_gpu, self.gpu_fault = False, answer.gpu_fault
            rest = "" if self.backend == "gpu" else ", and its actor uses a core"
            log.warning("A GPU is left out%s. At %s, %s", rest, actor.seat.address, self.gpu_fault)
            if self.backend == "gpu":
                self.benched.append(actor)
                return []
        ended = self.settle(actor, answer.outcomes)
        if actor.batch and not (answer.is_idle or answer.is_stuck):
            self.call(actor, "work", [])
            return ended
        if not actor.uses_gpu:
            actor.note_core_pace(len(self.calls))
        elif actor.has_gpu:
            self.note_gpu_pace(actor, answer.outcomes)
        actor.backlog.give_back(self.owed(actor, actor.batch))
        if answer.is_stuck:
            ray.kill(actor.handle)
        else:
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

    def look_around(self) -> Ended:
        limit, ended = self.time_limit, []
        for call in self.silent(Stage.WORKING, limit + SILENCE_SECONDS) if limit else ():
            ended += self.lose(self.calls.pop(call), "it stopped answering")
        if self.calls or self.backlog:
            self.staff()
        self.stall.look_at(self.calls.values())
        return ended

    def outcomes(
        self, runs: Any, scenario_of: Callable[[int], Scenario], has_more: bool
    ) -> Iterator[Ended]:
        """These runs' outcomes as they come, and an empty list at least every second."""
        if self.backend == "gpu" and not self.nodes.seats():
            raise InputError(f"backend: gpu cannot be used: {self.gpu_fault}")
        self.backlog, self.scenario_of, self.has_more = Backlog(runs), scenario_of, has_more
        self.stall.worked_at, look_at = monotonic(), 0.0
        while self.backlog.unfinished:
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
