"""What is to be simulated: nodes, jobs and a site's rules."""

from dataclasses import dataclass, field
from typing import NamedTuple

RESOURCES = ("cpu", "ram", "gpu")


class Node(NamedTuple):
    cpu: int
    ram: int
    gpu: int
    weight: int = 0


class Switch(NamedTuple):
    level: int
    nodes: frozenset


@dataclass(eq=False)
class Association:
    parent: "Association | None"
    shares: int | None  # None for `fairshare=parent`
    is_user: bool = False
    usage: float = 0.0  # when the run begins


@dataclass(eq=False)
class Partition:
    nodes: frozenset
    tier: int = 0


@dataclass(eq=False)
class Limit:
    resource: str  # one of RESOURCES, "jobs" or "nodes"
    most: int
    is_ahead: bool = False  # whether it caps amount × the seconds left of the time limit


@dataclass(eq=False)
class Closure:
    start: int
    end: int
    nodes: frozenset
    drains: bool = True


@dataclass(eq=False)
class Job:
    number: int
    submit: int
    limit: int
    runtime: int
    nodes: int
    cpu: int
    ram: int
    gpu: int
    partition: Partition
    user: Association
    bonus: float = 0.0  # the terms of its priority that never change
    eligible: int = 0
    after: list = field(default_factory=list)  # of ("after", "afterany" or "afterok", a job)
    limits: list = field(default_factory=list)
    closure: Closure | None = None
    is_exclusive: bool = False
    when_preempted: str = "none"  # or "requeue" or "cancel"
    exempt: int = 0

    def amount(self, resource):
        if resource == "jobs":
            return 1
        return self.nodes * (1 if resource == "nodes" else getattr(self, resource))


class Weights(NamedTuple):
    age: float = 0
    fair_share: float = 0
    max_age: int = 7 * 86400
    period: int = 300
    half_life: int = 7 * 86400
    fair_tree: bool = True
    dampening: float = 1
    accrues_always: bool = False
    resets: tuple = ()


class Parameters(NamedTuple):
    """SchedulerParameters. 0 is no limit."""

    batch_sched_delay: int = 3
    default_queue_depth: int = 100
    sched_interval: int = 60
    partition_job_depth: int = 0
    sched_max_job_start: int = 0
    assoc_limit_stop: bool = False
    bf_interval: int = 30
    bf_window: int = 86400
    bf_resolution: int = 60
    bf_window_linear: int = 0
    bf_max_job_test: int = 500
    bf_max_job_user: int = 0
    bf_max_job_part: int = 0
    bf_max_job_start: int = 0
    bf_min_age_reserve: int = 0
    bf_min_prio_reserve: int = 0
    bf_job_part_count_reserve: int = 0
    overtime: int = 0


@dataclass
class Site:
    nodes: list
    jobs: list  # in order of submission
    partitions: list
    associations: list  # each after its parent
    weights: Weights
    parameters: Parameters
    switches: list = field(default_factory=list)
    closures: list = field(default_factory=list)
    preempts: bool = False  # a higher tier preempts a lower
    youngest_first: bool = False
    requeue_delay: int = 0
    epoch: int = 0


@dataclass(eq=False)
class Attempt:
    job: Job
    start: int
    nodes: frozenset
    end: int
    cause: str = "completed"

    @property
    def planned_end(self):
        return self.start + self.job.limit
