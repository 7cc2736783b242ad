"""Layers of settings, and which inherited settings a later layer makes obsolete."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from gpuacs.scenario.datacenter import ATTACHED_KEYS, GraphFile, InlineGraph
from gpuacs.scenario.defaults import SET_BY_SLURM
from gpuacs.scenario.fabrics import TOPOLOGIES
from gpuacs.scenario.generators import ContainerGenerator, ElasticGenerator, FittedGenerator
from gpuacs.scenario.scheduler import OWN_ORDERS, is_own
from gpuacs.scenario.topologies import Pool, Scalable, Tree
from gpuacs.scenario.workload import TRACE_KEYS, SwimSettings, is_swim
from gpuacs.storage.manifests import MANIFEST_BESIDE
from gpuacs.text.document import Place
from gpuacs.text.yaml12 import KeyPath
from gpuacs.workload.fitted import FITS

Key = tuple[str, ...]

TOPOLOGY = ("datacenter", "topology")
FILE = ("datacenter", "file")
GRAPH = ("datacenter", "graph")
SERVER = ("datacenter", "server")
PER_NODE = ("datacenter", "servers_per_node")
TRACE = ("workload", "trace")
GENERATOR = ("workload", "generator")
DEADLINE_FACTOR = ("workload", "deadline_factor")
CLASSES = ("workload", "classes")
QUEUE = ("scheduler", "queue")
DISPATCH = ("scheduler", "dispatch")
POLICIES: tuple[Key, ...] = ("scheduler", "placement"), QUEUE, DISPATCH
PARAMETERS = ("scheduler", "parameters")
WEIGHTS = ("scheduler", "weights")
PRIORITY = ("scheduler", "priority")
MATRIX = ("interference", "matrix")
PREEMPTION = ("scheduler", "preemption")
TYPICAL = ("scheduler", "typical")
NETWORK_SHARE = ("workload", "network_share")
POWER = (*SERVER, "power")
OF_ANY_DATACENTER = {("datacenter", key) for key in Scalable.model_fields}
CONF = ("slurm", "conf")
SLURM_FILES = CONF, ("slurm", "accounts"), ("slurm", "reservations"), ("slurm", "usage")
FAULTS = ("failures", "trace")
SERIES = ("energy", "carbon"), ("energy", "price")
INFER = ("site", "infer")
PARTITIONS = ("site", "partitions")
NAMED = PARTITIONS, ("slurm", "partitions")  # each has a mapping of keys for each name

SECTIONS = {(), ("datacenter",), SERVER, ("workload",), ("scheduler",)}
# {} switches one of these on, and null off.
OPTIONAL = {
    ("interference",),
    ("virtualization",),
    ("slurm",),
    ("site",),
    ("failures",),
    ("energy",),
}
# Mappings under these keys are merged. Any other value is replaced whole.
MERGED = SECTIONS | OPTIONAL | {POWER, ("virtualization", "node"), PARAMETERS}
MERGED |= {("datacenter", "power_down"), ("slurm", "parameters"), *NAMED}
MERGED |= {("failures", key) for key in ("switches", "links", "checkpoint")}


@dataclass(frozen=True)
class Setting:
    """One key of a scenario, its value, and where that was given."""

    key: Key
    value: Any
    place: Place
    is_default: bool = False  # whether a Scenario filled it in, because the user gave none


Layer = list[Setting]


def starts_with(key: KeyPath, prefix: KeyPath) -> bool:
    return key[: len(prefix)] == prefix


GENERATORS: dict[str, type[BaseModel]] = {
    "containers": ContainerGenerator,
    "elastic": ElasticGenerator,
}
GENERATORS |= dict.fromkeys(FITS, FittedGenerator)
GENERATOR_KEYS = {key for kind in GENERATORS.values() for key in kind.model_fields}
GENERATOR_KEYS |= SwimSettings.model_fields.keys()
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
    """Tell whether a generator can take a setting. Only that of containers takes a choice."""
    is_choice = isinstance(setting.value, Mapping) or len(setting.key) > 2
    return workload_key(setting) in kind.model_fields and (
        kind is ContainerGenerator or not is_choice
    )


def trace_outdates(trace: Any, old: Setting, inherited: Iterable[Setting]) -> bool:
    """Tell whether a new trace makes an inherited setting obsolete."""
    if old.key[0] != "workload":
        return False
    if old.key == TRACE:
        return True
    if (old.key, old.value) == (NETWORK_SHARE, None):
        return True
    if is_swim(trace):
        return (old.key, old.value) == (GENERATOR, "containers") or not suits(old, SwimSettings)
    if old.key in (DEADLINE_FACTOR, NETWORK_SHARE):  # generators have them too
        return not any(map(is_for_trace, inherited))
    return not is_for_trace(old)


def generator_outdates(generator: Any, old: Setting) -> bool:
    """Tell whether a new generator makes an inherited setting obsolete."""
    kind = GENERATORS.get(str(generator), ContainerGenerator)
    if old.key == NETWORK_SHARE:  # only elastic jobs draw it from a range, and they need one
        is_range = isinstance(old.value, list | tuple)
        if old.value is None or (is_range and kind is not ElasticGenerator):
            return True
    return is_for_trace(old) or (workload_key(old) in GENERATOR_KEYS and not suits(old, kind))


def network_outdates(kind: type[BaseModel], old: Setting) -> bool:
    """Tell whether a network of this kind makes an inherited setting obsolete."""
    if old.key[0] != "datacenter" or len(old.key) < 2 or old.key[1] not in NETWORK_KEYS:
        return False
    by_level = old.key[1] == "bandwidth" and isinstance(old.value, list | tuple)
    return old.key[1] not in kind.model_fields or (by_level and kind is not Tree)


def replaces_last_code(new: Setting, inherited: Iterable[Setting]) -> bool:
    """Tell whether a built-in policy takes the place of the only one that the user wrote."""
    code = {each.key: is_own(each.value) for each in inherited if each.key in POLICIES}
    return code.pop(new.key, False) and not is_own(new.value) and not any(code.values())


def is_stored(setting: Setting) -> bool:
    """Tell whether a setting is from a result, which states its defaults too."""
    return bool(setting.place.document and setting.place.document.path.name in MANIFEST_BESIDE)


def names_servers(key: Key) -> bool:
    return key[0] == "datacenter" and key[:2] not in OF_ANY_DATACENTER


def has_whole_site(inherited: Iterable[Setting]) -> bool:
    """Tell whether the settings spell out a site, as those that were stored or printed do."""
    return any((each.key, each.value) == (INFER, False) for each in inherited)


def slurm_outdates(new: Setting, old: Setting, inherited: Iterable[Setting]) -> bool:
    """Tell whether a new setting of the `slurm` section makes an inherited one obsolete."""
    had = {each.key for each in inherited if each.key[0] == "slurm" and each.value is not None}
    if old.key[0] == "datacenter":
        is_kept = old.key[:2] in OF_ANY_DATACENTER or CONF in had
        return new.key == CONF and new.value is not None and not is_kept
    if old.key[0] == "site":
        is_replaced = old.key[:2] == PARTITIONS or has_whole_site(inherited)
        return new.key == CONF and new.value is not None and is_replaced
    if not (is_stored(old) and old.key[0] == "scheduler" and old.key[-1] in SET_BY_SLURM):
        return False
    if new.value is None and new.key in (("slurm",), CONF):
        return bool(had)
    may_change = new.key == CONF or "preempt" in new.key[-1].lower()
    return (
        not had or (new.key == CONF and CONF not in had) or (old.key == PREEMPTION and may_change)
    )


def site_outdates(new: Setting, old: Setting, inherited: Iterable[Setting]) -> bool:
    """Tell whether a new setting makes an inherited one of the `site` section obsolete."""
    if new.key == TRACE:  # a stored site's outages are those of its own log
        is_other = all(each.value != new.value for each in inherited if each.key == TRACE)
        return old.key == ("site", "outages") and is_stored(old) and is_other
    if new.key == INFER:
        return new.value is True and has_whole_site(inherited)
    if new.key[:2] == PARTITIONS and len(new.key) == len(old.key) == 4:
        return new.key[:3] == old.key[:3] and (new.key[3] == "shares") != (old.key[3] == "shares")
    if not names_servers(new.key) or not has_whole_site(inherited):
        return False
    keys = [each.key for each in inherited]  # a data centre takes the place of the site's machines
    has_pool = any(map(names_servers, keys))
    return not has_pool and any(key[:2] == PARTITIONS and len(key) > 2 for key in keys)


def outdates(new: Setting, old: Setting, inherited: Iterable[Setting] = ()) -> bool:
    """Tell whether a new setting makes an inherited one obsolete.

    Args:
        new: A setting of a later layer.
        old: The inherited setting in question.
        inherited: All the inherited settings, on which the meaning of `old` may depend.
    """
    if new.key[0] == "slurm":
        return slurm_outdates(new, old, inherited)
    if old.key[0] == "site":
        return site_outdates(new, old, inherited)
    if new.key == FAULTS and new.value is None:
        return old.key in {("failures", key) for key in ("system", "trace_servers", "start")}
    if old.key == CLASSES and new.key in (TRACE, ("interference",)):
        return new.value is None
    if {new.key, old.key} == {PRIORITY, QUEUE}:  # both set the queue's order
        return new.value is not None and not new.is_default
    if new.key in POLICIES and starts_with(old.key, PARAMETERS):
        return replaces_last_code(new, inherited)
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
    """Return the settings of all the layers in order, without those that became obsolete.

    With a graph, an inherited `server` or `bandwidth` stays only if a layer attaches servers.
    """
    kept: Layer = []
    inherited: Layer = []  # those from before a layer gave the graph, or detached its servers
    watts_of_files: set[int] = set()  # given to an earlier file's own servers
    for layer in layers:
        kept = [old for old in kept if not any(outdates(new, old, kept) for new in layer)]
        if any(new.key in DRAWN or (new.key, new.value) == (PER_NODE, None) for new in layer):
            inherited, was = kept, {each.key: each.value for each in kept}
            if was.keys() & DRAWN.keys() and not was.get(PER_NODE):
                watts_of_files = {id(each) for each in kept if each.key[:3] == POWER}
        unset = {new.key for new in layer if new.is_default}  # `Scenario` fills them in anew
        kept = [each for each in kept + layer if each.key not in unset]
    last = {setting.key: setting.value for setting in kept}
    if (FILE in last or GRAPH in last) and last.get(PER_NODE) is None:
        unused = {id(old) for old in inherited if old.key[:2] in ATTACHED} - watts_of_files
        return [setting for setting in kept if id(setting) not in unused]
    return kept
