"""Which configurations can be compared: those that differ in nothing but their policies."""

from dataclasses import dataclass

from gpuacs.scenario.model import Scenario
from gpuacs.scenario.workload import DEFAULTS
from pipeline.study.labels import as_text, configuration_name, flattened, parts
from pipeline.study.model import Configuration, Study

POLICIES = ("scheduler.", "virtualization.migration")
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
    return scenario.seed, scenario.datacenter, scenario.workload, scenario.interference, layout


def conditions(study: Study) -> list[Condition]:
    """Group a study's configurations by condition.

    A group is labelled by what its names share, or by its settings if that is ambiguous.
    """
    by_setting: dict[object, list[Configuration]] = {}
    for each in study.configurations:
        by_setting.setdefault(without_policies(each.scenario), []).append(each)
    groups = list(by_setting.values())
    names = [[each.name for each in group] for group in groups]
    everywhere = set(shared_parts([each.name for each in study.configurations]))
    labels = [", ".join(p for p in shared_parts(group) if p not in everywhere) for group in names]
    if len(groups) > 1 and len(set(labels) - {""}) < len(groups):
        labels = labels_from_settings(groups)
    return list(map(Condition, labels, names))
