"""Where episodes come from: windows of a trace that is read once, or a generator's seeds."""

import logging
from collections import OrderedDict
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from gpuacs.build.problem import Problem
from gpuacs.build.setup import streams_of
from gpuacs.engine.codes import Dispatch
from gpuacs.envs.rollouts import Rollout, Slot
from gpuacs.envs.tasks import OFFERING, Task, check_whole
from gpuacs.errors import InputError, quoted
from gpuacs.inputs import Inputs
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.sources import ScenarioSource, as_scenario
from gpuacs.scenario.workload import TraceSettings
from gpuacs.simulation.preparation import Preparer
from gpuacs.text.units import TIME
from gpuacs.workload.arrays import MAX_ROWS

log = logging.getLogger("gpuacs")

WINDOWS_PER_LENGTH = 4  # so that each overlaps three quarters of the one before
KEPT_BYTES, KEPT_PROBLEMS = 2**28, 256
MOST_SEED = 2**31
MOST_DRAWS = 100

Key = tuple[int, int]  # the number of a window's first request, and the seed


class Episodes:
    """Makes the episodes of one scenario, and keeps the runs of some for when they come again."""

    def __init__(
        self, source: ScenarioSource | None, requests: int, visible: int | None, reward: str
    ) -> None:
        check_whole("requests", requests, MAX_ROWS)
        self.task = Task(visible, reward)
        self.scenario = scenario = as_scenario({} if source is None else source)
        self.preparer = Preparer(Inputs.read([scenario]))
        self.length, self.firsts = int(requests), range(1)
        if isinstance(workload := scenario.workload, TraceSettings):
            trace = self.preparer.inputs.trace(workload)
            submit = trace.frames.requests["submit"].to_numpy()
            self.offsets = submit - submit[:1]
            opens, closes = workload.shape(trace.format).window
            first, end = np.searchsorted(self.offsets, [opens, closes or np.inf]).tolist()
            end = end if workload.first is None else min(end, first + workload.first)
            if end == first:
                raise InputError("workload: has no requests to make an episode of")
            self.length = min(self.length, end - first)
            self.firsts = range(first, end - self.length + 1)
        self.example = self.prepare((self.firsts[0], scenario.seed))[1]
        if visible is None and not self.example.workload.has_ordinary_requests:
            raise InputError(
                "workload: has only elastic jobs, whose servers are found with their bandwidth, so "
                "Placement-v0 has nothing to choose. Use Queue-v0."
            )
        dispatch = scenario.scheduler.build().dispatch_code(False)
        if visible is None and dispatch in OFFERING:
            self.task = replace(self.task, dispatch=dispatch)
        elif visible is None and dispatch != Dispatch.HOST:
            log.warning("Placement-v0 offers requests greedily, not by %s.", dispatch.name.lower())
        is_fixed = isinstance(workload, TraceSettings) and not workload.depends_on_seed
        draws = self.example.matrix or len(streams_of(None, self.example))
        self.is_random = bool(draws) or not is_fixed
        self.kept: OrderedDict[Key, list[Rollout]] = OrderedDict()
        self.kept_bytes = 0
        self.prepared = lru_cache(maxsize=0 if self.is_random else KEPT_PROBLEMS)(self.prepare)

    def scenario_at(self, key: Key) -> Scenario:
        changes: dict[str, Any] = {"seed": key[1]}
        if isinstance(workload := self.scenario.workload, TraceSettings):
            window = TIME.spell(int(self.offsets[key[0]])), None
            changes["workload"] = workload.model_copy(
                update={"window": window, "first": self.length}
            )
        return self.scenario.model_copy(update=changes)

    def prepare(self, key: Key) -> tuple[Scenario, Problem]:
        problem = self.preparer.problem(scenario := self.scenario_at(key))[0]
        hosted = replace(problem.scheduler, dispatch="host", driver=None)
        return scenario, replace(problem, scheduler=hosted)

    def draw(self, random: np.random.Generator, options: dict[str, Any]) -> Key:
        """Choose an episode. `options` may fix its `first` request, or its `seed`."""
        for name in options.keys() - {"first", "seed"}:
            raise InputError(f"options: {quoted(name)} is not an option. There are first and seed.")
        firsts = self.firsts[:: max(1, self.length // WINDOWS_PER_LENGTH)]
        first = options.get("first", firsts[random.integers(len(firsts))])
        if first not in self.firsts:
            bounds = f"{self.firsts[0]:,} to {self.firsts[-1]:,}"
            raise InputError(f"options: first: {quoted(first)} is not a number from {bounds}")
        if not self.is_random:
            return int(first), 0
        return int(first), int(options.get("seed", random.integers(MOST_SEED)))

    def begin(
        self, slot: Slot, random: np.random.Generator, options: dict[str, Any] | None
    ) -> tuple[Key, Rollout]:
        """Draw an episode, and play it as far as its first decision."""
        for _ in range(MOST_DRAWS):
            if spares := self.kept.get(key := self.draw(random, options or {})):
                rollout = spares.pop()
                self.kept_bytes -= rollout.nbytes
                rollout.rewind(slot)
            else:
                rollout = Rollout(*self.prepared(key), self.task, slot)
            rollout.stepper.play(0)
            if not rollout.settle():
                slot.exchange.reward[0] = 0
                return key, rollout
            self.keep(key, rollout)
        raise InputError(
            f"none of {MOST_DRAWS} episodes has a decision to make, since no request can start. "
            "Run the scenario to see why its requests are rejected."
        )

    def keep(self, key: Key, rollout: Rollout) -> None:
        """Keep a run that is no longer in use, unless its episode is unlikely to come again."""
        if self.is_random or not rollout.can_rewind:
            return
        self.kept.setdefault(key, []).append(rollout)
        self.kept.move_to_end(key)
        self.kept_bytes += rollout.nbytes
        while self.kept_bytes > KEPT_BYTES:
            self.kept_bytes -= sum(each.nbytes for each in self.kept.popitem(last=False)[1])
