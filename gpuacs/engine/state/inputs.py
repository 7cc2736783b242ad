"""The read-only records of a run. The runs of a batch share their arrays.

Times are microseconds; amounts are millicores, bytes and bit/s. A *link* joins two containers, and
a *cable* two nodes of the network.
"""

from dataclasses import field
from typing import Any

from gpuacs.engine.language import HOST, Float64s, Int8s, Int32s, Int64s
from gpuacs.records import record


@record(frozen=True)
class Scale:
    """How scores see the amounts of servers, or of groups."""

    cpu_shift: int  # they are shifted right by this many bits
    ram_shift: int
    gpu_shift: int
    bandwidth_shift: int
    per_cpu: float  # 1 / the largest shifted capacity, or 0 if there is none
    per_ram: float
    per_gpu: float


@record(frozen=True)
class Cluster:
    """The data centre."""

    servers: int
    cables: int
    radix: int  # half a fat-tree's k: the servers of a rack, and the uplinks of a switch; else 0
    max_hops: int
    cable_source: Int32s  # the end with the lower node id, so a server if either end is one
    cable_target: Int32s
    cable_capacity: Int64s
    forwards: Int8s  # of each node
    first_port: Int32s  # node v has ports first_port[v] .. first_port[v + 1] - 1, by neighbour
    port_neighbour: Int32s  # a switch has no ports to servers that do not forward
    port_cable: Int32s
    total_cpu: int
    total_ram: int
    total_gpu: int
    is_mixed: int  # whether servers differ in CPU, memory or GPUs
    scale: Scale


@record(frozen=True)
class Groups:
    count: int  # 0 if servers are not grouped
    of_server: Int32s
    first_member: Int32s
    members: Int32s  # servers, group by group
    scale: Scale


@record(frozen=True)
class Totals:
    """Each server's capacities, as a user's function sees them."""

    cpu: Float64s
    ram: Float64s
    gpu: Int64s
    bandwidth: Float64s


@record(frozen=True)
class Hierarchy:
    """The network as a tree, for placements. A subtree is numbered after all within it."""

    count: int
    has_detours: int  # whether some server has ports besides those to its rack
    server: Int32s  # of each subtree; NONE if it is more than a server
    parent: Int32s
    first: Int32s  # the lowest number within it
    height: Int32s
    first_uplink: Int32s
    uplinks: Int32s  # the cables out of each
    rack: Int32s  # of each server
    totals: Totals
    group_totals: Totals


@record(frozen=True)
class TreeLayout:
    """A `tree` topology. Nodes are numbered from the servers up, and a cable as its lower end."""

    levels: int  # of cables
    first_node: Int32s  # of each level; the last is the root's, and then the number of nodes
    first_child: Int32s  # of each node; its children end where the next node's begin
    parent: Int32s
    most_slots: int  # of any one server


@record(frozen=True)
class Extras:
    """The resource vector beyond CPU, memory and GPUs, and what each kind of pod asks of it.

    A pod `needs` so much of a resource to be free, and then `holds` some. For an ordinary resource
    the two are equal. A class that others must avoid is a resource too: its pods hold a little, and
    those that clash with it need all of it.
    """

    count: int
    capacity: Int64s  # resource by resource, and then by server
    kind_of: Int32s  # each pod; kind 0 asks for nothing
    first: Int32s  # each kind's entries in the next three
    resource: Int32s
    needs: Int64s
    holds: Int64s


@record(frozen=True)
class DemandRange:
    """The demand for a resource that is granted between a minimum and a maximum."""

    request_min: Int64s
    pod_min: Int64s
    pod_max: Int64s
    container_min: Int64s
    container_max: Int64s


@record(frozen=True)
class Requests:
    """The workload. Requests are numbered in order of arrival."""

    count: int
    most_pods: int  # of any request
    most_links: int
    may_grow: int  # whether any maximum is above its minimum
    submit: Int64s
    walltime: Int64s
    runtime: Int64s  # no policy may read it
    duration: Int64s  # the runtime, until it is killed; only the finish event may read it
    deadline: Int64s
    latest_start: Int64s
    reward: Float64s  # empty unless there are elastic jobs
    first_pod: Int32s  # request r has pods first_pod[r] .. first_pod[r + 1] - 1
    first_link: Int32s
    first_member: Int32s  # likewise a pod's entries in `members`
    members: Int32s  # containers, pod by pod
    cpu: DemandRange
    ram: DemandRange
    request_gpu: Int64s
    pod_gpu: Int64s  # whole ones
    has_pins: int
    pinned: Int32s  # the server that each pod must have, or NONE; empty without pins
    link_source: Int32s  # a pod
    link_target: Int32s
    link_min: Int64s
    link_max: Int64s


@record(frozen=True)
class ElasticOptions:
    """Elastic jobs' choices. A job's options rise in bandwidth, and never in time."""

    jobs: int  # how many requests have any
    first: Int32s  # of each request
    bandwidth: Int64s  # for each VM
    time: Int64s


@record(frozen=True)
class Policy:
    """The scheduler, and what the host has worked out for it."""

    placement: int
    dispatch: int
    priority: int
    routing: int
    on_no_route: int
    overrun: int
    filters: int  # whether anything but its room and its tenant can keep a pod from a server
    spreads: int  # whether each pod of a request needs a server of its own
    has_rules: int  # whether a site's rules must hear of each start and stop
    epoch: int  # the wall clock at time 0
    cpu_weight: float
    ram_weight: float
    fragmentation_weight: float
    bandwidth_weight: float
    parameters: Float64s  # of a user's placement, with its arrays laid flat
    order_parameters: Float64s  # and of a user's compiled queue order
    plugin: Any = field(default=None, metadata=HOST)
    driver: Any = field(default=None, metadata=HOST)  # it runs a dispatch that is in Python


@record(frozen=True)
class QueueIndexSettings:
    """How a long queue is searched. These decide the speed, and never the result."""

    long_queue: int  # a shorter one is quicker to walk
    scarce: int  # the resource in most demand
    least_pod: int  # no pod asks less of it
    second_bounds: Int64s  # the top of each class of that resource
    cut_bounds: Int64s  # of the traffic between a request's servers
    time_bounds: Int64s
    columns: int  # of a summary's table: the classes of the scarce resource
    rows: int  # the classes of time, of which only EASY has several
