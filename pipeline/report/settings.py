"""What a report says of stored settings, which may name files that are gone."""

import json
from collections.abc import Mapping
from functools import lru_cache
from pathlib import PurePath
from typing import Any

from gpuacs.scale import CORE
from gpuacs.scenario.datacenter import datacenter_settings
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.topologies import Topology
from pipeline.report.formatting import describe_datacenter, figure

Settings = Mapping[str, Any]  # a scenario, as it is stored

# The settings that change a log's load or its site, each with the value that does not.
UNCHANGED = {
    "workload": {
        "load_factor": 1,
        "copies": 1,
        "exact_walltimes": False,
        "deadline_factor": None,
        "resample": None,
        "walltime_limit": None,
        "estimates": None,
        "fill": None,
    },
    "datacenter": {"scale": 1},
    "slurm": {"parameters": None, "partitions": None},
}
FURTHER_EFFECTS = ("failures", "interference", "virtualization")


def section(settings: Settings, name: str) -> Settings:
    return found if isinstance(found := settings.get(name), Mapping) else {}


def is_pool(settings: Settings) -> bool:
    return bool(section(settings, "datacenter").get("topology") == "pool")


def workload_name(settings: Settings) -> str:
    """Name a workload by its files, without their folders."""
    workload = section(settings, "workload")
    if not (trace := workload.get("trace")):
        return f"a generated workload ({workload.get('generator') or 'containers'})"
    first, *others = trace if isinstance(trace, list) else [trace]
    return PurePath(str(first)).name + f" and {len(others):,} more" * bool(others)


def datacenter_name(settings: Settings) -> str:
    """Describe a data centre in one line, or name its file."""
    given = section(settings, "datacenter")
    if path := section(settings, "slurm").get("conf") or given.get("file"):
        return f"the data centre of {PurePath(str(path)).name}"
    try:
        return describe_datacenter(datacenter_settings(dict(given)))
    except ValueError:  # the settings were edited by hand
        return "an unknown data centre"


def cores_of(datacenter: object) -> float | None:
    if not isinstance(datacenter, Topology):
        return None
    return sum(kind.count * kind.cpu for kind in datacenter.kinds()) / CORE


@lru_cache(maxsize=8)
def own_cores(workload: str) -> float | None:
    """Return the cores that a log runs on by default, or None if the log is gone or has none."""
    try:
        datacenter = Scenario(workload=json.loads(workload)).datacenter
    except ValueError:
        return None
    return cores_of(datacenter) if datacenter != Scenario().datacenter else None


def changes_to_log(settings: Settings) -> list[str]:
    """Describe how a scenario alters the load or the machine of its log."""
    found = [
        f"{name}.{key} {'changed' if isinstance(value, Mapping | list) else f'at {value}'}"
        for name, unchanged in UNCHANGED.items()
        for key, usual in unchanged.items()
        if (value := section(settings, name).get(key)) and value != usual
    ]
    found += [name for name in FURTHER_EFFECTS if settings.get(name)]
    given = dict(section(settings, "datacenter"))
    if section(settings, "slurm").get("conf") or given.get("scale", 1) != 1:
        return found
    try:
        cores = cores_of(datacenter_settings(given))
    except ValueError:
        return found
    own = own_cores(json.dumps(section(settings, "workload"), default=str))
    if cores and own and cores != own:
        found.append(f"{figure(cores)} cores in place of the log's {figure(own)}")
    return found
