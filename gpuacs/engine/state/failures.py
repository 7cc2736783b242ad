"""The records of what fails, what that costs a request, and servers that sleep."""

from gpuacs.engine.language import Float64s, Int8s, Int32s, Int64s
from gpuacs.engine.state.running import Heap
from gpuacs.records import record


@record(frozen=True)
class OutageTable:
    """What can fail. A *unit* is a node of the network, or after all those a cable."""

    listed: int  # how many events are known before the run
    time: Int64s  # ascending
    unit: Int32s
    change: Int8s  # 1 if it goes down, and -1 if it comes up
    drawn: int  # how many units fail at random
    drawn_unit: Int32s
    mtbf: Float64s  # of each of those
    repair: Float64s
    first_cable: Int32s  # each unit's entries in `cables`. A server has none.
    cables: Int32s
    size: Int64s  # of each server, as `Restarts.by_gpu` says


@record
class Outages:
    is_used: int
    table: OutageTable
    due: Heap  # the next event of each unit that fails at random
    draws: Int64s  # how many each of those has had. It is down while that is even.
    down: Int32s  # of each server: how many outages it is in
    cable_down: Int32s
    listed_passed: int = 0
    passed: int = 0
    servers_down: int = 0
    cables_down: int = 0
    size_down: int = 0
    in_vain: int = 0  # the events in a row during which requests waited and none ran


@record
class Restarts:
    """The work that requests keep when they are interrupted, and what that costs them."""

    is_used: int
    by_gpu: int  # whether a request's size is its GPUs, and not its CPU
    overtime: int  # how long an attempt may pass its walltime
    cost: int  # of a checkpoint
    restart: int  # after a failure or a requeue
    resume: int  # after a suspension
    has_intervals: int
    interval: Int64s  # of each request: its work between checkpoints, or 0 if it makes none
    saved: Int64s
    owed: Int64s  # the time with which its next attempt begins, or its present one began
    length: Int64s  # of its present attempt, at full speed
    served: Int64s  # the time for which its earlier attempts ran
    fruitless: Int32s  # its failures since it last saved anything


@record
class Sleep:
    """Servers that power down when they have been empty for a while."""

    is_used: int
    after: int
    wake: int
    pods: Int32s  # of running requests, on each server
    asleep_at: Int64s  # unless it gets a pod before
    awake_at: Int64s
    delay: Int64s  # of each running request, from its booking until its servers were awake
