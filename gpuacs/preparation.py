"""From scenarios to runs that are ready for the engine."""

import hashlib
import json
import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from gpuacs.engine.world import Demand
from gpuacs.packing.model import pack_demand
from gpuacs.packing.state import new_world
from gpuacs.results.run import Run
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.workload import Generated, Traced
from gpuacs.text.units import MEMORY
from gpuacs.workload.generator import generate
from gpuacs.workload.table import Workload
from gpuacs.workload.trace import Trace, read_trace

log = logging.getLogger("gpuacs")


def ignores_memory(scenario: Scenario, trace: Trace) -> bool:
    """A batch log states no machine's memory, so its jobs' counts only where servers have some."""
    return trace.is_batch_log and MEMORY.parse(scenario.datacenter.server.ram) == 0


def read_traces(scenarios: list[Scenario]) -> dict[str, Trace]:
    """Every trace that the scenarios name, by path. What was skipped or assumed is logged once."""
    traces: dict[str, Trace] = {}
    notes: dict[str, None] = {}
    for scenario in scenarios:
        if isinstance(scenario.workload, Traced):
            path = Path(scenario.workload.trace)
            if str(path) not in traces:
                traces[str(path)] = read_trace(path)
            trace = traces[str(path)]
            notes |= {f"{path.name}: {note}": None for note in trace.workload.notes}
            if ignores_memory(scenario, trace) and trace.workload.ram_max.any():
                notes[
                    f"{path.name}: jobs' memory is ignored until datacenter.server.ram is set"
                ] = None
    for note in notes:
        log.warning("%s", note)
    return traces


def input_hash(scenario: Scenario, traces: Mapping[str, Trace]) -> str:
    """A hash of the settings, in which a trace counts by its content and not by its path."""
    settings = scenario.settings()
    if isinstance(scenario.workload, Traced):
        settings["workload"]["trace"] = traces[scenario.workload.trace].digest
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()


class Preparer:
    """Makes runs. Consecutive ones share their data centre or workload, if it is the same."""

    def __init__(self, traces: Mapping[str, Trace]) -> None:
        self.traces = traces
        self.datacenter = lru_cache(maxsize=4)(lambda settings: settings.build())
        self.workload = lru_cache(maxsize=1)(self.build_workload)

    def build_workload(
        self, settings: Generated | Traced, seed: int, without_memory: bool
    ) -> tuple[Workload, Demand]:
        if isinstance(settings, Generated):
            workload = generate(settings.recipe(), seed)
        else:
            workload = self.traces[settings.trace].workload
        if without_memory:
            nothing = np.zeros_like(workload.ram_min)
            workload = replace(workload, ram_min=nothing, ram_max=nothing)
        return workload, pack_demand(workload)

    def __call__(self, scenario: Scenario) -> Run:
        settings = scenario.workload
        if isinstance(settings, Traced):
            without_memory = ignores_memory(scenario, self.traces[settings.trace])
            workload, demand = self.workload(settings, 0, without_memory)
        else:
            workload, demand = self.workload(settings, scenario.seed, False)
        datacenter = self.datacenter(scenario.datacenter)
        world = new_world(datacenter, workload, scenario.scheduler.build(), demand)
        return Run(scenario, datacenter, workload, world, input_hash(scenario, self.traces))
