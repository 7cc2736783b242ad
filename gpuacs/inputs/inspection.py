"""Describing an input file without simulating it, for `gpuacs inspect`."""

import re
from typing import Any

import numpy as np

from gpuacs.datacenter.graph import Graph
from gpuacs.formats.datacenters.registry import recognised
from gpuacs.formats.failures import DESCRIPTIONS, holds_faults
from gpuacs.formats.series import series_in
from gpuacs.formats.workloads import swim
from gpuacs.formats.workloads.trace import Trace, source_of
from gpuacs.inputs.checks import check_datacenter, without_one_machine
from gpuacs.inputs.files import InputFiles
from gpuacs.scale import CORE, GB, SECOND
from gpuacs.scenario.datacenter import GraphFile
from gpuacs.scenario.energy import EnergySettings
from gpuacs.scenario.failures import FailureSettings
from gpuacs.scenario.fields import as_date
from gpuacs.scenario.layers import DISPATCH, FILE, TRACE, Layer, leaves, resolve
from gpuacs.scenario.layers.inheritance import CONF, FAULTS
from gpuacs.scenario.site import SiteSettings
from gpuacs.scenario.workload import SwimSettings, TraceSettings, names_swim
from gpuacs.storage.urls import expect_changes
from gpuacs.text.document import Place
from gpuacs.text.tally import RowTally
from gpuacs.workload.arrays import NO_PROFILES, Workload, group_sums

Facts = dict[str, Any]
SLURM_KEY = re.compile(
    r"(?im)^[ \t]*(ClusterName|SlurmctldHost|ControlMachine|SchedulerType|NodeName|PartitionName)="
)


def counts(tally: RowTally, requests: int) -> Facts:
    return {
        "rows": tally.rows,
        "used": tally.used,
        "requests": requests,
        "skipped": dict(tally.skipped),
    }


def elastic_counts(workload: Workload) -> Facts:
    jobs = np.flatnonzero(np.diff((workload.profiles or NO_PROFILES).first_option))
    return {"elastic_jobs": len(jobs), "vms": int(np.diff(workload.first_container)[jobs].sum())}


def offered(workload: Workload) -> Facts:
    """Return the time span, and the mean load if every request ran on arrival at its minimum."""
    span = 0
    if workload.requests:
        span = int((workload.submit + workload.duration).max() - workload.submit[0])

    def mean(amounts: Any, unit: float) -> float | None:
        held = group_sums(amounts, workload.first_container).astype(np.float64)
        return float((held * workload.duration).sum()) / span / unit if span else None

    arrivals = (workload.submit[[0, -1]] / SECOND).tolist() if workload.requests else [None, None]
    return {
        "first_submit": arrivals[0],
        "last_submit": arrivals[1],
        "time_span": span / SECOND,
        "offered_cpu": mean(workload.cpu_min, CORE),
        "offered_ram_gb": mean(workload.ram_min, GB),
        "offered_gpu": mean(workload.gpu, 1),
    }


def of_site(trace: Trace, settings: Layer) -> Facts:
    """Describe the site that a run of a log would infer, with a scenario that spells it out."""
    is_asked = any(each.key[0] == "site" for each in settings)
    has_machine = trace.format.is_batch_log and trace.machine
    if trace.workload.recorded_start is None or not (is_asked or has_machine):
        return {}
    scenario = resolve([settings])
    if not scenario.site and not is_asked and trace.format.name == "swf":
        return {}
    every, given = scenario.settings(), {each.key[:2] for each in settings}
    printed = {
        name: {key: value for key, value in section.items() if (name, key) in given}
        for name, section in every.items()
        if isinstance(section, dict) and any(key[0] == name for key in given)
    }
    printed |= {name: every[name] for name in ("seed", "interference") if (name,) in given}
    site = scenario.site or SiteSettings()
    printed |= {"datacenter": every["datacenter"], "site": site.model_dump(mode="json")}
    facts = {"site": site.describe(), "scenario": printed}
    if site.partitions:  # then the log has no one machine
        notes = without_one_machine(trace.tally.notes)
        return facts | {"assumed": notes, "machine_cpu": None, "offered_load": None}
    return facts


def of_slurm(options: Layer) -> Facts:
    """Describe the nodes of a slurm.conf, and the policies that it sets."""
    files, scenario = InputFiles(), resolve([options])
    assert scenario.slurm
    built, site = files.datacenter(scenario.layout), files.slurm(scenario.slurm)
    cpu, ram, gpu = (int(each.sum()) for each in (built.cpu, built.ram, built.gpu))
    return (
        {"kind": "datacenter", "format": "slurm", "description": "a Slurm configuration"}
        | {"rows": built.servers, "used": built.servers, "requests": 0, "skipped": {}}
        | {"assumed": site.notes, "servers": built.servers, "links": len(built.cable_capacity)}
        | {"cpu": cpu / CORE, "ram_gb": ram / GB, "gpu": gpu}
        | {"scheduler": site.scheduler_defaults()}
    )


def is_slurm_conf(path: str) -> bool:
    """Return whether a file starts with the keys of a slurm.conf."""
    source = source_of(path)
    return not source.others and not source.is_parquet and bool(SLURM_KEY.search(source.start))


def of_trace(files: InputFiles, settings: TraceSettings) -> Facts:
    """Describe a trace, as its settings shape it."""
    trace = files.add_trace(settings)
    workload = files.workload(settings, 0, (), None)
    load, cores = offered(workload), trace.machine.cores if trace.machine else None
    share = load["offered_cpu"] / cores if cores and load["time_span"] else None
    return (
        {"kind": "workload", "format": trace.format.name, "description": trace.format.what}
        | counts(trace.tally, workload.requests)
        | {"assumed": trace.tally.notes}
        | {"containers": len(workload.pod), "links": len(workload.link_min)}
        | elastic_counts(workload)
        | load
        | {"machine_cpu": cores, "offered_load": share}
    )


def of_swim(settings: SwimSettings, seed: int) -> Facts:
    """Describe the elastic jobs that are drawn from a SWIM trace."""
    files = InputFiles()
    workload, tally = files.sampled(settings, seed), files.swim(settings).tally
    drawn = "its jobs are elastic, and their times, bandwidths, rewards and deadlines are drawn"
    batch = [] if settings.submit_times else ["its submit times need workload.submit_times"]
    return (
        {"kind": "workload", "format": "swim", "description": swim.WHAT}
        | counts(tally, workload.requests)
        | {"assumed": [*tally.notes, drawn, *batch], "containers": len(workload.pod), "links": 0}
        | elastic_counts(workload)
        | offered(workload)
        | {"machine_cpu": None, "offered_load": None}
    )


def of_datacenter(settings: GraphFile) -> Facts:
    """Describe the data centre in a file."""
    files = InputFiles()
    file = files.add_datacenter(settings)
    drawn, notes = file.content, file.tally.notes
    if isinstance(drawn, Graph) and not (drawn.servers or settings.servers_per_node):
        servers, links = 0, len(drawn.links)
        cpu = ram = gpu = 0
        notes = ["it has no servers until datacenter.servers_per_node attaches some"]
    else:
        check_datacenter(files, settings)
        network = settings.wire(drawn)
        built, notes = network.datacenter, notes + network.notes
        servers, links = built.servers, len(built.cable_capacity)
        cpu, ram, gpu = (int(each.sum()) for each in (built.cpu, built.ram, built.gpu))
    return (
        {"kind": "datacenter", "format": file.format.name, "description": file.format.what}
        | counts(file.tally, 0)
        | {"assumed": notes, "servers": servers, "links": links}
        | {"cpu": cpu / CORE, "ram_gb": ram / GB, "gpu": gpu}
    )


def of_faults(settings: FailureSettings) -> Facts:
    """Describe a trace of faults. Its rates need the number of servers that it watched."""
    trace = InputFiles().faults(settings)
    (begin, end), (_, down) = trace.span, trace.server_outages
    servers = settings.trace_servers or trace.servers
    mtbf = servers and trace.mtbf(servers)
    return (
        {"kind": "faults", "format": trace.format, "description": DESCRIPTIONS[trace.format]}
        | counts(trace.tally, 0)
        | {"assumed": trace.tally.notes, "faults": len(trace.names), "servers": servers}
        | {"units": len(set(zip(trace.kinds, trace.names, strict=True)))}
        | {"time_span": (end - begin) / SECOND, "mtbf": mtbf and mtbf / SECOND}
        | {"down_share": down / servers / max(end - begin, 1) if servers else None}
    )


def of_series(settings: EnergySettings, key: str) -> Facts:
    """Describe a series of carbon intensity or price."""
    series = InputFiles().series(settings, key)
    steps, what = np.diff(series.time), {"carbon": "grams of CO2", "price": "the price"}[key]
    return (
        {"kind": "series", "format": key, "description": f"a series of {what} for each kWh"}
        | counts(series.tally, 0)
        | {"assumed": series.tally.notes, "time_span": int(steps.sum()) / SECOND}
        | {"begins": as_date(int(series.time[0])) if series.is_dated else None}
        | {"least": float(series.value.min()), "most": float(series.value.max())}
        | {"mean": float(np.average(series.value, weights=steps))}
    )


def holds_datacenter(path: str) -> bool:
    """Return whether a file is a data centre, or a folder has Kubernetes nodes and no pods."""
    source = source_of(path)
    if not source.others:
        return recognised(source) is not None
    files = source, *source.others
    return any(map(recognised, files)) and not any(each.has_keys("containers") for each in files)


def inspect(paths: list[str], options: Layer) -> Facts:
    """Describe what the files hold. `options` say how to read them, as they would in a run."""
    expect_changes()
    place, keys = Place(), {setting.key for setting in options}
    may_be_datacenter = len(paths) == 1 and ("workload", "format") not in keys
    if may_be_datacenter and is_slurm_conf(paths[0]):
        return of_slurm([*leaves(CONF, paths[0], place), *options])
    if may_be_datacenter and holds_faults(source_of(paths[0])):
        failures = resolve([list(leaves(FAULTS, paths[0], place)), options]).failures
        if failures and failures.trace:
            return of_faults(failures)
    if may_be_datacenter and (key := series_in(source_of(paths[0]))):
        energy = resolve([list(leaves(("energy", key), paths[0], place)), options]).energy
        if energy and key in energy.files:
            return of_series(energy, key)
    if may_be_datacenter and (("datacenter", "format") in keys or holds_datacenter(paths[0])):
        datacenter = resolve([list(leaves(FILE, paths[0], place)), options]).datacenter
        if isinstance(datacenter, GraphFile):
            return of_datacenter(datacenter)
    reading = [setting for setting in options if setting.key[0] != "datacenter"]
    reading += leaves(TRACE, paths, place)
    if names_swim({each.key[-1]: each.value for each in reading if each.key[0] == "workload"}):
        scenario = resolve([list(leaves(DISPATCH, "jsa", place)), reading])
        assert isinstance(scenario.workload, SwimSettings)
        return of_swim(scenario.workload, scenario.seed)
    any_network = list(leaves(("datacenter", "topology"), "tree", place))  # a pool needs a size
    unsited = [each for each in reading if each.key[0] not in ("site", "slurm")]
    workload = resolve([any_network, unsited]).workload
    assert isinstance(workload, TraceSettings)
    files = InputFiles()
    facts = of_trace(files, workload)
    return facts | of_site(files.trace(workload), [*options, *leaves(TRACE, paths, place)])
