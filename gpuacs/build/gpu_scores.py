"""Building `GpuScores` before the first event."""

from gpuacs.build.memory import blank
from gpuacs.build.problem import Problem
from gpuacs.engine.state.gpu_scores import GpuScores
from gpuacs.engine.state.inputs import Extras


def new_gpu_scores(problem: Problem) -> GpuScores:
    return GpuScores(1)


def class_rows(problem: Problem) -> Extras:
    """Return the further resources that the run's placement needs. They are the last rows."""
    return blank(Extras)
