"""The records of the dispatch and the placement `slurm`. Sets of nodes are bitmaps."""

from gpuacs.engine.codes import NEVER, NONE, SlurmPass
from gpuacs.engine.language import Int8s, Int32s, Int64s
from gpuacs.records import record


@record(frozen=True)
class Components:
    """A component is a run of identical pods of a request, which get their nodes together."""

    first: Int32s  # of each request
    first_pod: Int32s  # of each component
    capable: Int32s  # its row of `sets`: the nodes that it may use, and fits when they are idle
    is_whole: Int8s  # whether it fits only idle nodes
    sets: Int64s


@record(frozen=True)
class NodeLayout:
    words: int  # of a set of nodes
    weights: int
    of_weight: Int64s  # the nodes of each weight, lowest first
    cpu_before: Int64s  # the CPU of all the nodes before each
    alike_until: Int32s  # the first node after each that has another amount of CPU
    switches: int  # numbered level by level, so the leaves come first
    leaves: int
    below: Int64s  # the nodes of each switch
    first_word: Int32s  # those lie in these words
    end_word: Int32s
    parent: Int32s  # the lowest switch above each, or else itself
    distance: Int8s  # a row for each leaf


@record
class NodeChoice:
    """The working space in which nodes are chosen."""

    components: Components
    layout: NodeLayout
    usable: Int64s  # the nodes to choose from
    in_use: Int64s  # of those, the ones that are not idle
    free_cpu: Int64s  # of each node that is in use
    lightest: Int64s  # of those, the ones of the weights being tried
    chosen: Int32s  # for each pod of the request
    run_first: Int32s  # the runs of consecutive usable nodes
    run_length: Int32s
    run_cpu: Int64s
    runs_of_length: Int32s
    usable_below: Int32s  # each switch
    remoteness: Int32s  # of each leaf, from those taken
    component: int = 0  # that is being placed
    has_gpus: int = 0  # whether its pods do
    found: int = 0  # whether it has nodes
    is_chosen: int = 0  # whether the dispatch has chosen already


@record(frozen=True)
class PassSettings:
    """Slurm's SchedulerParameters, where NEVER is no limit, and what the passes count by."""

    batch_sched_delay: int
    default_queue_depth: int
    sched_interval: int
    partition_job_depth: int
    sched_max_job_start: int
    assoc_limit_stop: int
    bf_interval: int
    bf_window: int
    bf_resolution: int
    bf_window_linear: int
    bf_max_job_test: int
    bf_max_job_user: int
    bf_max_job_part: int
    bf_max_job_start: int
    bf_min_age_reserve: int
    bf_min_prio_reserve: int
    bf_job_part_count_reserve: int
    is_pruned: int  # whether a backfill pass ends once it can start nothing; it changes no result
    is_timed: int  # whether time alone can let a job start, so that no pass is left out
    partitions: int
    partition_of: Int32s
    members: Int64s  # of each partition
    users: int
    user_of: Int32s
    is_recorded: int  # whether the passes are those below
    recorded_time: Int64s  # ends with NEVER
    recorded_kind: Int8s


@record
class Timers:
    """When Slurm's passes are due. A version counts the changes to the queue and the nodes."""

    last_main: int = -(2**62)
    last_full: int = -(2**62)
    last_backfill: int = -(2**62)
    asked_at: int = NEVER  # when a main pass was asked for
    joins: int = 0  # as last seen, like the next
    stops: int = 0
    full_version: int = 0  # at which the last such pass began
    backfill_version: int = 0
    replayed: int = 0


@record
class RunningJobs:
    """The running requests by planned end, and a list of what each will release.

    An entry of that list is some nodes of one word, and the amounts that are then free on each.
    Those are NEVER if the nodes are then idle. For a request that may preempt, the list begins
    with its possible victims.
    """

    idle: Int64s
    shared: Int64s  # the nodes that are in use, and have CPU left
    request: Int32s
    end: Int64s
    is_victim: Int8s  # of each request, while the list is made
    listed_end: Int64s  # of each job in the list
    first_entry: Int32s
    word: Int32s
    bits: Int64s
    cpu: Int64s
    ram: Int64s
    gpu: Int64s
    pods_left: Int32s  # of each node, while the list is made; 0 otherwise
    last_entry: Int32s  # of each node that has pods left
    count: int = 0
    victims: int = 0
    listed_for: int = NONE  # 1 + the level that may preempt, 0 for no victims, or NONE if stale


@record
class Plan:
    """A backfill pass's promises, as slices of time, each with the nodes that are not promised."""

    begin: Int64s  # ascending, and then the end of the window
    row: Int32s  # of `unpromised`; the unused rows follow
    unpromised: Int64s
    slices: int = 0


@record
class SlurmState:
    settings: PassSettings
    timers: Timers
    running: RunningJobs
    plan: Plan
    up: Int64s  # the nodes that this pass may still use
    open: Int64s  # of those, the ones for the request being tried
    left: Int64s  # of those, the ones for its next component
    taken: Int64s  # by its components so far
    is_closed: Int8s  # of each partition, like the next two
    tested_in: Int64s
    promised_in: Int64s
    tested_of: Int64s  # each user
    kind: int = SlurmPass.NONE
    tested: int = 0
    has_candidates: int = 0  # whether the request being tried has had enough unpromised nodes
    closed: int = 0  # how many partitions
    starts_before: int = 0  # this pass
    hope: int = NONE  # no request between the cursor and this one can start in this pass
    hope_depth: int = 0  # its place in the queue
    depth: int = 0  # the cursor's
