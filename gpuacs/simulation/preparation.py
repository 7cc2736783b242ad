"""From scenarios to runs that are ready for the engine."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from gpuacs.build.cluster import PackedDatacenter
from gpuacs.build.memory import Placeholders
from gpuacs.build.parts import parts_for
from gpuacs.build.problem import Problem
from gpuacs.build.requests import pack_requests
from gpuacs.build.world import new_world, parts_of
from gpuacs.datacenter.clustering import markov_groups
from gpuacs.engine.language import Int64s
from gpuacs.engine.parts import Part
from gpuacs.engine.state.inputs import Requests
from gpuacs.errors import InputError
from gpuacs.inputs import Inputs
from gpuacs.inputs.policies import has_own_order, with_order
from gpuacs.inputs.sections import SECTIONS
from gpuacs.inputs.sites import Replay, Sited, at_site, has_rules, replay_of
from gpuacs.results.attachments import InputSnapshot
from gpuacs.results.run import Run
from gpuacs.scenario.generators import ContainerGenerator, ElasticSettings
from gpuacs.scenario.model import Layout, Scenario
from gpuacs.scenario.scheduler import SchedulerSettings
from gpuacs.scenario.workload import TraceSettings, WorkloadSettings
from gpuacs.workload.arrays import Workload


class Preparer:
    """Turns scenarios into runs. Consecutive runs share an identical data centre or workload."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.datacenter = lru_cache(maxsize=4)(self.build_datacenter)
        self.workload = lru_cache(maxsize=1)(self.build_workload)
        self.site = lru_cache(maxsize=1)(self.build_site)

    def build_datacenter(self, layout: Layout, groups: str) -> PackedDatacenter:
        datacenter = self.inputs.datacenter(layout)
        return PackedDatacenter(datacenter, markov_groups(datacenter) if groups == "mcl" else None)

    def build_workload(
        self,
        settings: WorkloadSettings,
        seed: int,
        ignored: tuple[str, ...] = (),
        layout: Layout | None = None,
    ) -> tuple[Workload, Requests]:
        workload = self.inputs.requests(settings, seed, ignored, layout)
        return workload, pack_requests(workload)

    def build_site(self, replay: Replay) -> tuple[Sited, Requests]:
        sited = at_site(self.inputs, replay, self.datacenter(replay.layout, "none").datacenter)
        return sited, pack_requests(sited.workload)

    def sited(self, scenario: Scenario) -> tuple[Sited, Requests]:
        """Return a scenario's workload at its site, and its packed requests, which are cached.

        The seed and the data centre are part of the cache's key only if they change the workload.
        """
        settings, layout = scenario.workload, scenario.layout
        if has_rules(self.inputs, scenario):
            return self.site(replay_of(scenario))
        if isinstance(settings, TraceSettings):
            seed, ignored = (
                scenario.seed * settings.depends_on_seed,
                self.inputs.ignored(settings, layout),
            )
            workload, requests = self.workload(
                settings, seed, ignored, layout if settings.split else None
            )
        else:
            workload, requests = self.workload(settings, scenario.seed)
        return Sited(
            self.datacenter(layout, scenario.scheduler.groups).datacenter, workload
        ), requests

    def bare_problem(self, scenario: Scenario) -> Problem:
        """Return all that a scenario's run simulates, but for any code of the user's."""
        (sited, requests), settings = self.sited(scenario), policies_of(scenario)
        packed = self.datacenter(scenario.layout, settings.groups)
        if sited.remainder:
            packed = PackedDatacenter(sited.remainder, packed.group_of)
        problem = Problem(
            *(packed, sited.workload, requests, settings.build(), scenario.seed),
            extras=sited.extras,
            site=sited.site,
            typical=sited.typical,
            kubernetes=sited.kubernetes,
            is_fill=bool(getattr(scenario.workload, "fill", None)),
        )
        for add_section in SECTIONS:
            problem = add_section(self.inputs, scenario, problem)
        return problem

    def problem(self, scenario: Scenario) -> tuple[Problem, Int64s | None]:
        """Return all that a scenario's run simulates, and the order that a user's function gave."""
        policies, problem = self.inputs.policies, self.bare_problem(scenario)
        order = policies.order(scenario.scheduler, problem.workload)  # for the run and its hash
        return replace(problem, scheduler=policies.scheduler(policies_of(scenario), order)), order

    def hashes(self, scenario: Scenario, seeds: Iterable[int], order: Int64s | None) -> list[str]:
        """Return a run's input hash for each seed, after checking any that repeats a stored run."""
        hashes = [with_order(each, order) for each in self.inputs.settings_hashes(scenario, seeds)]
        for each in hashes if order is not None else ():
            self.inputs.policies.check_repeats(scenario.scheduler, each)
        return hashes

    def __call__(self, scenario: Scenario) -> Run:
        """Build the run of a scenario, with all its arrays in this process."""
        problem, order = self.problem(scenario)
        (input_hash,) = self.hashes(scenario, [scenario.seed], order)
        snapshot = InputSnapshot(self.inputs.policies, self.inputs.checksums)
        return Run(scenario, problem, new_world(problem), input_hash, snapshot)

    def template(self, scenario: Scenario, seeds: Sequence[int]) -> tuple[Run, list[str]]:
        """Lay out a run for these seeds to share, and return it with their input hashes.

        There may be several seeds only if `seeds_share_a_layout`.
        """
        if seeds_share_a_layout(scenario):  # then any seed will do, and one is likely to be cached
            problem, order = self.problem(scenario.model_copy(update={"seed": 0}))
            if isinstance(scenario.workload, ContainerGenerator):
                problem = replace(problem, recipe=scenario.workload.recipe())
        else:
            problem, order = self.problem(scenario)
        hashes = self.hashes(scenario, seeds, order)
        return Run(scenario, problem, new_world(problem, memory=Placeholders()), hashes[0]), hashes


def policies_of(scenario: Scenario) -> SchedulerSettings:
    """Return the policies to run. A site's pools leave each pod one server, so none is ranked."""
    settings = scenario.scheduler
    if not scenario.layout.site or scenario.has_chosen_placement:
        return settings
    return settings.model_copy(update={"placement": "first_fit", "on_no_route": "give_up"})


def seeds_share_a_layout(scenario: Scenario) -> bool:
    """Return whether the engine itself draws all that depends on the seed.

    If not, the host builds the workload for each seed.
    """
    workload = scenario.workload
    if scenario.interference or has_own_order(scenario.scheduler):
        return False
    if isinstance(workload, TraceSettings):
        return not workload.depends_on_seed
    if is_built_on_host(scenario) or scenario.scheduler.build().is_built_from_sizes:
        return False
    return isinstance(workload, ContainerGenerator) and not scenario.virtualization


def is_built_on_host(scenario: Scenario) -> bool:
    """Return whether a run needs state that is worked out from its requests."""
    return bool(
        scenario.site
        or scenario.follows_slurm
        or scenario.scheduler.typical
        or scenario.datacenter.sharing == "max_min"
        or (scenario.failures and scenario.failures.checkpoint)
        or (scenario.energy and scenario.energy.shifts)
    )


def needs_of(inputs: Inputs, scenario: Scenario) -> object | None:
    """Return a key that is equal for scenarios whose problems need the same parts.

    It is None if `parts_for` knows those parts, and no problem need be built to find them.
    """
    workload, datacenter = scenario.workload, scenario.datacenter
    is_trace = isinstance(workload, TraceSettings)
    is_plain = not (is_trace or is_built_on_host(scenario) or datacenter.power_down)
    if is_plain and not scenario.failures and not has_rules(inputs, scenario):
        return None
    source = (workload.reading(), workload.split) if isinstance(workload, TraceSettings) else None
    scheduler = scenario.scheduler.model_copy(update={"weights": "flat", "parameters": None})
    used = [name for name in Scenario.model_fields if getattr(scenario, name)]
    kind = type(datacenter), datacenter.sharing, bool(datacenter.power_down)
    fails, shifts = (
        getattr(scenario.failures, "has_outages", 0),
        getattr(scenario.energy, "shifts", 0),
    )
    return source, type(workload), scheduler, kind, fails, shifts, *used


def parts_needed(preparer: Preparer, scenarios: Iterable[Scenario]) -> Part:
    """Return the parts of the engine that these scenarios need, so that they compile together."""
    parts, inputs, packed = Part.CORE, preparer.inputs, lru_cache(maxsize=16)(preparer.datacenter)
    built: set[object] = {None}
    for each in scenarios:
        if (needs := needs_of(inputs, each)) not in built:
            built.add(needs)
            with suppress(InputError):  # the run will fail, and say why
                parts |= parts_of(preparer.bare_problem(each))
        has_elastic = isinstance(each.workload, ElasticSettings)
        has_ordinary, has_links = not has_elastic, True
        if isinstance(each.workload, TraceSettings):
            workload = inputs.trace(each.workload).workload
            has_elastic, has_ordinary = bool(workload.profiles), workload.has_ordinary_requests
            has_links = not has_rules(inputs, each)  # or else its problem has told
        if isinstance(each.workload, ContainerGenerator):
            parts |= Part.GENERATOR
        parts |= parts_for(
            packed(each.layout, "none").datacenter,
            policies_of(each).build(),
            grouped=each.scheduler.groups != "none",
            has_ordinary=has_ordinary,
            has_elastic=has_elastic,
            has_links=has_links,
            matrix=inputs.matrix(each.interference) if each.interference else None,
            virtualization=each.virtualization.lease_settings() if each.virtualization else None,
        )
    return parts
