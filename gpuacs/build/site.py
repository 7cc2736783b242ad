"""The rules of a site, worked out for one workload on one data centre.

A site's own files, or what its log shows, are reduced to these arrays. Times are microseconds
on the run's clock, and amounts are millicores and bytes.
"""

from dataclasses import field

import numpy as np
from numpy.typing import NDArray

from gpuacs.engine.codes import Reclaim
from gpuacs.engine.language import Float64s, Int8s, Int32s, Int64s
from gpuacs.records import record
from gpuacs.scale import SECOND

Mask = NDArray[np.bool_]
MINUTE = 60 * SECOND
DAY = 1440 * MINUTE
NO_LIMIT = 2**62
SHARES_OF_PARENT = -1


@record(frozen=True)
class Partitions:
    """Which servers each request may use. Partitions that share no server have separate queues."""

    members: Mask  # a row for each partition, with a column for each server
    partition_of: Int32s  # each request
    server_sets: Mask  # a row for each set: a partition, narrowed by features or a GPU model
    set_of: Int32s  # each pod
    is_exclusive: Mask | None = None  # whether each request has its servers to itself
    spread: bool = False  # whether each pod of a request needs a server of its own
    names: tuple[str, ...] = ()  # of the partitions, for the results


@record(frozen=True)
class Switches:
    """The tree by which nodes are chosen. It need not be the wiring."""

    members: Mask  # a row for each switch: the servers below it
    level: Int32s  # 0 for a leaf


@record(frozen=True)
class Limits:
    """Caps on what a group of requests may hold at once. A request that would pass one waits.

    Requests with the same limits are of one class. Both tables have a row for each limit, and a
    column for each `Counted`. NO_LIMIT fills the rest of the first, and infinity that of the
    second. GPUs are counted whole.

    Limits can also form trees of quotas that lend to each other. A class then lists only its leaf,
    and a parent counts all that its children hold beyond what they keep.
    """

    names: tuple[str, ...]  # of each limit, for messages, such as "account bio"
    most: Int64s
    most_ahead: Float64s  # of amount × the microseconds left of the walltime
    class_of: Int32s  # each request
    first: Int32s  # class c has the limits listed[first[c]] .. listed[first[c + 1] - 1]
    listed: Int32s
    parent: Int32s | None = None  # of each limit, or NONE
    kept: Int64s | None = None  # this and the next are tables too
    nominal: Int64s | None = None  # what is held beyond this is borrowed
    reclaim: Int8s | None = None  # each limit's `Reclaim` bits

    @property
    def any_blocks(self) -> bool:
        """Whether some limit keeps requests waiting behind one that it has stopped."""
        return self.reclaim is not None and bool((self.reclaim & Reclaim.BLOCKS).any())


@record(frozen=True)
class Closures:
    """Periods in which some servers are kept for their owners, or for nobody."""

    start: Int64s
    end: Int64s
    members: Mask  # a row for each closure: its servers
    drains: Mask  # if so, no walltime may reach into it. If not, it only stops starts within it.
    owned_by: Int32s | None = None  # the closure in which each request must run, or NONE


@record(frozen=True)
class Multifactor:
    """Slurm's multifactor priority. An association is an account, or a user in an account."""

    parent: Int32s  # of each association, which is numbered after its parent; NONE for the root
    shares: Int64s  # or SHARES_OF_PARENT
    is_user: Mask
    association_of: Int32s  # each request
    billing: Float64s  # the usage that each request adds in a second
    terms: Float64s  # a row for each request: the weighted value of each `Term`
    precedence: Int32s | None = None  # of each request. A greater goes first, whatever priorities.
    age_weight: float = 0.0
    fair_share_weight: float = 0.0
    max_age: int = 7 * DAY
    period: int = 5 * MINUTE
    half_life: int = 7 * DAY  # 0 if usage does not decay
    fair_tree: bool = True
    dampening: float = 1.0
    accrues_always: bool = False  # whether age counts from the submission, and not from the release
    usage: Float64s | None = None  # of each association, when the run begins
    resets: Int64s | None = None  # the times at which all usage is forgotten, ascending
    ticks: Int64s | None = None  # recorded times of the calculations, in place of `period`


@record(frozen=True)
class RecordedPasses:
    """The times at which a real controller made its passes, each ascending."""

    main: Int64s
    full: Int64s
    backfill: Int64s


@record(frozen=True)
class Passes:
    """The settings of `dispatch: slurm`, named as in SchedulerParameters. 0 is no limit."""

    batch_sched_delay: int = 3 * SECOND
    default_queue_depth: int = 100
    sched_interval: int = 60 * SECOND  # 0 turns the main scheduler off
    partition_job_depth: int = 0
    sched_max_job_start: int = 0
    assoc_limit_stop: bool = False
    bf_interval: int = 30 * SECOND  # 0 turns backfilling off
    bf_window: int = DAY
    bf_resolution: int = MINUTE
    bf_window_linear: int = 0
    bf_max_job_test: int = 500
    bf_max_job_user: int = 0
    bf_max_job_part: int = 0
    bf_max_job_start: int = 0
    bf_min_age_reserve: int = 0
    bf_min_prio_reserve: int = 0
    bf_job_part_count_reserve: int = 0
    overtime: int = MINUTE  # how long a job may go on past its limit, before it is seen and killed
    recorded: RecordedPasses | None = None  # in place of the timers


@record(frozen=True)
class Preemption:
    """Who may stop whom. Victims of a lower level are taken first."""

    level: Int32s  # of each request
    may_preempt: Mask | None = None  # by the row's level, of the column's; by default, any lower
    modes: Int8s | None = None  # each request's `Preempted`; by default, `scheduler.preemption`
    exempt: Int64s | None = None  # how long each request is safe after its start
    requeue_delay: int = 0
    youngest_first: bool = False  # within a level; or else the one with the fewest pods


@record(frozen=True)
class Site:
    """All of a site's rules. Any may be absent."""

    refused: Int8s | None = None  # of each request: 0, or the `Status` with which it is rejected
    partitions: Partitions | None = None
    node_weight: Int64s | None = None  # the placement `slurm` takes the lowest first
    switches: Switches | None = None
    limits: Limits | None = None
    closures: Closures | None = None
    multifactor: Multifactor | None = None
    passes: Passes = field(default_factory=Passes)
    preemption: Preemption | None = None
    epoch: int = 0  # the wall clock at time 0, on which backfilling rounds its plans
