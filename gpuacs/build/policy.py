"""The read-only record of a scheduler."""

import numpy as np

from gpuacs.build.problem import Problem
from gpuacs.engine.codes import OnNoRoute, Overrun, Routing
from gpuacs.engine.state.inputs import Policy


def pack_policy(problem: Problem, filters: bool, has_rules: bool) -> Policy:
    scheduler = problem.scheduler
    cpu, ram, fragmentation, bandwidth = (w / sum(scheduler.weights) for w in scheduler.weights)
    return Policy(
        placement=scheduler.placement_code.value,
        dispatch=problem.dispatch.value,
        priority=scheduler.priority.value,
        routing=Routing[scheduler.routing.upper()].value,
        on_no_route=OnNoRoute[scheduler.on_no_route.upper()].value,
        overrun=Overrun[scheduler.overrun.upper()].value,
        filters=int(filters),
        spreads=int(problem.spreads),
        has_rules=int(has_rules),
        epoch=problem.rules.epoch,
        cpu_weight=cpu,
        ram_weight=ram,
        fragmentation_weight=fragmentation,
        bandwidth_weight=bandwidth,
        parameters=np.array(scheduler.parameters, np.float64),
        order_parameters=np.array(scheduler.order_parameters, np.float64),
        plugin=scheduler.plugin,
        driver=scheduler.driver and scheduler.driver(problem),
    )
