"""From scenarios to runs that are ready for the engine."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from gpuacs.build import elastic, neighbours
from gpuacs.build.cluster import PackedDatacenter
from gpuacs.build.features import features_for
from gpuacs.build.model import Scheduler, pack_demand, pack_policy
from gpuacs.build.neighbours.plan import Plan
from gpuacs.build.state import new_world
from gpuacs.datacenter.clustering import markov_groups
from gpuacs.engine.codes import Dispatch, Placement
from gpuacs.engine.features import Feature, union
from gpuacs.engine.model import Requests
from gpuacs.inputs import Inputs
from gpuacs.inputs.neighbours import classed, leases_for
from gpuacs.own_policies import with_order
from gpuacs.results.attachments import Originals
from gpuacs.results.elastic import ElasticRun
from gpuacs.results.neighbours import CrowdedRun, PickedRun, VirtualRun
from gpuacs.results.run import Run
from gpuacs.scenario.datacenter import DatacenterSettings
from gpuacs.scenario.elastic import ElasticScheduler
from gpuacs.scenario.elastic_jobs import DrawnJobs, SwimJobs
from gpuacs.scenario.fitted import Fitted
from gpuacs.scenario.model import Scenario, model_of
from gpuacs.scenario.scheduler import SchedulerSettings
from gpuacs.scenario.workload import Generated, Traced
from gpuacs.workload.table import Workload


class Preparer:
    """Makes runs. Consecutive ones share their data centre or workload, if it is the same."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.datacenter = lru_cache(maxsize=4)(self.build_datacenter)
        self.workload = lru_cache(maxsize=1)(self.build_workload)
        self.elastic_jobs = lru_cache(maxsize=1)(self.build_elastic_jobs)

    def build_datacenter(self, settings: DatacenterSettings, groups: str) -> PackedDatacenter:
        datacenter = self.inputs.datacenter(settings)
        return PackedDatacenter(datacenter, markov_groups(datacenter) if groups == "mcl" else None)

    def build_workload(
        self,
        settings: Generated | Fitted | Traced,
        seed: int,
        ignored: tuple[str, ...] = (),
        site: DatacenterSettings | None = None,
    ) -> tuple[Workload, Requests]:
        workload = self.inputs.requests(settings, seed, ignored, site)
        return workload, pack_demand(workload)

    def workload_of(self, scenario: Scenario) -> tuple[Workload, Requests]:
        """The seed and the data centre are passed on only where they change the workload."""
        settings, site = scenario.workload, scenario.datacenter
        if not isinstance(settings, Traced):
            return self.workload(settings, scenario.seed)
        seed = scenario.seed if settings.deadline_factor else 0
        ignored = self.inputs.ignored(settings, site)
        return self.workload(settings, seed, ignored, site if settings.split else None)

    def build_elastic_jobs(self, settings: DrawnJobs | SwimJobs | Traced, seed: int) -> Workload:
        if isinstance(settings, Traced):
            return self.inputs.workload(settings, seed, (), None)
        if isinstance(settings, SwimJobs):
            return self.inputs.sampled(settings, seed)
        return settings.build(seed)

    def policy_of(
        self, scenario: Scenario, scheduler: SchedulerSettings, workload: Workload
    ) -> tuple[Scheduler, str]:
        """Return the scheduler and the input hash, which share one call of a user's queue order."""
        order = self.inputs.policies.order(scheduler, workload)
        input_hash = with_order(self.inputs.settings_hash(scenario), order)
        self.inputs.policies.check_repeats(scheduler, input_hash)
        return self.inputs.policies.scheduler(scheduler, order), input_hash

    def elastic_run(self, scenario: Scenario, scheduler: ElasticScheduler) -> Run:
        workload = self.elastic_jobs(scenario.workload, scenario.seed)
        packed = self.datacenter(scenario.datacenter, "none")
        world = elastic.new_world(packed.datacenter, workload, scheduler.build())
        return ElasticRun(scenario, packed, workload, world, self.inputs.hash_of(scenario))

    def neighbours_run(self, scenario: Scenario, scheduler: SchedulerSettings) -> Run:
        workload, demand = self.workload_of(scenario)
        packed = self.datacenter(scenario.datacenter, scheduler.groups)
        kind, matrix, leases = PickedRun, None, None
        if scenario.interference:
            kind, matrix = CrowdedRun, self.inputs.matrix(scenario.interference)
            workload = classed(workload, scenario.workload, matrix, scenario.seed)
        elif scenario.virtualization:
            leases = leases_for(scenario.virtualization, packed.datacenter, workload)
            kind, packed = VirtualRun, PackedDatacenter(leases.hosts)
        built, input_hash = self.policy_of(scenario, scheduler, workload)
        plan = Plan(packed, workload, demand, built, scenario.seed, matrix, leases)
        world = neighbours.new_world(plan)
        return kind(scenario, packed, workload, world, input_hash, plan)

    def core_run(self, scenario: Scenario, scheduler: SchedulerSettings) -> Run:
        workload, demand = self.workload_of(scenario)
        packed = self.datacenter(scenario.datacenter, scheduler.groups)
        built, input_hash = self.policy_of(scenario, scheduler, workload)
        world = new_world(packed, demand, pack_policy(packed.datacenter, workload, demand, built))
        return Run(scenario, packed, workload, world, input_hash)

    def __call__(self, scenario: Scenario) -> Run:
        if isinstance(scenario.scheduler, ElasticScheduler):
            run = self.elastic_run(scenario, scenario.scheduler)
        elif model_of(scenario):
            run = self.neighbours_run(scenario, scenario.scheduler)
        else:
            run = self.core_run(scenario, scenario.scheduler)
        run.originals = Originals(self.inputs.policies, self.inputs.checksums)
        return run


def features_needed(inputs: Inputs, scenarios: Iterable[Scenario]) -> Feature | None:
    """The parts of the core engine that these scenarios need; None if none runs on it."""
    wanted: dict[DatacenterSettings, set[tuple[bool, Placement, Dispatch]]] = defaultdict(set)
    for each in scenarios:
        if model_of(each) or not isinstance(scheduler := each.scheduler, SchedulerSettings):
            continue
        placement = Placement[scheduler.placement_kind.upper()]
        dispatch = Dispatch[scheduler.dispatch.upper()]
        wanted[each.datacenter].add((scheduler.groups == "mcl", placement, dispatch))
    if not wanted:
        return None
    sites = zip(map(inputs.datacenter, wanted), wanted.values(), strict=True)
    return union(
        features_for(site, *policy).value for site, policies in sites for policy in policies
    )
