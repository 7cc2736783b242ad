"""Which inherited settings lose their meaning under a new source, network or policy."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from gpuacs.scenario.elastic_jobs import DrawnJobs, SwimJobs, is_swim
from gpuacs.scenario.fitted import Fitted
from gpuacs.scenario.generated import Generated
from gpuacs.scenario.graphs import ATTACHED_KEYS, GraphFile, InlineGraph
from gpuacs.scenario.layers.keys import (
    CLASSES,
    DEADLINE_FACTOR,
    DISPATCH,
    FILE,
    GENERATOR,
    GRAPH,
    PARAMETERS,
    PER_NODE,
    POLICIES,
    PRIORITY,
    QUEUE,
    TOPOLOGY,
    TRACE,
    Key,
    Layer,
    Setting,
    starts_with,
)
from gpuacs.scenario.own_code import is_own
from gpuacs.scenario.scheduler import OWN_ORDERS
from gpuacs.scenario.topologies import TOPOLOGIES, Pool, Tree
from gpuacs.scenario.traces import TRACE_KEYS
from gpuacs.workload.fitted import FITS

GENERATORS: dict[str, type[BaseModel]] = {"containers": Generated, "elastic": DrawnJobs}
GENERATORS |= dict.fromkeys(FITS, Fitted)
GENERATOR_KEYS = {key for kind in GENERATORS.values() for key in kind.model_fields}
GENERATOR_KEYS |= SwimJobs.model_fields.keys()
ATTACHED = [("datacenter", name) for name in ATTACHED_KEYS]
DRAWN: dict[Key, type[BaseModel]] = {FILE: GraphFile, GRAPH: InlineGraph}
NETWORK_KEYS = {
    key for kind in (*TOPOLOGIES.values(), *DRAWN.values()) for key in kind.model_fields
}


def workload_key(setting: Setting) -> str | None:
    return setting.key[1] if setting.key[0] == "workload" and len(setting.key) > 1 else None


def is_for_trace(setting: Setting) -> bool:
    return workload_key(setting) in TRACE_KEYS


def suits(setting: Setting, kind: type[BaseModel]) -> bool:
    """Whether a generator can take a key. Only that of containers has a choice of bandwidths."""
    is_choice = isinstance(setting.value, Mapping) or len(setting.key) > 2
    return workload_key(setting) in kind.model_fields and (kind is Generated or not is_choice)


def trace_outdates(trace: Any, old: Setting, inherited: Iterable[Setting]) -> bool:
    if old.key[0] != "workload":
        return False
    if old.key == TRACE:
        return True
    if is_swim(trace):
        return (old.key, old.value) == (GENERATOR, "containers") or not suits(old, SwimJobs)
    if old.key == DEADLINE_FACTOR:  # a generator has one too: it is a trace's only beside others
        return not any(map(is_for_trace, inherited))
    return not is_for_trace(old)


def generator_outdates(generator: Any, old: Setting) -> bool:
    kind = GENERATORS.get(str(generator), Generated)
    return is_for_trace(old) or (workload_key(old) in GENERATOR_KEYS and not suits(old, kind))


def network_outdates(kind: type[BaseModel], old: Setting) -> bool:
    if old.key[0] != "datacenter" or len(old.key) < 2 or old.key[1] not in NETWORK_KEYS:
        return False
    by_level = old.key[1] == "bandwidth" and isinstance(old.value, list | tuple)
    return old.key[1] not in kind.model_fields or (by_level and kind is not Tree)


def replaces_last_code(new: Setting, inherited: Iterable[Setting]) -> bool:
    """Whether a built-in policy takes the place of the only one that the user wrote."""
    code = {each.key: is_own(each.value) for each in inherited if each.key in POLICIES}
    return code.pop(new.key, False) and not is_own(new.value) and not any(code.values())


def outdates(new: Setting, old: Setting, inherited: Iterable[Setting] = ()) -> bool:
    """Whether a new setting leaves one of the inherited ones without meaning."""
    if old.key == CLASSES and new.key in (TRACE, ("interference",)):
        return new.value is None
    if {new.key, old.key} == {PRIORITY, QUEUE}:  # each gives the order
        return new.value is not None and not new.is_default
    if new.key in POLICIES:
        return starts_with(old.key, PARAMETERS) and replaces_last_code(new, inherited)
    if new.key == DISPATCH:  # a saved scenario of jsa states its priority, even the default
        return (old.key, old.value) == (PRIORITY, OWN_ORDERS["jsa"]) and new.value != "jsa"
    if new.key == TRACE:
        return trace_outdates(new.value, old, inherited)
    if new.key == GENERATOR:
        return generator_outdates(new.value, old)
    if new.key == TOPOLOGY:
        return network_outdates(TOPOLOGIES.get(str(new.value), Pool), old)
    return new.key in DRAWN and network_outdates(DRAWN[new.key], old)


def surviving(layers: Iterable[Layer]) -> Layer:
    """Under a graph, inherited servers and bandwidth apply only if some layer attaches servers."""
    kept: Layer = []
    inherited: Layer = []  # from before the graph was given, or its attached servers withdrawn
    for layer in layers:
        kept = [old for old in kept if not any(outdates(new, old, kept) for new in layer)]
        if any(new.key in DRAWN or (new.key, new.value) == (PER_NODE, None) for new in layer):
            inherited = kept
        unset = {new.key for new in layer if new.is_default}  # so it follows the other settings
        kept = [each for each in kept + layer if each.key not in unset]
    last = {setting.key: setting.value for setting in kept}
    if (FILE in last or GRAPH in last) and last.get(PER_NODE) is None:
        unused = {id(old) for old in inherited if old.key[:2] in ATTACHED}
        return [setting for setting in kept if id(setting) not in unused]
    return kept
