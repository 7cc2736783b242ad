"""All that a run reads and writes, as records of scalars and flat arrays.

Frozen records never change, and the runs of a batch share their arrays. Times are microseconds;
amounts are millicores, bytes and bit/s. A *link* joins two containers; a *cable* is physical.
"""

from dataclasses import dataclass

from gpuacs.engine.codes import NEVER, NONE
from gpuacs.engine.language import Float32s, Float64s, Int8s, Int32s, Int64s


@dataclass(frozen=True)
class Site:
    """The data centre."""

    servers: int
    radix: int  # half a fat-tree's k: the servers of a rack, and the uplinks of a switch
    max_hops: int
    cable_source: Int32s  # the end with the lower node id, so a server if either end is one
    cable_capacity: Int64s
    total_cpu: int
    total_ram: int
    cpu_shift: int  # scores see amounts shifted right by this many bits
    ram_shift: int
    bandwidth_shift: int
    per_cpu: float  # 1 / the largest server's shifted capacity, or 0 if there is none
    per_ram: float
    per_gpu: float


@dataclass(frozen=True)
class Elastic:
    """The demand for a resource that is granted between a minimum and a maximum."""

    request_min: Int64s
    pod_min: Int64s
    pod_max: Int64s
    container_min: Int64s
    container_max: Int64s


@dataclass(frozen=True)
class Demand:
    """The workload. Requests are numbered in order of arrival."""

    requests: int
    submit: Int64s
    walltime: Int64s
    duration: Int64s  # the runtime, cut at the walltime; only the finish event may read it
    first_pod: Int32s  # request r has pods first_pod[r] .. first_pod[r + 1] - 1
    first_link: Int32s
    first_member: Int32s  # likewise a pod's entries in `members`
    members: Int32s  # containers, pod by pod
    cpu: Elastic
    ram: Elastic
    request_gpu: Int64s
    pod_gpu: Int64s
    link_source: Int32s  # a pod
    link_target: Int32s
    link_min: Int64s
    link_max: Int64s
    deadlines: int
    expiring: Int32s  # the requests with a deadline that can be met, by latest start
    latest_start: Int64s  # of each entry in `expiring`


@dataclass(frozen=True)
class Policy:
    """The scheduler, and what the host has worked out for it."""

    placement: int
    dispatch: int
    routing: int
    cpu_weight: float
    ram_weight: float
    fragmentation_weight: float
    bandwidth_weight: float
    on_arrival: Int8s  # the Fate of each request when it arrives: WAITING or a rejection
    rank: Int32s  # each request's place in queue order
    by_rank: Int32s


@dataclass
class Ledger:
    """What is free, on each server and cable and in all."""

    cpu: Int64s
    ram: Int64s
    gpu: Int32s
    pods: Int32s
    cable: Int64s
    bandwidth: Int64s  # over each server's own cables
    coarse_cpu: Int32s  # the shifted amounts that scores see
    coarse_ram: Int32s
    coarse_bandwidth: Int32s
    total_cpu: int
    total_ram: int
    total_gpu: int
    booked_bandwidth: int = 0
    busy_servers: int = 0
    busy_cables: int = 0


@dataclass
class Embedding:
    """Where pods and links are, and what they hold. Only started requests' rows are meaningful."""

    server: Int32s
    cpu: Int64s
    ram: Int64s
    cpu_step: Int8s  # tenths of the way from the maximum down to the minimum
    ram_step: Int8s
    bandwidth: Int64s
    hops: Int8s
    path: Int32s  # `max_hops` cables for each link, from its source


@dataclass
class Schedule:
    fate: Int8s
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
    cursor: int  # the next request of this pass
    length: int = 0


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
    shadow: Ledger  # as at `horizon`, with the reservation booked
    reserved: Embedding
    horizon: int = NONE
    released: int = 0  # how many planned ends are at or before the horizon
    holder: int = NONE
    shadow_time: int = NEVER
    active: int = 0  # whether this pass has gone beyond a blocked head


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
class Scratch:
    """Working space, with no meaning between two pods."""

    room: Int32s
    score: Float32s
    priority: Int32s
    per_thread: Int64s
    per_group: Int64s


@dataclass
class World:
    site: Site
    demand: Demand
    policy: Policy
    live: Ledger
    embedding: Embedding
    schedule: Schedule
    queue: Queue
    finishes: Running
    backfill: Backfill
    timeline: Timeline
    scratch: Scratch
    now: int
    arrived: int = 0
    expired: int = 0  # how far `demand.expiring` has been read
    candidate: int = NONE
    done: int = 0
