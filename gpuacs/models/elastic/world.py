"""All that an elastic run reads and writes. Times are microseconds, and bandwidths bit/s."""

from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar

from gpuacs.engine.codes import Stop
from gpuacs.engine.language import Float64s, Int32s, Int64s
from gpuacs.engine.world import Allocations, Schedule, Timeline

SLOT = 1000  # millicores: a VM takes one core
END_OF_TIME = 2**62


class Mode(IntEnum):
    """How a job gets its bandwidth."""

    ELASTIC = 0  # it reserves the least option that is in time, and may then move up
    NOMINAL = 1  # it reserves its nominal option
    SHARED = 2  # it reserves nothing


class Order(IntEnum):
    """Which waiting job is tried first. All but the last are values of `scheduler.priority`."""

    REWARD_PER_TIME_LEFT = 0
    REWARD_PER_WORK = 1
    REWARD = 2
    DEADLINE = 3
    ARRIVAL = 4


@dataclass(frozen=True)
class Tree:
    """Nodes are numbered level by level from the servers up. A link has its lower end's number."""

    levels: int  # of links
    first_node: Int32s  # of each level; the last is the root's, and then the number of nodes
    first_child: Int32s  # of each node; its children end where the next node's begin
    parent: Int32s
    capacity: Int64s  # of each node's link upwards
    server_slots: Int64s
    most_slots: int  # of any one server
    slots: int


@dataclass(frozen=True)
class Jobs:
    """In order of arrival. A job's options rise in bandwidth, and never in time."""

    count: int
    submit: Int64s
    deadline: Int64s
    reward: Float64s
    first_vm: Int32s
    first_option: Int32s
    bandwidth: Int64s  # of each option, for each VM
    time: Int64s


@dataclass(frozen=True)
class Policy:
    mode: int
    order: int


@dataclass
class Usage:
    """By node."""

    free_slots: Int64s  # in its subtree
    free_bandwidth: Int64s  # of its link upwards
    sharers: Int64s  # the VMs below that link, of the jobs that cross it
    reserved: int = 0  # on all links together
    busy_servers: int = 0
    busy_links: int = 0


@dataclass
class Search:
    """What each node's subtree can take of the job in hand."""

    minority: Int64s  # the most, of counts up to half the job
    majority: Int64s  # the most, of counts above half; 0 if there is none
    spread: Int64s  # its children's minorities, summed


@dataclass
class Clusters:
    """Where each started job is. Its parts begin at `levels` times its first VM.

    A part is a link that the job crosses, and the number of its VMs below that link.
    """

    parts: Int32s
    link: Int32s
    below: Int32s


@dataclass
class Pace:
    """By job."""

    option: Int32s  # the one that it has, or would take now
    finish: Int64s
    # The rest is for shared links.
    bandwidth: Int64s
    time: Int64s  # that the whole job would take at that bandwidth
    since: Int64s
    volume: Float64s  # bandwidth × time, until `since`


@dataclass
class JobList:
    job: Int32s
    count: int = 0


@dataclass
class World:
    model: ClassVar[str] = "elastic"

    tree: Tree
    jobs: Jobs
    policy: Policy
    usage: Usage
    search: Search
    clusters: Clusters
    pace: Pace
    waiting: JobList
    candidates: JobList  # the waiting jobs that this pass has yet to try
    priority: Float64s  # of each of those, by job
    running: JobList  # in the order of their starts
    schedule: Schedule
    allocations: Allocations  # only its servers change
    timeline: Timeline
    now: int
    arrived: int = 0
    settled: int = 0  # how many of the running jobs started before this pass
    done: int = Stop.NOT_YET
