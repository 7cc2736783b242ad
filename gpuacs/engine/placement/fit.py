"""Worst fit prefers the candidate with the most left, best fit the least, and first fit any."""

import numpy as np

from gpuacs.engine.codes import ThreadGroup
from gpuacs.engine.language import compiled
from gpuacs.engine.state.inputs import Scale
from gpuacs.engine.state.resources import Candidates
from gpuacs.engine.threads import share
from gpuacs.engine.world import World

WORST, BEST, FIRST = 1.0, -1.0, 0.0
OFFSET = np.float32(3.5)  # three shares add up to 3 at most, so no score is negative


@compiled
def score(
    world: World, seen: Candidates, scale: Scale, sign: float, end: int, threads: ThreadGroup
) -> None:
    per_cpu, per_ram = np.float32(sign * scale.per_cpu), np.float32(sign * scale.per_ram)
    per_gpu = np.float32(sign * scale.per_gpu)
    for index in share(end, threads):
        world.scratch.score[index] = OFFSET + (
            np.float32(seen.cpu.values[index]) * per_cpu
            + np.float32(seen.ram.values[index]) * per_ram
            + np.float32(seen.gpu[index]) * per_gpu
        )
