"""A scenario's site: the rules of its `slurm` and `site` sections, applied to its workload."""

from collections.abc import Iterator
from typing import NamedTuple

from gpuacs.build.site import Site
from gpuacs.datacenter.arrays import Datacenter
from gpuacs.inputs.files import InputFiles
from gpuacs.scenario.model import Layout, Scenario
from gpuacs.scenario.site import SiteSettings
from gpuacs.scenario.slurm import SlurmSettings
from gpuacs.scenario.workload import TraceSettings, WorkloadSettings
from gpuacs.site import rules
from gpuacs.text.units import TIME
from gpuacs.workload.arrays import Workload


class Replay(NamedTuple):
    """All of a scenario that decides its requests and the rules that they meet."""

    workload: WorkloadSettings
    seed: int  # 0 if it does not change the workload
    layout: Layout
    slurm: SlurmSettings | None
    site: SiteSettings | None


def has_rules(files: InputFiles, scenario: Scenario) -> bool:
    """Return whether a scenario's run needs a site."""
    if scenario.site or scenario.follows_slurm:
        return True
    trace = scenario.workload
    return isinstance(trace, TraceSettings) and rules.has_throttles(files.trace(trace).workload)


def replay_of(scenario: Scenario) -> Replay:
    workload = scenario.workload
    is_drawn = not isinstance(workload, TraceSettings) or workload.depends_on_seed
    slurm = scenario.slurm or (SlurmSettings() if scenario.follows_slurm else None)
    return Replay(workload, scenario.seed * is_drawn, scenario.layout, slurm, scenario.site)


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


def at_site(
    files: InputFiles, replay: Replay, datacenter: Datacenter
) -> tuple[Workload, Site | None, list[str]]:
    """Return the requests as the site runs them, its rules for them, and notes for the user."""
    settings, seed, layout, slurm, _ = replay
    ignored, site, notes = files.ignored(settings, layout), None, list[str]()
    if slurm and isinstance(settings, TraceSettings):
        applied = files.slurm(slurm, layout.scale).apply(
            files.frames(settings, seed, ignored, None if slurm.conf else layout),
            datacenter,
            epoch=files.trace(settings).epoch or 0,
            timezone=settings.timezone,
            split=settings.split,
            split_bandwidth=settings.link_bandwidth(),
        )
        workload, site, notes = applied.workload, applied.site, applied.notes
    else:
        workload = files.requests(settings, seed, ignored, layout)
        if slurm:
            applied = files.slurm(slurm, layout.scale).apply(workload, datacenter)
            workload, site, notes = applied.workload, applied.site, applied.notes
    site, more = rules.applied(rules_of(files, replay), site, workload, datacenter.servers)
    return workload, site, [*notes, *more]


def notes_on_sites(files: InputFiles, scenarios: list[Scenario]) -> Iterator[str]:
    """Check the scenarios' sites, and yield notes on what was inferred, rejected or not modelled.

    Rules are applied once for all the scenarios that differ only in weights, scale or seed.
    """
    replays: dict[object, Replay] = {}
    for each in filter(lambda scenario: has_rules(files, scenario), scenarios):
        replay, slurm = replay_of(each), each.slurm
        key = each.workload, each.site, slurm and (slurm.files, slurm.partitions)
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
        if site or replay.slurm:
            yield from at_site(files, replay, files.datacenter(replay.layout))[2]
