"""The records of the queue, and of the dispatches that serve it."""

from gpuacs.engine.codes import NEVER, NONE, Command
from gpuacs.engine.language import Int8s, Int32s, Int64s
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.state.schedule import Allocations
from gpuacs.records import record


@record
class Queue:
    """The waiting requests: a ring in queue order, closed by the extra entry `end`."""

    end: int
    rank: Int32s  # each request's place in queue order. One tenant's come after another's.
    by_rank: Int32s
    after: Int32s
    before: Int32s
    levels: int
    level_start: Int32s
    marks: Int64s  # a tree of 32-bit words over the ranks, to find a newcomer's place
    summary: Int8s  # the state of the index's summary of each word
    cursor: int  # the next request of this pass
    next_tenant: int  # the first request of the tenant to be served next, or `end`
    length: int = 0


@record
class QueueIndex:
    """Summaries of the waiting requests and of what is free, for passes over a long queue."""

    sizes: Int32s  # by rank
    summaries: Int32s  # by word
    misses: Int8s  # of each word: the searches through it in vain, since it was last tight
    free: Int32s  # the sizes of the room
    traffic: Int64s  # of each pod of a request, with the pods before it
    widest: Int32s  # the servers with the most bandwidth, of those with room for some pod
    widest_cut: Int32s  # the class of cut that each could carry
    tests_cuts: int = 0  # whether this pass looks at bandwidth too
    surveyed: int = NONE  # how many starts there had been when `free` was found in this pass


@record
class Tenants:
    """Each has its own queue and servers. Most runs have one.

    Under virtualization, each tenant's servers are numbered together. A site's partitions that
    share no server are tenants too, and there the filter keeps each to its own.
    """

    count: int
    servers: int  # that each one's placements scan
    of_request: Int32s  # this and the next are empty if there is one
    of_server: Int32s
    only_server: Int32s  # of each partition's queue, or NONE if it has several
    last_rank: Int32s
    running: Int64s  # this and the next are kept only if there are several
    free_cpu: Int64s
    turn: Int64s  # where `round_robin` goes on
    least_cpu: int = 0  # that any request needs


@record
class Backfill:
    """EASY's state. The arrays from `first` on are by tenant."""

    shadow: FreeResources  # each tenant's servers as at its horizon, with its reservation booked
    reserved: Allocations
    end: Int64s  # the planned ends of each tenant's running requests, latest first
    request: Int32s
    first: Int32s  # where its entries in those two begin
    held: Int32s  # how many are after its horizon
    count: Int32s
    horizon: Int64s
    holder: Int32s  # of its reservation, or NONE
    reserved_at: Int64s
    shadow_time: int = NEVER  # of the reservation that this pass is backfilling around
    tenant: int = 0  # whose that is


@record
class ResourceProfiles:
    """Each resource's booked amount over time: a sorted list of steps, somewhere in one arena."""

    first: Int32s
    steps: Int32s
    room: Int32s
    last_rise: Int64s  # no booking starts later
    time: Int64s
    booked: Int64s  # from this step's time until the next one's
    arena_size: int
    arena_used: int = 0


@record
class Holes:
    """The index of the periods in which a pool has room."""

    profile: int  # that of its scarcest resource; NONE on any other data centre
    long_profile: int  # one with fewer steps is quicker to scan
    classes: int
    most: Int64s  # that may be booked beside each class's least size, ascending; then NEVER
    count: Int32s  # of each class's listed holes; 0 until they are needed
    start: Int64s
    length: Int64s
    is_kept: int = 0  # whether any class has a list


@record
class Reservations:
    """The state of `reserve`."""

    profiles: ResourceProfiles
    holes: Holes
    capacity: Int64s  # of each profile
    window: FreeResources  # the least that is free during the booking being tried
    start: Int64s  # of each waiting request's booking, or NONE
    holds: Int64s  # of each profile, by the loaded request
    listed: Int32s  # the profiles that it holds, and then those of which it needs more to be free
    needs: Int64s  # how much, by their places in that list
    used_cables: Int32s  # those ever booked
    held: int = 0  # how many of `listed` are of the first kind
    count: int = 0
    cables: int = 0
    trying: int = NONE  # the start being tried for the request at the queue's cursor
    next_start: int = NEVER
    ended_early: int = 0
    disturbed: int = 0  # whether a running request now holds what a booking may count on


@record
class ElasticPass:
    """The state of the elastic dispatches."""

    latest_start: Int64s  # of each elastic job, with its present option
    untried: Int32s  # the requests that this pass has yet to try
    keys: Int64s  # by request, for those: the least goes first
    bandwidth: Int64s  # and what it would reserve for each VM; NONE for an ordinary request
    started: Int32s  # the elastic jobs that this pass has started
    untried_count: int = 0
    started_count: int = 0
    last: int = NONE  # the request that was tried last


@record
class HostMessage:
    """The host's latest command, under the dispatch in which it makes the passes."""

    waiting: Int32s  # the queue, when it was last listed
    servers: Int32s  # that the host gives a request's pods
    command: int = Command.END_PASS
    request: int = NONE
    wake_at: int = NEVER  # when it wants a pass besides those of events
    is_pinning: int = 0  # whether those servers are the request's pins just now
