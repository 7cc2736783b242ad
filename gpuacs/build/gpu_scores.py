"""Building `GpuScores` before the first event."""

from gpuacs.build.problem import Problem
from gpuacs.engine.state.gpu_scores import GpuScores


def new_gpu_scores(problem: Problem) -> GpuScores:
    return GpuScores(1)
