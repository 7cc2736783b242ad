"""The parts of a scenario, built and ready to be packed as a world of neighbours."""

from dataclasses import dataclass

from gpuacs.engine.model import Demand
from gpuacs.packing.leases import Leases
from gpuacs.packing.model import Scheduler
from gpuacs.packing.site import PackedDatacenter
from gpuacs.workload.matrix import Matrix
from gpuacs.workload.table import Workload


@dataclass(frozen=True, eq=False)
class Plan:
    """All that a world is made from. At most one of the matrix and the leases is given."""

    packed: PackedDatacenter
    workload: Workload
    demand: Demand
    scheduler: Scheduler
    seed: int
    matrix: Matrix | None
    leases: Leases | None
