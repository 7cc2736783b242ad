"""Calling a user's dispatch at each instant of a run."""

import copy
import heapq
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from time import perf_counter
from typing import Any

from gpuacs.backends.slices import SLICE_SECONDS, ProgressCallback, RunProgress
from gpuacs.backends.stepping import ARRIVED, NOW, RUNNING, WAITING, RunStopped, Stepper
from gpuacs.build.problem import Problem
from gpuacs.engine.codes import NEVER, Stop
from gpuacs.engine.world import World
from gpuacs.errors import InputError
from gpuacs.policies.code import PolicyCode
from gpuacs.scale import SECOND
from gpuacs.scheduling.state import State

MOST_IDLE_PASSES = 10**6  # in a row, with nothing running and nothing more to arrive


class Driver:
    """Runs one world under a user's dispatch, of which it makes a fresh copy."""

    def __init__(self, code: PolicyCode, arguments: dict[str, Any], problem: Problem) -> None:
        self.code, self.arguments, self.problem = code, arguments, problem
        self.original: Any = None

    def use_original(self) -> None:
        """Run the very object that the user passed, if no run has had it, so they can read it."""
        self.original, self.code.original = self.code.original, None

    def new_schedule(self) -> Callable[[State], object]:
        policy = self.code.traceable_value() if self.original is None else self.original
        arguments = copy.deepcopy(self.arguments)
        if isinstance(policy, type):
            policy, arguments = policy(**arguments), {}
        schedule: Callable[..., object] = getattr(policy, "schedule", policy)
        return partial(schedule, **arguments) if arguments else schedule

    def run(self, world: World, time_limit: float | None, watch: ProgressCallback | None) -> float:
        """Run the world to its end or its time limit, and return the seconds that it took."""
        began, stepper = perf_counter(), Stepper(world)
        state, schedule = State(self.problem, stepper), self.new_schedule()
        try:
            with suppress(RunStopped):
                self.make_passes(state, schedule, time_limit and began + time_limit, watch)
        except Exception as error:
            error.add_note(f"The dispatch {self.code.name} was called at {state.now:,.12g} s.")
            raise
        if world.done == Stop.FINISHED and world.queue.length:
            raise self.stuck(state, "nothing more will happen")
        stepper.read_scalars()
        if world.done == Stop.ASKING:
            world.done = Stop.NOT_YET  # as any run that is out of time
        return perf_counter() - began

    def make_passes(
        self,
        state: State,
        schedule: Callable[[State], object],
        deadline: float | None,
        watch: ProgressCallback | None,
    ) -> None:
        stepper, table, wakings = state._stepper, state._table, state._wakings
        count, idle, next_look = self.problem.requests.count, 0, 0.0
        while stepper.next_instant():
            table.now = now = stepper.words[NOW]
            state.now = now / SECOND
            schedule(state)
            words = stepper.words
            if wakings:
                while wakings and wakings[0] <= now:
                    heapq.heappop(wakings)
                stepper.wake_at(wakings[0] if wakings else NEVER)
                is_idle = not words[RUNNING] and words[WAITING] and words[ARRIVED] == count
                if (idle := idle + 1 if is_idle else 0) >= MOST_IDLE_PASSES:
                    raise self.stuck(state, f"it has woken {idle:,} times without starting any")
            if (clock := perf_counter()) >= next_look:
                next_look = clock + SLICE_SECONDS
                if watch:
                    watch(RunProgress(words[ARRIVED] - words[WAITING], count))
                if deadline is not None and clock >= deadline:
                    return

    def stuck(self, state: State, why: str) -> InputError:
        queue = state.queue
        others = f" and {len(queue) - 1:,} more" * (len(queue) > 1)
        return InputError(
            f"{self.code.location()}: the dispatch {self.code.name} left request {queue[0].name}"
            f"{others} waiting at {state.now:,.12g} s, and {why}. Start or reject every request, "
            "or ask for a later pass with state.wake_at(time)."
        )
