"""Settings in layers (a file, a variant, options), where a later layer overrides an earlier one."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from gpuacs.datacenter.graph import is_networkx
from gpuacs.errors import InputError, quoted
from gpuacs.policies import files
from gpuacs.policies.capture import capture, is_policy
from gpuacs.scenario.elastic import PRIORITIES
from gpuacs.scenario.elastic_jobs import DrawnJobs, SwimJobs, is_swim
from gpuacs.scenario.fields import SettingError
from gpuacs.scenario.fitted import Fitted
from gpuacs.scenario.generated import Generated
from gpuacs.scenario.graphs import ATTACHED_KEYS, GraphFile, InlineGraph, inline_graph
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.own_code import is_own
from gpuacs.scenario.paths import are_paths, is_path
from gpuacs.scenario.scheduler import DEFAULT_WEIGHTS, NAMED_WEIGHTS
from gpuacs.scenario.topologies import TOPOLOGIES, Pool, Tree
from gpuacs.scenario.traces import TRACE_KEYS
from gpuacs.text import yaml12
from gpuacs.text.document import Place
from gpuacs.text.yaml12 import KeyPath
from gpuacs.workload.fitted import FITS
from gpuacs.workload.frames import as_frame, is_polars
from gpuacs.workload.matrix import BUILT_IN

Key = tuple[str, ...]

SECTIONS = {(), ("datacenter",), ("datacenter", "server"), ("workload",), ("scheduler",)}
OPTIONAL = {("interference",), ("virtualization",)}  # {} switches one on, and null off
# Any other value is replaced whole.
MERGED = SECTIONS | OPTIONAL | {("datacenter", "server", "power"), ("virtualization", "node")}
MERGED |= {PARAMETERS := ("scheduler", "parameters")}
POLICIES = ("scheduler", "placement"), ("scheduler", "queue")
MATRIX, CLASSES = ("interference", "matrix"), ("workload", "classes")
TRACE, DEADLINE_FACTOR = ("workload", "trace"), ("workload", "deadline_factor")
GENERATOR = ("workload", "generator")
GENERATORS: dict[str, type[BaseModel]] = {"containers": Generated, "elastic": DrawnJobs}
GENERATORS |= dict.fromkeys(FITS, Fitted)
GENERATOR_KEYS = {key for kind in GENERATORS.values() for key in kind.model_fields}
GENERATOR_KEYS |= SwimJobs.model_fields.keys()
WEIGHTS, DISPATCH, PRIORITY = (("scheduler", key) for key in ("weights", "dispatch", "priority"))
TOPOLOGY, FILE, GRAPH = (("datacenter", name) for name in ("topology", "file", "graph"))
SERVER, PER_NODE = ("datacenter", "server"), ("datacenter", "servers_per_node")
ATTACHED = [("datacenter", name) for name in ATTACHED_KEYS]
DRAWN: dict[Key, type[BaseModel]] = {FILE: GraphFile, GRAPH: InlineGraph}
NETWORK_KEYS = {
    key for kind in (*TOPOLOGIES.values(), *DRAWN.values()) for key in kind.model_fields
}


@dataclass(frozen=True)
class Setting:
    key: Key
    value: Any
    place: Place


Layer = list[Setting]


def leaves(key: Key, value: Any, place: Place) -> Iterator[Setting]:
    if isinstance(value, BaseModel):
        value = value.model_dump()
    if key in MERGED and isinstance(value, Mapping) and (value or key not in OPTIONAL):
        for name, inner in value.items():
            yield from leaves((*key, *str(name).split(".")), inner, place.at(str(name)))
    elif key in (("datacenter",), GRAPH) and is_networkx(value):
        try:  # once, however many configurations inherit it
            graph = inline_graph(value)
        except ValueError as error:
            raise place.error(str(error), GRAPH) from None
        yield Setting(GRAPH, graph, place)
    elif key in (("workload",), TRACE) and is_polars(value):
        try:
            frame = as_frame(value)
        except ValueError as error:
            raise place.error(str(error), TRACE) from None
        yield Setting(TRACE, frame, place)
    elif key in POLICIES and is_policy(value, key[1]):
        yield Setting(key, capture(value, key[1]), place)
    elif key in POLICIES and (named := files.split(value)):
        yield Setting(key, f"{place.locate(named[0])}:{named[1]}", place)
    elif key == TRACE and are_paths(value):
        yield Setting(key, [str(place.locate(each)) for each in value], place)
    elif (
        key in (TRACE, FILE, MATRIX)
        and is_path(value)
        and not (key == MATRIX and value in BUILT_IN)
    ):
        yield Setting(key, str(place.locate(value)), place)
    elif value is not None or key not in SECTIONS:  # a heading with nothing under it says nothing
        yield Setting(key, value, place)


def layer_of(settings: Any, place: Place) -> Layer:
    """The settings of a mapping, whose keys may be dotted."""
    if not isinstance(settings, Mapping | Scenario | None):
        raise place.error(f"{quoted(settings)} is not a mapping of settings")
    layer: dict[Key, Setting] = {}
    for setting in leaves((), settings, place):
        if layer.setdefault(setting.key, setting) is not setting:
            raise setting.place.error("is set twice", setting.key)
    return list(layer.values())


def layer_of_options(assignments: Iterable[str]) -> Layer:
    """The settings of `--set KEY=VALUE` options, where each value is YAML."""
    layer: Layer = []
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals or not name.strip():
            raise InputError(f"--set: {quoted(assignment)} is not KEY=VALUE, as in datacenter.k=8")
        key, place = tuple(name.strip().split(".")), Place(option="--set")
        try:
            layer += leaves(key, yaml12.load(text), place)
        except yaml12.YamlError as error:
            raise place.error(f"{quoted(text)} {error.cause}", key) from None
    return layer


def starts_with(key: KeyPath, prefix: KeyPath) -> bool:
    return key[: len(prefix)] == prefix


def is_for_trace(setting: Setting) -> bool:
    return setting.key[0] == "workload" and len(setting.key) > 1 and setting.key[1] in TRACE_KEYS


def workload_key(setting: Setting) -> str | None:
    return setting.key[1] if setting.key[0] == "workload" and len(setting.key) > 1 else None


def suits(setting: Setting, kind: type[BaseModel]) -> bool:
    """Whether a generator can take a key. Only that of containers has a choice of bandwidths."""
    is_choice = isinstance(setting.value, Mapping) or len(setting.key) > 2
    return workload_key(setting) in kind.model_fields and (kind is Generated or not is_choice)


def outdates(new: Setting, old: Setting, inherited: Iterable[Setting] = ()) -> bool:
    """Whether a new source or topology leaves an inherited setting without meaning.

    The generator has a deadline_factor too. It is a trace's only among `inherited` keys of a trace.
    """
    if old.key == CLASSES and new.key in (TRACE, ("interference",)):
        return new.value is None
    if new.key in POLICIES and old.key[:2] == PARAMETERS:  # they were for the code that it replaces
        code = {each.key: is_own(each.value) for each in inherited if each.key in POLICIES}
        return code.pop(new.key, False) and not is_own(new.value) and not any(code.values())
    if new.key == DISPATCH:  # a saved scenario of jsa states its priority, even the default
        return (old.key, old.value) == (PRIORITY, PRIORITIES[0]) and new.value != "jsa"
    if new.key == TRACE and old.key[0] == "workload" and is_swim(new.value):
        is_of_containers = (old.key, old.value) == (GENERATOR, "containers")
        return old.key == TRACE or is_of_containers or not suits(old, SwimJobs)
    if new.key == TRACE and old.key == DEADLINE_FACTOR:
        return not any(map(is_for_trace, inherited))
    if new.key == TRACE:
        return old.key == TRACE or (old.key[0] == "workload" and not is_for_trace(old))
    if new.key == GENERATOR:
        kind = GENERATORS.get(str(new.value), Generated)
        return is_for_trace(old) or (workload_key(old) in GENERATOR_KEYS and not suits(old, kind))
    if old.key[0] != "datacenter" or len(old.key) < 2 or old.key[1] not in NETWORK_KEYS:
        return False
    if new.key in DRAWN:
        kind = DRAWN[new.key]
    elif new.key == TOPOLOGY:
        kind = TOPOLOGIES.get(str(new.value), Pool)
    else:
        return False
    by_level = old.key[1] == "bandwidth" and isinstance(old.value, list | tuple)
    return old.key[1] not in kind.model_fields or (by_level and kind is not Tree)


def surviving(layers: Iterable[Layer]) -> Layer:
    """Under a graph, inherited servers and bandwidth apply only if some layer attaches servers."""
    kept: Layer = []
    inherited: Layer = []  # from before the graph was given, or its attached servers withdrawn
    for layer in layers:
        kept = [old for old in kept if not any(outdates(new, old, kept) for new in layer)]
        if any(new.key in DRAWN or (new.key, new.value) == (PER_NODE, None) for new in layer):
            inherited = kept
        kept = kept + layer
    last = {setting.key: setting.value for setting in kept}
    if (FILE in last or GRAPH in last) and last.get(PER_NODE) is None:
        unused = {id(old) for old in inherited if old.key[:2] in ATTACHED}
        return [setting for setting in kept if id(setting) not in unused]
    return kept


def assigned(tree: Any, key: Key, value: Any, depth: int = 0) -> Any:
    """A copy of the tree with one value set. Setting one weight keeps the other three."""
    if depth == len(key):
        return tree if key in OPTIONAL and value == {} and tree else value
    if key[:depth] == WEIGHTS and isinstance(tree, str | None):
        tree = dict(NAMED_WEIGHTS.get(tree or DEFAULT_WEIGHTS, {}))
    if key[:depth] == SERVER and isinstance(tree, list | tuple):
        raise ValueError(
            "cannot be set alone, since the servers are a list of kinds. "
            "Set datacenter.server to a whole list."
        )
    branches = dict(tree) if isinstance(tree, Mapping) else {}
    branches[key[depth]] = assigned(branches.get(key[depth]), key, value, depth + 1)
    return branches


def blame(settings: Layer, error: SettingError) -> InputError:
    """The error, with the place of the last setting that bears on its key."""
    for setting in reversed(settings):
        if starts_with(error.key, setting.key):
            return setting.place.at(*error.key[len(setting.key) :]).error(error.cause, error.key)
        if starts_with(setting.key, error.key):
            return setting.place.error(error.cause, error.key)
    beside = [setting for setting in settings if starts_with(setting.key, error.key[:-1])]
    return beside[-1].place.error(error.cause, error.key) if beside else error


def resolve(layers: Iterable[Layer]) -> Scenario:
    settings = surviving(layers)
    tree: dict[str, Any] = {}
    for setting in settings:
        if len(setting.key) > yaml12.MAX_DEPTH:
            raise setting.place.error("has too many parts", setting.key[:3])
        try:
            tree = assigned(tree, setting.key, setting.value)
        except ValueError as error:
            raise setting.place.error(str(error), setting.key) from None
    try:
        return Scenario(**tree)
    except SettingError as error:
        raise blame(settings, error) from None
