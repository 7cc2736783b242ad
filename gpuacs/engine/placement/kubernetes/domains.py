"""Constraints between pods, over domains such as hosts and zones."""

from gpuacs.engine.codes import ThreadGroup
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.world import World


@hook(Part.KUBERNETES)
def filter_domains(
    world: World, view: FreeResources, limit: FreeResources, pod: int, threads: ThreadGroup
) -> None:
    """Take the servers on which the pod would break a constraint out of the mask."""
