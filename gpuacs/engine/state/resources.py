"""The records of what is free."""

from gpuacs.engine.language import Int32s, Int64s
from gpuacs.records import record

JOURNAL = 256  # a power of two


@record
class Criterion:
    values: Int32s  # amounts, shifted to under 2^20
    squares: int = 0  # their sum of squares, repeats included


@record
class Candidates:
    """What a ranking sees of the servers, of the groups, or of one group's members."""

    cpu: Criterion
    ram: Criterion
    pods: Criterion
    bandwidth: Criterion
    gpu: Int32s
    count: int  # how many a ranking scans
    repeats: int = 0  # how many more follow, all equal to the last of those: the unused servers


@record
class FreeResources:
    """What is free, on each server and cable and in all.

    The live one is of the present. A backfilling dispatch has a view of the future too.
    """

    cpu: Int64s
    ram: Int64s
    extra: Int64s  # laid out as `Extras.capacity`
    cable: Int64s
    bandwidth: Int64s  # over each server's own cables
    seen: Candidates  # it alone has the free GPUs and the pod counts, which need no shift
    journal: Int32s  # a ring of the servers that changed last, for those who keep summaries
    total_cpu: int
    total_ram: int
    total_gpu: int
    credit: int = 0  # how far a cable may be overbooked. Shared cables refuse nothing.
    gpu_left_over: int = 0  # the thousandths that are free on GPUs that are partly used
    changes: int = 0
    booked_bandwidth: int = 0
    busy_servers: int = 0
    busy_cables: int = 0
