"""The records of running requests, and of what slows or stops them. CPU is in millicores."""

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import Float64s, Int8s, Int32s, Int64s
from gpuacs.engine.lists import Chains, Marks
from gpuacs.engine.state.schedule import Timeline
from gpuacs.records import record


@record
class Heap:
    """The running requests, by the time of their next event."""

    time: Int64s
    request: Int32s
    position: Int32s  # of each request; kept only in a run whose events can move
    count: int = 0


@record
class Speeds:
    """What one source of slowdown makes of each member (a container or a pod) of each request."""

    is_used: int
    first: Int32s  # each request's members
    owner: Int32s  # of each member
    speed: Int32s


@record
class Progress:
    """Each request's work and rate."""

    is_used: int  # if not, every request ends at start + duration
    undivided: int  # whether hosts are the only source, and each request is one pod
    has_limits: int
    by_interference: Speeds
    by_host: Speeds
    by_network: Speeds  # here a request is its own one member
    transfers: Int32s  # how many each request still waits for; empty unless links are shared
    rate: Int32s  # 0 unless it is running
    left: Int64s  # its work at `since`
    since: Int64s  # later than now while it is paused
    limit: Int64s  # the time at which it overruns, or NEVER
    bound: Int64s  # its time in the heap, which follows its event at once only to an earlier time
    stale: Marks  # the requests of which a member has changed speed


@record
class InterferenceState:
    classes: int
    cost: Int64s  # 1/r − 1 in 2⁻²⁴ths, of the row's class beside the column's; 0 if they clash
    class_of: Int32s  # each container's, or NONE
    residents: Chains  # each server's containers that have a class
    slowdown: Int64s  # of each of those: its costs beside its neighbours, summed
    stale: Marks  # servers
    affinity: Int64s  # of each server, or 0 if it has no residents
    areas: Float64s  # the two sums below, integrated over time
    affinities: int = 0
    occupied: int = 0


@record
class LinkShares:
    """The state of `psp`. Its arrays are by request, but for `sharers`."""

    sharers: Int64s  # of each cable: the VMs below it, of the jobs that cross it
    running: Int32s  # the jobs, some of which may have stopped
    bandwidth: Int64s  # of each VM; NONE until it has had a share
    time: Int64s  # that the whole job would take at that bandwidth; 0 if it is not in `running`
    since: Int64s
    volume: Float64s  # bandwidth × time, until `since`
    count: int = 0


@record
class TenantNodes:
    """What tenants know under virtualization, where the scheduler's servers are their nodes."""

    residents: Chains  # each node's pods
    usage: Int64s  # of each pod, if it is granted its maximum
    demand: Int64s  # of each pod: its usage, up to its grant
    resumes: Int64s  # of each pod


@record
class Provider:
    """The hosts under virtualization. A tenant's code must not read this."""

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
    starting: Int64s  # a node stays put while `schedule.starts` is this: that start uses it
    arriving: int = NONE  # the pod being admitted


@record
class HostMeter:
    """How the hosts are used."""

    stale: Marks  # hosts
    pods: Int64s  # on each host
    unused: Int64s  # their grants less their demands
    used: Int64s  # as last settled, like the next three
    busy: Int8s
    speed: Int32s  # of all its pods that use CPU, or 0 if they may differ
    since: Int64s
    work: Float64s  # `used` integrated until `since`
    first_node: Int32s  # where each pod started
    first_host: Int32s
    finish_order: Int32s  # of each request: how many starts there had been when it stopped
    successes: Int32s  # of each request: the overloads at its start that were shed
    failures: Int32s
    timeline: Timeline  # of the two sums below, as the gauges CPU and BUSY_SERVERS
    steady_end: int
    steady_work: Float64s  # one number: the CPU used until then
    all_used: int = 0
    all_busy: int = 0
