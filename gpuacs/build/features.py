"""Which optional parts of the engine a run needs."""

from gpuacs.datacenter.table import Datacenter
from gpuacs.engine.codes import Dispatch, Placement
from gpuacs.engine.features import Feature
from gpuacs.engine.placement.blocks import FEWEST_SERVERS


def features_for(datacenter: Datacenter, grouped: bool, placement: int, dispatch: int) -> Feature:
    large = datacenter.servers >= FEWEST_SERVERS
    uses = {
        Feature.GRAPHS: datacenter.radix == 0 and datacenter.servers > 1,
        Feature.RESERVE: dispatch == Dispatch.RESERVE,
        Feature.RANKINGS: grouped or placement == Placement.AHP_PUBLISHED,
        Feature.INDEX: large and placement == Placement.TOPSIS and not grouped,
    }
    return Feature(sum(feature.value for feature, used in uses.items() if used))
