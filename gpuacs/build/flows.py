"""Building `Flows` before the first event."""

from gpuacs.build.problem import Problem
from gpuacs.engine.state.flows import Flows


def new_flows(problem: Problem) -> Flows:
    return Flows(1)
