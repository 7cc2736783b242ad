"""The records of the stages before and after the event loop."""

from gpuacs.engine.language import Float64s, Int8s, Int32s, Int64s
from gpuacs.records import record


@record(frozen=True)
class Generator:
    """How a run draws its own workload. It is blank if the host has given the requests."""

    containers: int  # of each request
    bounds: Int64s  # the least and the greatest value of each `Stream`
    has_choices: int
    choices: Int64s  # a link's bandwidth is one of these, if the recipe lists them
    has_runtimes: int
    least_runtime: float  # this and the other three are factors of the walltime
    most_runtime: float
    has_deadlines: int
    least_deadline: float
    most_deadline: float
    gpu: Int64s  # of each container


@record(frozen=True)
class Setup:
    """What is needed to vet the requests, and to put them in queue order."""

    streams: Int64s  # the seeded state of each `Stream` that the run draws from
    cpu: int  # this and the next three are the most that one request can have
    slots: int  # the CPU in whole cores, as an elastic job's VMs need it
    ram: int
    gpu: int
    kinds: int
    largest: Int64s  # the CPU, memory and GPUs of a few servers, than which none is larger
    order: int
    size_maximums: int  # a size counts the maximums so many times,
    size_minimums: int  # and the minimums so many
    size_is_timed: int  # whether it is multiplied by the walltime
    weights: Int64s  # of CPU, memory and GPUs in a size


@record
class Arrivals:
    """What the setup has found out about each request."""

    status: Int8s  # when it arrives: WAITING or a rejection
    expiring: Int32s  # the requests that are rejected at their latest start, in that order
    draw: Int64s  # of each pod, for `random`
    deadlines: int = 0  # the length of `expiring`


@record(frozen=True)
class MeasureInputs:
    """What only the measuring reads. The runs of a series share it."""

    levels: int  # the length of `percents`
    percents: Float64s  # at which the delay is measured, besides the whole ones
    has_recorded: int
    recorded_start: Int64s  # of each request in its log, or NONE
    has_pieces: int
    earlier_pieces: Int64s  # see `Workload`


@record
class Measures:
    """What a finished run is reduced to, and the constants that this needs."""

    row: Float64s  # see `measure/row.py`
    given: MeasureInputs
    start: Int64s  # of each request's first attempt
    finish: Int64s  # of its last
    work: Int64s  # that it did, in microseconds at full speed
    killed: Int8s
    capacity: Float64s  # of each Gauge
    is_fill: int  # whether the run is a fill test
    is_slowed: int  # whether interference or virtualization can slow the requests
    may_end_late: int  # whether they are slowed or elastic
    host_cpu: float  # the CPU of all physical servers
