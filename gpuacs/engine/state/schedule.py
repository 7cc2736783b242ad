"""The records of what has been decided. Results are read from these."""

from gpuacs.engine.language import Float64s, Int8s, Int32s, Int64s
from gpuacs.records import record


@record
class Allocations:
    """Where pods and links are or last were, and what they hold. Only started requests' count."""

    server: Int32s
    cpu: Int64s
    ram: Int64s
    cpu_step: Int8s  # tenths of the way from the maximum down to the minimum
    ram_step: Int8s
    device: Int32s  # the GPUs of each pod, in a run that has `Devices`
    bandwidth: Int64s
    hops: Int32s
    path: Int32s  # `max_hops` cables for each link, from its source
    # The rest is for elastic jobs. A job's crossings begin at `levels` times its first pod.
    vm_bandwidth: Int64s  # of each job: what it reserves for each VM
    crossings: Int32s  # of each job: how many cables have some of its VMs on either side
    crossed: Int32s  # those cables
    below: Int32s  # and the VMs below each


@record
class Schedule:
    status: Int8s
    decided_at: Int64s  # the latest start, or the rejection
    order: Int32s  # how many starts came before that one
    planned_end: Int64s  # under `easy` and `reserve`
    option: Int32s  # of each elastic job: the one that it has, or would take now
    starts: int = 0


@record
class AttemptLog:
    """A row for each stop, in order."""

    capacity: int
    request: Int32s
    start: Int64s
    end: Int64s
    cause: Int8s
    count: int = 0


@record
class DetailLog:
    """More about each attempt, in a run in which requests can be interrupted or delayed."""

    capacity: int
    order: Int32s  # how many starts came before its own
    booked: Int64s  # when it took its servers, which may then have had to wake
    length: Int64s  # the time that it would have taken at full speed; the next three are parts
    restarting: Int64s
    checkpointing: Int64s
    kept: Int64s
    by_order: Int32s  # the row of each start, once energy has been measured
    count: int = 0


@record
class OutageLog:
    capacity: int
    time: Int64s
    unit: Int32s
    change: Int8s
    count: int = 0


@record
class AllocationLog:
    """What pods held in the attempts that were interrupted. A new attempt overwrites its rows."""

    capacity: int
    attempt: Int32s  # a row of the attempts' log
    server: Int32s
    cpu: Int64s
    ram: Int64s
    count: int = 0


@record
class MigrationLog:
    capacity: int
    trigger: Int32s  # the pod that was about to start
    pod: Int32s  # NONE if a whole node moved
    source: Int32s  # a node
    target: Int32s
    source_host: Int32s
    target_host: Int32s
    time: Int64s
    cpu: Int64s
    pause: Int64s
    count: int = 0


@record
class Logs:
    may_fill: int  # if so, the host makes them longer whenever one is half full
    attempts: AttemptLog
    allocations: AllocationLog
    migrations: MigrationLog
    details: DetailLog
    outages: OutageLog


@record
class Timeline:
    """Each gauge integrated over at most `capacity` consecutive spans of time."""

    capacity: int
    start: Int64s
    area: Float64s  # GAUGES values a row
    rows: int = 0
    steps_per_row: int = 1
    steps_left: int = 0
