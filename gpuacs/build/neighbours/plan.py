"""The parts of a scenario, built and ready to be packed as a world of neighbours."""

from dataclasses import dataclass

from gpuacs.build.cluster import PackedDatacenter
from gpuacs.build.leases import Leases
from gpuacs.build.model import Scheduler
from gpuacs.engine.model import Requests
from gpuacs.workload.matrix import Matrix
from gpuacs.workload.table import Workload


@dataclass(frozen=True, eq=False)
class Plan:
    """All that a world is made from. At most one of the matrix and the leases is given."""

    packed: PackedDatacenter
    workload: Workload
    requests: Requests
    scheduler: Scheduler
    seed: int
    matrix: Matrix | None
    leases: Leases | None
