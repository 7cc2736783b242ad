"""All that a run reads and writes, as records of scalars and flat arrays."""

from dataclasses import dataclass
from typing import ClassVar

from gpuacs.engine.codes import NEVER, NONE, Stop
from gpuacs.engine.language import Float64s, Int8s, Int32s, Int64s
from gpuacs.engine.model import Cluster, Groups, Hierarchy, Policy, QueueIndexSettings, Requests
from gpuacs.engine.resources import FreeResources
from gpuacs.engine.scratch import Scratch


@dataclass
class Allocations:
    """Where pods and links are, and what they hold. Only started requests' rows are meaningful."""

    server: Int32s
    cpu: Int64s
    ram: Int64s
    cpu_step: Int8s  # tenths of the way from the maximum down to the minimum
    ram_step: Int8s
    bandwidth: Int64s
    hops: Int32s
    path: Int32s  # `max_hops` cables for each link, from its source


@dataclass
class Schedule:
    status: Int8s
    decided_at: Int64s  # the start, or the rejection
    order: Int32s
    started: int = 0
    rejected: int = 0


@dataclass
class Queue:
    """The waiting requests: a ring in queue order, closed by the extra entry `end`."""

    end: int
    after: Int32s
    before: Int32s
    levels: int
    level_start: Int32s
    marks: Int64s  # a tree of 32-bit words over the ranks, to find a newcomer's place
    summarised: Int8s  # whether the queue_index has an up-to-date summary of each word
    cursor: int  # the next request of this pass
    length: int = 0


@dataclass
class QueueIndex:
    """Summaries of the waiting requests and of what is free, for passes over a long queue."""

    least: Int64s
    tables: Int32s
    free: Int64s
    surveyed: int = NONE  # how many requests had started when `free` was found in this pass


@dataclass
class Running:
    """Running requests by a time of theirs: a heap of finishes, or a list of planned ends."""

    time: Int64s
    request: Int32s
    count: int = 0


@dataclass
class Backfill:
    """EASY's state. Its arrays are empty under any other dispatch."""

    planned: Running  # latest first
    shadow: FreeResources  # as at `horizon`, with the reservation booked
    reserved: Allocations
    horizon: int = NONE
    released: int = 0  # how many planned ends are at or before the horizon
    holder: int = NONE
    shadow_time: int = NEVER
    active: int = 0  # whether this pass has gone beyond a blocked head


@dataclass
class Profiles:
    """Each resource's booked amount over time: a sorted list of steps, somewhere in one arena."""

    first: Int32s
    steps: Int32s
    room: Int32s
    last_rise: Int64s  # no booking starts later
    time: Int64s
    booked: Int64s  # from this step's time until the next one's
    arena_size: int
    arena_used: int = 0


@dataclass
class Reservations:
    """The state of `reserve`. Its arrays are empty under any other dispatch."""

    profiles: Profiles
    capacity: Int64s  # of each profile
    window: FreeResources  # the least that is free during the booking being tried
    start: Int64s  # of each request's booking, or NONE
    need: Int64s  # of each profile, by the request in hand
    needed: Int32s  # the profiles that it needs
    used_cables: Int32s  # those ever booked
    needs: int = 0
    cables: int = 0
    trying: int = NONE  # the start being tried for the request at the queue's cursor
    next_start: int = NEVER
    ended_early: int = 0


@dataclass
class Timeline:
    """Each gauge integrated over at most `capacity` consecutive spans of time."""

    capacity: int
    start: Int64s
    area: Float64s  # GAUGES values a row
    rows: int = 0
    steps_per_row: int = 1
    steps_left: int = 0


@dataclass
class World:
    model: ClassVar[str | None] = None  # a world of `gpuacs.models` names its own

    features: int  # the optional parts of the engine that it needs
    cluster: Cluster
    groups: Groups
    hierarchy: Hierarchy
    requests: Requests
    policy: Policy
    index_settings: QueueIndexSettings
    live: FreeResources
    allocations: Allocations
    schedule: Schedule
    queue: Queue
    queue_index: QueueIndex
    finishes: Running
    backfill: Backfill
    reservations: Reservations
    timeline: Timeline
    scratch: Scratch
    failed_call: Float64s  # the server and the pod on which a user's placement failed
    now: int
    arrived: int = 0
    expired: int = 0  # how far `requests.expiring` has been read
    candidate: int = NONE
    done: int = Stop.NOT_YET
