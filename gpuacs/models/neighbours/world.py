"""All that a run of neighbours reads and writes. CPU is in millicores."""

from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import Float64s, Int8s, Int32s, Int64s
from gpuacs.engine.model import Cluster, Requests
from gpuacs.engine.resources import FreeResources
from gpuacs.engine.world import Allocations, Schedule, Timeline
from gpuacs.engine.world import World as Core
from gpuacs.models.neighbours.lists import Chains, Marks
from gpuacs.models.neighbours.pace import Pace

COST_BITS = 24
CLASH = -1  # the cost of a pair that cannot share a server


class Pick(IntEnum):
    """How a pod's server is chosen. All but the first are values of `scheduler.placement`."""

    RANKED = 0  # by the core's placement
    AFFINITY = 1
    ROUND_ROBIN = 2
    RANDOM = 3


class Migration(IntEnum):
    NONE = 0
    VM = 1
    POD = 2


@dataclass
class Crowd:
    """Interference. Its arrays are empty without it."""

    classes: int
    cost: Int64s  # 1/r − 1 in 2⁻²⁴ths, of the row's class beside the column's; or CLASH
    picky: Int8s  # whether each class clashes with any
    class_of: Int32s  # each container's, or NONE
    residents: Chains  # each server's containers that have a class
    burden: Int64s  # of each of those: its costs beside its neighbours, summed
    barred: FreeResources  # a limit with no room on the servers where the pod in hand would clash
    room: Int64s  # for each class and resource: the most free on a server where it would not clash
    surveyed: Int64s  # of each class: how many starts and finishes its room allows for
    stale: Marks  # servers
    affinity: Int64s  # of each server, or 0 if it has no residents
    areas: Float64s  # the two sums below, integrated over time
    affinities: int = 0
    occupied: int = 0


@dataclass
class Clusters:
    """What tenants know. Without virtualization there is one, and the servers are its nodes.

    Requests are dealt to the tenants in turn, and each tenant's nodes are numbered together.
    """

    tenants: int
    nodes: int  # of each tenant
    last_rank: Int32s  # of each tenant's requests: the queue holds one tenant's after another's
    least_cpu: int  # that any request needs
    running: Int64s  # of each tenant
    free_cpu: Int64s
    turn: Int64s  # where round robin goes on
    draw: Float64s  # of each pod, for `random`
    # The rest is for virtualization.
    residents: Chains  # each node's pods
    demand: Int64s  # of each pod; from its start, no more than its grant
    resumes: Int64s  # of each pod


@dataclass
class Moves:
    """The log of migrations."""

    capacity: int
    trigger: Int32s  # the pod that was about to start
    pod: Int32s  # NONE if a whole node moved
    source: Int32s  # a node
    target: Int32s
    source_host: Int32s
    target_host: Int32s
    cpu: Int64s
    pause: Int64s
    count: int = 0


@dataclass
class Provider:
    """What tenants must not know. Its arrays are empty without virtualization."""

    hosts: int
    migration: int
    penalty: int  # the pause for 4GB
    node_ram: int
    capacity: Int64s  # of each host
    vacancies: Int64s  # how many more nodes it may carry
    load: Int64s  # its pods' demand
    guests: Chains  # its nodes
    host_of: Int32s  # each node
    node_load: Int64s
    node_resumes: Int64s
    held_until: Int64s  # a node stays where it is while a pod on it is paused
    starting: Int32s  # and while this request, the last to be placed on it, is starting
    moves: Moves
    successes: Int32s  # of each request: the overloads at its start that were shed
    failures: Int32s
    arriving: int = NONE  # the pod being admitted


@dataclass
class Meter:
    """How the hosts are used."""

    stale: Marks  # hosts
    pods: Int64s  # on each host
    unused: Int64s  # their grants less their demands
    used: Int64s  # as last settled, like the next three
    busy: Int8s
    speed: Int32s  # of all its pods that use CPU, or 0 if they may differ
    since: Int64s
    work: Float64s  # `used` integrated until `since`
    busy_time: Int64s
    first_node: Int32s  # where each pod started
    first_host: Int32s
    finish_order: Int32s  # of each request: how many had started when it finished
    timeline: Timeline  # of the two sums below, as the gauges CPU and BUSY_SERVERS
    steady_end: int
    steady_work: Float64s  # one number: the CPU used until then
    all_used: int = 0
    all_busy: int = 0


@dataclass
class World:
    model: ClassVar[str] = "neighbours"

    core: Core
    pick: int
    pace: Pace
    crowd: Crowd
    clusters: Clusters
    provider: Provider
    meter: Meter

    @property
    def cluster(self) -> Cluster:
        return self.core.cluster

    @property
    def requests(self) -> Requests:
        return self.core.requests

    @property
    def schedule(self) -> Schedule:
        return self.core.schedule

    @property
    def allocations(self) -> Allocations:
        return self.core.allocations

    @property
    def timeline(self) -> Timeline:
        return self.core.timeline

    @property
    def now(self) -> int:
        return self.core.now

    @property
    def done(self) -> int:
        return self.core.done
