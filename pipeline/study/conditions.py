"""Which configurations can be compared: those that differ in nothing but their policies."""

from dataclasses import dataclass
from itertools import chain

from gpuacs.scenario.model import Scenario
from gpuacs.scenario.workload import DEFAULTS, TraceSettings
from pipeline.study.labels import as_text, configuration_name, flattened, parts
from pipeline.study.model import Configuration, Study
from pipeline.study.names import NameIndex

SLURM_POLICIES = ("parameters", "accounts", "usage")
POLICIES = (
    "scheduler.",
    "virtualization.migration",
    "datacenter.power_down",
    "failures.checkpoint",
    "energy.shift",
    "energy.margin",
    *(f"slurm.{key}" for key in SLURM_POLICIES),
)
WORKLOAD_CHANGES = ("walltime_limit", "route", "estimates")  # that a site might make
# A trace's options at their defaults do not tell it from a generated workload.
TRACE_DEFAULTS = {f"workload.{key}": value for key, value in DEFAULTS.items()}


@dataclass(frozen=True)
class Condition:
    """One workload on one data centre, and the names of the configurations that run it."""

    label: str
    configurations: list[str]


def shared_parts(names: list[str]) -> list[str]:
    """Return the parts that all the names have."""
    common = set.intersection(*(set(parts(name)) for name in names))
    return [part for part in parts(names[0]) if part in common]


def labels_from_settings(groups: list[list[Configuration]]) -> list[str]:
    """Label each group by the settings in which the groups differ."""
    settings = [flattened(group[0].scenario) for group in groups]
    differing = [
        key
        for key in dict.fromkeys(key for each in settings for key in each)
        if not key.startswith(POLICIES)
        and len({as_text(each.get(key, TRACE_DEFAULTS.get(key))) for each in settings}) > 1
    ]
    return [configuration_name(None, {k: s[k] for k in differing if k in s}) for s in settings]


def without_policies(scenario: Scenario) -> object:
    """Return all of a scenario but its policies."""
    cloud = scenario.virtualization
    layout = cloud and cloud.model_copy(update={"migration": "none"})
    slurm = scenario.slurm
    nodes = (slurm.conf, slurm.reservations, slurm.partitions or None) if slurm else (None,) * 3
    sections = vars(scenario) | {"scheduler": None, "virtualization": layout, "slurm": nodes}
    if scenario.datacenter.power_down:
        sections["datacenter"] = scenario.datacenter.model_copy(update={"power_down": None})
    if failures := scenario.failures:
        bare = failures.model_copy(update={"checkpoint": None})
        sections["failures"] = bare if failures.has_outages else None
    if energy := scenario.energy:
        sections["energy"] = energy.model_copy(update={"shift": "none", "margin": 0})
    return tuple(sections[name] for name in Scenario.model_fields)


def without_changes(scenario: Scenario) -> object:
    """Return all of a scenario but its policies, and the other changes that a site might make."""
    sections: dict[str, object] = {
        "datacenter": scenario.datacenter.model_copy(update={"scale": 1})
    }
    if isinstance(workload := scenario.workload, TraceSettings):
        defaults = {key: TraceSettings.model_fields[key].default for key in WORKLOAD_CHANGES}
        sections["workload"] = workload.model_copy(update=defaults)
    if scenario.slurm:
        sections["slurm"] = scenario.slurm.model_copy(update={"partitions": None})
    return without_policies(scenario.model_copy(update=sections))


def comparable(study: Study) -> list[list[Configuration]]:
    """Group the configurations that differ only in their policies.

    A change such as more nodes makes a group of its own only if every such group has something to
    be compared with: the study's baseline, or else a second configuration.
    """
    groups: dict[object, list[Configuration]] = {}
    for each in study.configurations:
        groups.setdefault(without_policies(each.scenario), []).append(each)
    families: dict[object, list[list[Configuration]]] = {}
    for group in groups.values():
        families.setdefault(without_changes(group[0].scenario), []).append(group)
    places = {each.name: place for place, each in enumerate(study.configurations)}
    pattern = study.report.baseline
    baselines = NameIndex(list(places)).matching(pattern) if pattern else set()

    def stands_alone(group: list[Configuration]) -> bool:
        return any(each.name in baselines for each in group) if baselines else len(group) > 1

    found = []
    for family in families.values():
        if len(set(map(stands_alone, family))) > 1:
            family = [sorted(chain(*family), key=lambda each: places[each.name])]
        found += family
    return sorted(found, key=lambda group: places[group[0].name])


def conditions(study: Study) -> list[Condition]:
    """Group a study's configurations by condition.

    A group is labelled by what its names share, or by its settings if that is ambiguous.
    """
    groups = comparable(study)
    names = [[each.name for each in group] for group in groups]
    everywhere = set(shared_parts([each.name for each in study.configurations]))
    labels = [", ".join(p for p in shared_parts(group) if p not in everywhere) for group in names]
    if len(groups) > 1 and len(set(labels) - {""}) < len(groups):
        labels = labels_from_settings(groups)
    return list(map(Condition, labels, names))
