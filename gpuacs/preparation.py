"""From scenarios to runs that are ready for the engine."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from gpuacs.engine.world import Demand
from gpuacs.inputs import Inputs
from gpuacs.packing.model import pack_demand
from gpuacs.packing.state import new_world
from gpuacs.results.run import Run
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.workload import Generated, Traced
from gpuacs.workload.generator import generate
from gpuacs.workload.table import Workload


class Preparer:
    """Makes runs. Consecutive ones share their data centre or workload, if it is the same."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.datacenter = lru_cache(maxsize=4)(inputs.datacenter)
        self.workload = lru_cache(maxsize=1)(self.build_workload)

    def build_workload(
        self, settings: Generated | Traced, seed: int, without_memory: bool
    ) -> tuple[Workload, Demand]:
        if isinstance(settings, Generated):
            workload = generate(settings.recipe(), seed)
        else:
            workload = self.inputs.traces[settings.trace].workload
        if without_memory:
            nothing = np.zeros_like(workload.ram_min)
            workload = replace(workload, ram_min=nothing, ram_max=nothing)
        return workload, pack_demand(workload)

    def __call__(self, scenario: Scenario) -> Run:
        settings = scenario.workload
        seed = scenario.seed if isinstance(settings, Generated) else 0
        workload, demand = self.workload(settings, seed, self.inputs.ignores_memory(scenario))
        datacenter = self.datacenter(scenario.datacenter)
        world = new_world(datacenter, workload, scenario.scheduler.build(), demand)
        return Run(scenario, datacenter, workload, world, self.inputs.hash_of(scenario))
