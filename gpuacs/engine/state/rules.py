"""The records of a site's rules, which any dispatch obeys."""

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import Float64s, Int8s, Int32s, Int64s
from gpuacs.engine.state.running import Heap
from gpuacs.records import record


@record(frozen=True)
class Followers:
    """For each request, the requests that wait for it."""

    count: int
    first: Int32s  # each request's entries in the next three
    request: Int32s
    after: Int8s
    delay: Int64s


@record
class Holds:
    """Requests that have arrived, but may not queue yet."""

    is_used: int
    followers: Followers
    is_settled: Int8s  # of each of those entries
    needed: Int32s  # of each request: how many more of its dependencies must be met
    spare: Int32s  # and how many more may fail
    ready: Int64s  # it is held at least until then
    eligible: Int64s  # when it begins to age
    first_release: Int64s  # when it first joined the queue, or NONE
    due: Heap  # those that wait only for their time
    released: int = 0


@record(frozen=True)
class LimitTable:
    """Caps on what groups of requests hold. Its tables have a word for each `Counted`."""

    count: int
    most: Int64s
    most_ahead: Float64s  # of amount × the time left of the walltime
    class_of: Int32s  # each request
    first: Int32s  # each class's entries in `listed`
    listed: Int32s
    parent: Int32s  # of each limit: one that also counts what this does not keep; or NONE
    kept: Int64s
    nominal: Int64s  # what is held beyond this is borrowed
    reclaim: Int8s  # of each limit: its `Reclaim` bits
    any_blocks: int  # whether a request can block its followers, so that a pass must skip none


@record
class LimitUse:
    table: LimitTable
    held: Int64s
    ends: Float64s  # amount × planned end, summed
    blocked_in: Int64s  # of each limit: the last pass in which a request waited on it
    passes: int = 0


@record(frozen=True)
class ClosureTable:
    """Periods in which some servers are kept from all but their owners, in order of start."""

    count: int
    words: int  # of a set of servers
    start: Int64s
    end: Int64s
    drains: Int8s
    members: Int64s
    owned_by: Int32s  # of each request, or NONE
    ends: Int64s  # ascending


@record
class ClosureState:
    table: ClosureTable
    first: int = 0  # all before it have ended
    passed: int = 0  # how many have ended


@record(frozen=True)
class PriorityTerms:
    """What a multifactor priority is made of."""

    age_weight: float
    fair_share_weight: float
    max_age: int
    accrues_always: int
    terms: Float64s  # each request's `Term`s
    precedence: Int32s
    association_of: Int32s
    billing: Float64s
    period: int
    recorded: int  # how many `ticks` there are; if none, they are a period apart
    ticks: Int64s
    resets: Int64s  # ends with NEVER


@record(frozen=True)
class ShareTree:
    """The associations. Each is numbered after its parent, and the root is 0."""

    count: int
    users: int
    fair_tree: int
    decay: float  # of usage, in a second
    dampening: float
    parent: Int32s
    first_child: Int32s  # each one's entries in `FairShare.children`
    shares: Float64s  # as a fraction of its siblings'; negative if it has its parent's
    is_user: Int8s


@record
class FairShare:
    """The state of a multifactor priority. A tick is a time at which priorities are calculated."""

    is_used: int
    terms: PriorityTerms
    tree: ShareTree
    usage: Float64s  # of each association by itself, at the last tick
    ended: Float64s  # what its requests that have stopped since then will add
    total: Float64s  # with that of all below it
    effective: Float64s  # this and the next are classic fair share's usage and shares
    portion: Float64s
    factor: Float64s
    children: Int32s
    keys: Int64s
    visiting: Int32s  # of each account: the next of its children in the walk
    last_tick: int = NONE
    next_tick: int = NONE
    ticks: int = 0
    resets: int = 0
    factors_of: int = NONE  # the tick that `factor` is of
    sorted_at: int = NONE  # the ticks and the joins that the queue's order allows for
    updates: int = 0  # the ticks at which some request was waiting


@record(frozen=True)
class PreemptionRules:
    is_used: int
    level: Int32s  # of each request
    levels: int  # the width of `may_preempt`, or 0 if any level may preempt a lower one
    may_preempt: Int8s
    has_victims: Int8s  # of each level
    mode: Int8s  # of each request
    has_exempt: int
    exempt: Int64s
    requeue_delay: int
    youngest_first: int


@record(frozen=True)
class ServiceLevels:
    """The thresholds of `las`, in thousandths of a GPU or a core × microseconds, ascending."""

    count: int
    thresholds: Int64s
