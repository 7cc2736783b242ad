"""A fill test's curve: the GPUs allocated and stranded, against those offered so far.

It is noted as Weng et al. (USENIX ATC 2023) note it: after each request, in hundredths of a percent
of all GPUs, under the whole percent that has been offered.
"""

from gpuacs.engine.codes import WHOLE_GPU
from gpuacs.engine.language import compiled
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.requests import gpu_thousandths
from gpuacs.engine.stranding import FINER, allocated_gpu
from gpuacs.engine.world import World

HUNDREDTHS = 10_000  # of a percent, in the whole


@compiled
def rounded(top: int, bottom: int) -> int:
    """Divide, and round a half to the even number."""
    whole, twice_the_rest = top // bottom, 2 * (top % bottom)
    return whole + int(twice_the_rest + (whole & 1) > bottom)


@hook(Part.DEVICES)
def note_fill(world: World) -> None:
    """Note the state after the requests that have just arrived."""
    curve, capacity = world.fill, world.cluster.total_gpu * WHOLE_GPU
    while curve.noted < world.arrived:
        curve.offered += gpu_thousandths(world, curve.noted)
        curve.noted += 1
        percent = rounded(100 * curve.offered, capacity)
        if percent < curve.levels:
            curve.notes[percent] += 1
            curve.allocated[percent] += rounded(HUNDREDTHS * allocated_gpu(world), capacity)
            curve.stranded[percent] += rounded(HUNDREDTHS * world.stranding.total, capacity * FINER)
