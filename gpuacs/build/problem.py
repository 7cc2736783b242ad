"""The inputs from which a world is built."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gpuacs.build.cluster import PackedDatacenter
from gpuacs.build.conditions import Downtimes, Failures, PowerDown
from gpuacs.build.kubernetes_rules import KubernetesRules
from gpuacs.build.leases import Leases
from gpuacs.build.partitions import Eligibility, one_partition
from gpuacs.build.plugin import Plugin
from gpuacs.build.pod_list import PodList
from gpuacs.build.queue_order import CHANGING, QueueOrder
from gpuacs.build.site import Site
from gpuacs.build.step_series import StepSeries
from gpuacs.datacenter.arrays import Datacenter
from gpuacs.engine.codes import Dispatch, Placement, Priority
from gpuacs.engine.state.inputs import Extras, Requests
from gpuacs.records import record
from gpuacs.workload.arrays import Workload
from gpuacs.workload.generator import Recipe
from gpuacs.workload.matrix import Matrix

NO_SITE = Site()


@dataclass(frozen=True)
class Scheduler:
    """The `scheduler` section of a scenario, with any code of the user's loaded."""

    placement: str
    weights: tuple[float, float, float, float]  # CPU, memory, fragmentation, bandwidth
    queue: str | QueueOrder
    dispatch: str
    routing: str
    plugin: Plugin | None = None  # a user's compiled placement and queue order
    parameters: tuple[float, ...] = ()  # of that placement, with its arrays laid flat
    on_no_route: str = "retry"
    overrun: str = "continue"
    preemption: str = "none"
    preemption_cost: int = 0  # the time that a suspended request needs to resume
    thresholds: tuple[float, ...] = (3250.0, 7200.0)  # of `las`, in GPU-seconds or core-seconds
    named: tuple[tuple[str, float], ...] = ()  # the parameters, for built-in placements
    order_parameters: tuple[float, ...] = ()
    driver: Callable[["Problem"], object] | None = None  # makes what runs a dispatch in Python

    @property
    def placement_code(self) -> Placement:
        return Placement[self.placement.upper()]

    @property
    def priority(self) -> Priority:
        return CHANGING.get(self.queue, Priority.FIXED)

    @property
    def spreads(self) -> bool:
        """Whether it gives each pod of a request a server of its own, as Slurm does."""
        return "slurm" in (self.placement.lower(), self.dispatch.lower())

    @property
    def is_built_from_sizes(self) -> bool:
        """Whether its state depends on the requests' sizes, so that a run cannot draw its own."""
        is_listed = Placement.SLURM <= self.placement_code < Placement.OWN
        is_timed = self.priority == Priority.MULTIFACTOR or self.preemption == "suspend"
        return self.spreads or is_listed or is_timed or self.dispatch == "host"

    def dispatch_code(self, has_elastic_jobs: bool) -> Dispatch:
        """Return the dispatch to run. Without elastic jobs, an elastic dispatch is `greedy`."""
        code = Dispatch[self.dispatch.upper()]
        return code if has_elastic_jobs or not code.is_elastic else Dispatch.GREEDY


@record(frozen=True)
class Problem:
    """All that one run simulates."""

    packed: PackedDatacenter  # what the scheduler sees: under virtualization, the tenants' nodes
    workload: Workload
    requests: Requests
    scheduler: Scheduler
    seed: int = 0
    matrix: Matrix | None = None
    leases: Leases | None = None
    downtimes: Downtimes | None = None
    extras: Extras | None = None  # their rows come first, before those that the build adds
    recipe: Recipe | None = None  # if given, the run draws its own workload, laid out like this one
    site: Site | None = None
    failures: Failures | None = None  # at random, and the checkpoints for these and the downtimes
    power_down: PowerDown | None = None
    carbon: StepSeries | None = None
    price: StepSeries | None = None
    shares_cables: bool = False  # whether links share them max-min fairly, and reserve nothing
    typical: PodList | None = None  # the pods to expect; by default, the workload's own
    kubernetes: KubernetesRules | None = None
    is_fill: bool = False  # whether it is a fill test, in which no request ends before all arrive

    @property
    def dispatch(self) -> Dispatch:
        return self.scheduler.dispatch_code(self.workload.profiles is not None)

    @property
    def rules(self) -> Site:
        return self.site or NO_SITE

    @property
    def spreads(self) -> bool:
        """Whether each pod of a request needs a server of its own."""
        partitions = self.rules.partitions
        return self.scheduler.spreads or (partitions is not None and partitions.spread)

    @property
    def preempts(self) -> bool:
        return self.scheduler.preemption != "none"

    @property
    def has_outages(self) -> bool:
        random = self.failures or Failures()
        return bool(self.downtimes or random.servers or random.switches or random.cables)

    @property
    def accounts_capacity(self) -> bool:
        """Whether requests can be interrupted or delayed, so that attempts are logged in detail."""
        is_asked = self.dispatch == Dispatch.HOST or self.scheduler.priority == Priority.LAS
        return is_asked or self.preempts or bool(self.downtimes or self.failures or self.power_down)

    @cached_property
    def has_shares(self) -> bool:
        """Whether some container asks for a part of a GPU."""
        return self.workload.gpu_share is not None and bool(self.workload.gpu_share.any())

    @cached_property
    def is_about_gpus(self) -> bool:
        """Whether sizes, as in goodput, are counted in GPUs and not in cores."""
        has_gpus = self.packed.cluster.total_gpu > 0
        return has_gpus and (self.has_shares or bool(self.requests.request_gpu.any()))

    @property
    def overtime(self) -> int:
        """How long a request may run past its walltime. Only Slurm's plans allow for any."""
        return self.rules.passes.overtime if self.dispatch == Dispatch.SLURM else 0

    @cached_property
    def eligibility(self) -> Eligibility:
        datacenter = self.packed.datacenter
        partitions = self.rules.partitions or one_partition(self.requests, datacenter.servers)
        return Eligibility(partitions, self.requests, datacenter)

    @property
    def own_servers(self) -> Datacenter:
        """The servers that any one request may use: its tenant's nodes, or else all."""
        return self.leases.cluster if self.leases else self.packed.datacenter

    @property
    def physical(self) -> Datacenter:
        """The physical data centre. Under virtualization, its servers are the hosts."""
        return self.leases.hosts if self.leases else self.packed.datacenter

    @property
    def is_slowed(self) -> bool:
        """Whether interference, virtualization or shared cables can slow its requests."""
        return bool(self.matrix or self.leases or self.shares_cables)

    @property
    def tenants(self) -> int:
        return self.leases.settings.tenants if self.leases else 1

    @property
    def is_elastic(self) -> NDArray[np.bool_]:
        """Whether each request is an elastic job."""
        profiles = self.workload.profiles
        return (
            np.diff(profiles.first_option) > 0 if profiles else np.zeros(self.requests.count, bool)
        )
