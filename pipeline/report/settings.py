"""What a report says of stored settings, which may name files that are gone."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePath
from typing import Any

from gpuacs.scale import CORE
from gpuacs.scenario.datacenter import SiteServers, datacenter_settings
from gpuacs.scenario.model import Layout, Scenario
from gpuacs.scenario.site import SiteSettings
from gpuacs.scenario.slurm import SlurmSettings
from gpuacs.scenario.topologies import Topology
from pipeline.report.formatting import describe_datacenter, figure, is_pooled

Settings = Mapping[str, Any]  # a scenario, as it is stored

# The settings that change a log's load or its site, each with the value that does not.
UNCHANGED: dict[str, Settings] = {
    "workload": {
        "load_factor": 1,
        "copies": 1,
        "exact_walltimes": False,
        "deadline_factor": None,
        "resample": None,
        "walltime_limit": None,
        "estimates": 1,
        "fill": None,
        "route": None,
    },
    "datacenter": {"scale": 1},
    "slurm": {"parameters": None, "partitions": None},
}
FURTHER_EFFECTS = ("failures", "interference", "virtualization")


def section(settings: Settings, name: str) -> Settings:
    return found if isinstance(found := settings.get(name), Mapping) else {}


def layout_of(settings: Settings) -> Layout | None:
    """Validate the settings that give the servers, or return None if they are not valid."""
    given, slurm, site = (section(settings, name) for name in ("datacenter", "slurm", "site"))
    try:
        conf = SlurmSettings(conf=slurm["conf"]) if slurm.get("conf") else None
        partitions = SiteSettings(partitions=site["partitions"]) if site.get("partitions") else None
        if (conf or partitions) and "topology" not in given:
            return Layout(SiteServers.model_validate(given), conf, partitions)
        return Layout(datacenter_settings(dict(given)), conf, partitions)
    except ValueError:
        return None


def is_pool(settings: Settings) -> bool:
    return bool((layout := layout_of(settings)) and is_pooled(layout))


def workload_name(settings: Settings) -> str:
    """Name a workload by its files, without their folders."""
    workload = section(settings, "workload")
    if not (trace := workload.get("trace")):
        return f"a generated workload ({workload.get('generator') or 'containers'})"
    first, *others = trace if isinstance(trace, list) else [trace]
    return PurePath(str(first)).name + f" and {len(others):,} more" * bool(others)


def datacenter_name(settings: Settings) -> str:
    """Describe a data centre in one line, with its file's name but not its folder."""
    text = describe_datacenter(*layout) if (layout := layout_of(settings)) else ""
    path = section(settings, "slurm").get("conf") or section(settings, "datacenter").get("file")
    return text.replace(str(path), PurePath(str(path)).name) if path else text


def cores_of(layout: Layout) -> float | None:
    """Return a data centre's cores, or None if a file gives its servers."""
    sizes = [each.size()[0] for each in layout.site.partitions.values()] if layout.site else []
    if isinstance(layout.datacenter, Topology):
        sizes += (kind.count * kind.cpu for kind in layout.datacenter.kinds())
    return sum(sizes) / CORE if sizes else None


@lru_cache(maxsize=8)
def own_cores(workload: str) -> list[float]:
    """Return the cores that a log runs on by default, and as one pool. It may be gone."""
    found = []
    for more in ({}, {"site": {"infer": False}}):
        with suppress(ValueError):
            if is_pooled(layout := Scenario(workload=json.loads(workload), **more).layout):
                found.append(cores_of(layout) or 0)
    return found


def changes_to_log(settings: Settings) -> list[str]:
    """Describe how a scenario alters the load or the machine of its log."""
    found = [
        f"{name}.{key} {'changed' if isinstance(value, Mapping | list) else f'at {value}'}"
        for name, unchanged in UNCHANGED.items()
        for key, usual in unchanged.items()
        if (value := section(settings, name).get(key)) not in (usual, None, {}, [])
    ]
    found += [name for name in FURTHER_EFFECTS if settings.get(name)]
    layout = layout_of(settings)
    if layout and layout.scale == 1 and not layout.slurm and (cores := cores_of(layout)):
        own = own_cores(json.dumps(section(settings, "workload"), default=str))
        if own and cores not in own:
            found.append(f"{figure(cores)} cores in place of the log's {figure(own[0])}")
    return found
