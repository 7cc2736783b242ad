"""A workload at its site: which servers its pods may use, and the rules that they meet."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, NamedTuple

from gpuacs.build.extras import joined
from gpuacs.build.kubernetes_rules import KubernetesRules
from gpuacs.build.pod_list import PodList
from gpuacs.build.site import Passes, Site
from gpuacs.datacenter.arrays import Datacenter
from gpuacs.engine.state.inputs import Extras
from gpuacs.errors import InputError, quoted, suggestion
from gpuacs.inputs.files import InputFiles
from gpuacs.scenario.datacenter import GraphFile, SiteServers
from gpuacs.scenario.model import Layout, Scenario
from gpuacs.scenario.site import SiteSettings
from gpuacs.scenario.slurm import SlurmSettings
from gpuacs.scenario.workload import TraceSettings, WorkloadSettings
from gpuacs.site import rules
from gpuacs.site.colocation import colocation_extras
from gpuacs.text.units import TIME
from gpuacs.workload.arrays import Workload

if TYPE_CHECKING:
    from gpuacs.workload.kubernetes import Manifests, Snapshot

MATCHED = "gpu_model", "server", "max_per_server", "resource:"  # how such columns' names begin


class Replay(NamedTuple):
    """All of a scenario that decides its requests and the rules that they meet."""

    workload: WorkloadSettings
    seed: int  # 0 if it does not change the workload
    layout: Layout
    slurm: SlurmSettings | None
    site: SiteSettings | None
    typical: TraceSettings | None
    is_virtual: bool


@dataclass
class Sited:
    """A workload at its site. Each step of `at_site` adds to it."""

    datacenter: Datacenter
    workload: Workload
    site: Site | None = None
    extras: Extras | None = None
    typical: PodList | None = None
    kubernetes: KubernetesRules | None = None
    remainder: Datacenter | None = None  # what is free, if some is taken before the run begins
    notes: list[str] = field(default_factory=list)

    def add_extras(self, more: Extras | None) -> None:
        self.extras = joined(self.extras, more) if self.extras and more else self.extras or more


def chooses_servers(workload: Workload) -> bool:
    """Return whether a trace has columns that narrow the servers which its pods may use."""
    columns = (each for group in workload.other_columns.values() for each in group)
    return any(each.name.startswith(MATCHED) for each in columns)


def of_kubernetes(
    files: InputFiles, workload: WorkloadSettings, layout: Layout
) -> tuple["Manifests | None", "Snapshot | None"]:
    """Return the rules of the workload's manifests and of the nodes, where there are any."""
    nodes = files.graph(each) if isinstance(each := layout.datacenter, GraphFile) else None
    manifests = files.trace(workload).manifests if isinstance(workload, TraceSettings) else None
    return manifests, getattr(nodes, "snapshot", None)


def has_rules(files: InputFiles, scenario: Scenario) -> bool:
    """Return whether a scenario's workload must be worked out for its site."""
    if scenario.site or scenario.follows_slurm or scenario.scheduler.typical:
        return True
    if any(of_kubernetes(files, scenario.workload, scenario.layout)):
        return True
    if not isinstance(settings := scenario.workload, TraceSettings):
        return False
    workload = files.trace(settings).workload
    return bool(settings.fill) or rules.has_throttles(workload) or chooses_servers(workload)


def typical_of(scenario: Scenario) -> TraceSettings | None:
    """Return the settings with which `scheduler.typical` is read. Such a list needs no times."""
    if not (path := scenario.scheduler.typical):
        return None
    keys = {key: getattr(scenario.workload, key, False) for key in ("whole_gpus", "sizes_only")}
    return TraceSettings.model_validate({"trace": path, "fill": "as_listed"} | keys)


def replay_of(scenario: Scenario) -> Replay:
    workload, is_virtual = scenario.workload, bool(scenario.virtualization)
    seed = scenario.seed * (not isinstance(workload, TraceSettings) or workload.depends_on_seed)
    slurm = scenario.slurm or (SlurmSettings() if scenario.follows_slurm else None)
    layout, typical = scenario.layout, typical_of(scenario)
    return Replay(workload, seed, layout, slurm, scenario.site, typical, is_virtual)


def rules_of(files: InputFiles, replay: Replay) -> rules.SiteRules:
    """Return the `site` section's rules, with the outages moved as the trace's arrivals are."""
    own, settings = (replay.site or SiteSettings()).build(), replay.workload
    if not own.outages or not isinstance(settings, TraceSettings):
        return own
    submit = files.trace(settings).workload.submit
    opens = submit.searchsorted(submit[:1] + TIME.parse((settings.window or [0])[0]))
    first = int(submit.take(opens, mode="clip").sum())
    shape = settings.copies, TIME.parse(settings.interval), settings.load_factor
    return own._replace(outages=list(rules.moved(own.outages, first, *shape)))


def requests_at(files: InputFiles, replay: Replay, datacenter: Datacenter) -> Sited:
    """Return the requests, with Slurm's rules if the scenario follows them."""
    settings, seed, layout, slurm = replay[:4]
    ignored = files.ignored(settings, layout)
    if slurm and isinstance(settings, TraceSettings):
        workload, site, notes = files.slurm(slurm, layout.scale).apply(
            files.frames(settings, seed, ignored, layout),
            datacenter,
            epoch=files.trace(settings).epoch or 0,
            timezone=settings.timezone,
            split=settings.split,
            split_bandwidth=settings.link_bandwidth(),
            estimates=settings.estimates,
        )
        return Sited(datacenter, workload, site, notes=notes)
    workload = files.requests(settings, seed, ignored, layout)
    if not slurm:
        return Sited(datacenter, workload)
    workload, site, notes = files.slurm(slurm, layout.scale).apply(workload, datacenter)
    return Sited(datacenter, workload, site, notes=notes)


def follow_kubernetes(files: InputFiles, replay: Replay, sited: Sited) -> None:
    """Apply the rules of manifests, and take from the nodes what runs there already."""
    manifests, snapshot = of_kubernetes(files, replay.workload, replay.layout)
    if not (manifests or snapshot):
        return
    if replay.is_virtual or replay.layout.slurm:
        beside = "virtualization" if replay.is_virtual else "slurm.conf"
        sited.notes.append(f"Kubernetes' rules for scheduling are ignored under {beside}")
        return
    from gpuacs.site import kubernetes

    empty = getattr(replay.layout.datacenter, "empty", False)
    applied = kubernetes.apply(manifests, snapshot, sited.workload, sited.datacenter, empty)
    sited.workload, sited.kubernetes = applied.workload, applied.rules
    if applied.datacenter is not sited.datacenter:
        sited.remainder = applied.datacenter
    if applied.site and sited.site:  # Slurm's priorities and passes stay
        kept = {key: getattr(sited.site, key) for key in ("multifactor", "passes", "epoch")}
        sited.site = replace(applied.site, **kept)
    else:
        sited.site = applied.site or sited.site
    sited.add_extras(applied.extras)
    sited.notes += applied.notes


def match_servers(files: InputFiles, replay: Replay, sited: Sited) -> None:
    """Keep a trace's pods to their GPU models and fixed servers, and count their resources."""
    if not isinstance(replay.workload, TraceSettings) or not chooses_servers(sited.workload):
        return
    if files.trace(replay.workload).manifests:  # their own rules have done all this
        return
    from gpuacs.site import matching  # it loads Polars

    name, datacenter, notes = files.trace(replay.workload).name, sited.datacenter, list[str]()
    if replay.is_virtual:
        cause = "GPU models, further resources and fixed servers are ignored under virtualization"
        sited.notes.append(f"{name}: {cause}")
        return
    try:
        sited.workload = workload = matching.pinned(sited.workload, datacenter)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
    if not replay.layout.slurm:  # which has chosen by the models already
        sited.site = matching.with_models(sited.site, workload, datacenter, notes)
    sited.site, resources = matching.with_resources(sited.site, workload, datacenter, notes)
    sited.add_extras(resources)
    sited.add_extras(colocation_extras(workload, datacenter.servers))
    sited.notes += [f"{name}: {note}" for note in notes]


def expect_pods(files: InputFiles, replay: Replay, sited: Sited) -> None:
    """List the typical pods: those of `scheduler.typical`, or of the trace before a fill."""
    settings = replay.typical or replay.workload
    if isinstance(settings, TraceSettings) and settings.fill and not replay.is_virtual:
        from gpuacs.site.matching import pod_list  # it loads Polars

        listed = files.workload(settings, replay.seed, files.ignored(settings, replay.layout), None)
        sited.typical = pod_list(listed, sited.datacenter)


def follow_site(files: InputFiles, replay: Replay, sited: Sited) -> None:
    """Add the `site` section's rules, and the throttles of job arrays."""
    own, servers = rules_of(files, replay), sited.datacenter.servers
    sited.site, notes = rules.applied(own, sited.site, sited.workload, servers)
    sited.notes += notes


def at_site(files: InputFiles, replay: Replay, datacenter: Datacenter) -> Sited:
    """Return the requests as the site runs them, its rules for them, and notes for the user."""
    sited = requests_at(files, replay, datacenter)
    for step in (follow_kubernetes, match_servers, follow_site, expect_pods):
        step(files, replay, sited)
    return sited


def check_routes(files: InputFiles, scenario: Scenario) -> None:
    """Refuse a route to a partition that the site lacks, unless a pool takes all other jobs."""
    datacenter, slurm, site = scenario.layout
    if not isinstance(datacenter, SiteServers):
        return
    known = list(files.slurm(slurm).rules.partitions if slurm else site.partitions if site else ())
    for rule in getattr(scenario.workload, "route", None) or ():
        if known and (name := dict(rule)["partition"]) not in known:
            cause = f"{quoted(name)} is not a partition. {suggestion(name, known)}"
            raise InputError(f"workload.route: {cause}")


def notes_on_slurm(scenario: Scenario) -> Iterator[str]:
    """Yield a note for each key of the `slurm` section that does less than a user may expect."""
    slurm, dispatch = scenario.slurm, scenario.scheduler.dispatch
    if slurm and slurm.partitions and not slurm.conf:
        yield (
            "Without slurm.conf, slurm.partitions only gives limits and priorities to the jobs of "
            "those partitions. To make one with a machine of its own, set site.partitions."
        )
    if not slurm or dispatch == "slurm":
        return
    options = {each.name for each in fields(Passes)} | {"schedulerparameters"}
    if inert := [key for key in dict(slurm.parameters) if key.lower() in options]:
        yield (
            f"slurm.parameters: {', '.join(inert)} has no effect under the dispatch {dispatch}. "
            "It needs the dispatch slurm, and nodes, as from slurm.conf."
        )


def notes_on_sites(files: InputFiles, scenarios: list[Scenario]) -> Iterator[str]:
    """Check the scenarios' sites, and yield notes on what was inferred, rejected or not modelled.

    Rules are applied once for all the scenarios that differ only in weights, scale or seed.
    """
    replays: dict[object, Replay] = {}
    for each in scenarios:
        check_routes(files, each)
        yield from notes_on_slurm(each)
    for each in filter(lambda scenario: has_rules(files, scenario), scenarios):
        replay, slurm = replay_of(each), each.slurm
        machine = each.datacenter.model_copy(update={"scale": 1.0})
        key = each.workload, machine, each.site, slurm and (slurm.files, slurm.partitions)
        replays.setdefault(key, replay)
    for slurm in dict.fromkeys(each.slurm for each in scenarios if each.slurm):
        yield from files.slurm(slurm).notes
    for replay in replays.values():
        workload, site = replay.workload, replay.site
        if site and site.is_inferred and isinstance(workload, TraceSettings):
            yield (
                f"{files.trace(workload).name}: its site is inferred from its recorded starts "
                f"({site.describe()}). gpuacs inspect prints it as a scenario to edit, and "
                "--set site=none runs the log on one plain pool."
            )
        yield from at_site(files, replay, files.datacenter(replay.layout)).notes
