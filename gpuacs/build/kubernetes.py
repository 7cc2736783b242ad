"""Building `Kubernetes` before the first event."""

from gpuacs.build.problem import Problem
from gpuacs.engine.state.kubernetes import Kubernetes


def new_kubernetes(problem: Problem) -> Kubernetes:
    return Kubernetes(0)
