"""slurm.conf, with the topology.conf and gres.conf beside it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from gpuacs.datacenter.arrays import MAX_CABLES, MAX_SERVERS
from gpuacs.errors import InputError, quoted
from gpuacs.formats.slurm.hostlist import expand
from gpuacs.formats.slurm.keys import (
    PARAMETERS,
    PARTITION,
    Keys,
    Settings,
    host_names,
    with_partition_keys,
)
from gpuacs.formats.slurm.lines import Includes, Line
from gpuacs.formats.slurm.nodes import NODE, STATE, UNUSABLE, Node, add_gpu_models, node_of
from gpuacs.formats.slurm.topology import Switch, read_switches
from gpuacs.storage.urls import local_file
from gpuacs.text.header import list_names

NODE_SET = Keys({"Nodes": host_names, "Feature": str.lower})
DOWN_NODES = Keys({"State": STATE}, irrelevant="Reason")
SHOWN = re.compile(r"([\w\[\]]+) += ?(.*)")  # a line of `scontrol show config`


@dataclass
class Conf:
    """A cluster's configuration."""

    parameters: Settings = field(default_factory=dict)
    nodes: dict[str, Node] = field(default_factory=dict)  # in Slurm's order, which is by name
    node_sets: dict[str, list[str]] = field(default_factory=dict)
    partitions: dict[str, Settings] = field(default_factory=dict)
    partition_defaults: Settings = field(default_factory=dict)  # after the last DEFAULT line
    switches: list[Switch] = field(default_factory=list)

    def nodes_in(self, listed: Iterable[str]) -> list[str]:
        """Return the nodes that some names of nodes or node sets, or ALL, stand for."""
        found: list[str] = []
        for name in dict.fromkeys(listed):
            if name in self.nodes:
                found.append(name)
            elif name.upper() == "ALL":
                return list(self.nodes)
            elif name in self.node_sets:
                found += self.node_sets[name]
            else:
                raise ValueError(f"{quoted(name)} is not a node or a node set of slurm.conf")
        return list(dict.fromkeys(found))


def natural_order(name: str) -> list[str | int]:
    """Return a key by which n2 comes before n10."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def as_written(lines: Iterable[Line]) -> Iterator[Line]:
    """Turn any output of `scontrol show config` into the lines that slurm.conf would have."""
    is_shown = False
    for line in lines:
        shown = SHOWN.fullmatch(line.text)
        if line.text.startswith("Configuration data as of"):
            is_shown = True
        elif not is_shown or re.match(r"\w+=", line.text):
            yield line
        elif shown and PARAMETERS.proper(shown[1]) in PARAMETERS.parsers:
            value = re.sub(r" (sec|min)$", "", shown[2])
            yield line._replace(text=f'{shown[1]}="{value}"')


class ConfReader:
    """Reads a configuration. Afterwards, `paths` has the files read and `notes` what to tell."""

    def __init__(self, path: Path) -> None:
        self.path, self.files, self.conf = path, Includes(path.parent), Conf()
        self.notes: list[str] = []
        self.unknown: list[str] = []
        self.unmodelled: dict[str, None] = {}
        self.node_defaults: Settings = {}
        self.listed = 0  # names in all lists of nodes
        # A line may name nodes that a later line defines.
        self.node_sets: list[tuple[Line, str, Settings]] = []
        self.down: list[tuple[Line, str]] = []
        self.partition_lines: dict[str, Line] = {}

    @property
    def paths(self) -> list[Path]:
        return list(dict.fromkeys(self.files.paths))

    def settings(self, keys: Keys, pairs: list[tuple[str, str]]) -> Settings:
        found: Settings = {}
        for key, text in pairs:
            found |= keys.read(key, text, self.unknown)
        self.listed += len(found.get("Nodes", ()))
        if self.listed > MAX_CABLES:
            raise ValueError(f"the lists of nodes go past the limit of {MAX_CABLES:,} names")
        return found

    def add_nodes(self, listed: str, given: Settings) -> None:
        if listed.upper() == "DEFAULT":
            self.node_defaults |= given
            return
        given, nodes = self.node_defaults | given, self.conf.nodes
        node = node_of(given)
        others = [f"Gres={name}" for name, _, _ in given.get("Gres", ()) if name != "gpu"]
        self.unmodelled |= dict.fromkeys([*NODE.ignored(given), *others])
        if not (names := expand(listed)):
            raise ValueError("NodeName: names no node")
        if len(nodes) + len(names) > MAX_SERVERS:
            raise ValueError(f"there would be more than the limit of {MAX_SERVERS:,} nodes")
        for name in names:
            if name in nodes:
                raise ValueError(f"node {quoted(name)} is defined twice")
            nodes[name] = node

    def add_partition(self, line: Line, name: str, given: Settings) -> None:
        settings = with_partition_keys(self.conf.partition_defaults, given)
        if name.upper() == "DEFAULT":
            self.conf.partition_defaults = settings
        elif not name:
            raise ValueError("PartitionName: names no partition")
        elif name in self.partition_lines:
            place = self.partition_lines[name].place
            raise ValueError(f"partition {quoted(name)} is already defined at {place}")
        else:
            self.conf.partitions[name], self.partition_lines[name] = settings, line

    def add_line(self, line: Line) -> None:
        (key, value), *rest = pairs = line.pairs()
        match key.lower():
            case "nodename":
                self.add_nodes(value, self.settings(NODE, rest))
            case "partitionname":
                self.add_partition(line, value, self.settings(PARTITION, rest))
            case "nodeset":
                self.node_sets.append((line, value, self.settings(NODE_SET, rest)))
            case "downnodes":
                if self.settings(DOWN_NODES, rest).get("State", "down") in UNUSABLE:
                    self.down.append((line, value))
            case "frontendname":
                pass
            case _ if not PARAMETERS.proper(key) and (NODE.proper(key) or PARTITION.proper(key)):
                raise ValueError(
                    f"{quoted(key)} belongs on a NodeName or PartitionName line. "
                    "To continue a line, end it with a backslash."
                )
            case _:
                self.conf.parameters |= self.settings(PARAMETERS, pairs)

    def resolve_names(self) -> None:
        conf = self.conf
        conf.nodes = {name: conf.nodes[name] for name in sorted(conf.nodes, key=natural_order)}
        for line, name, given in self.node_sets:
            feature = given.get("Feature")
            having = [each for each, node in conf.nodes.items() if feature in node.features]
            with line.blamed("Nodes"):
                conf.node_sets[name] = conf.nodes_in([*given.get("Nodes", ()), *having])
        for line, listed in self.down:
            with line.blamed("DownNodes"):
                for name in conf.nodes_in(expand(listed)):
                    conf.nodes[name] = conf.nodes[name]._replace(is_usable=False)
        for name, line in self.partition_lines.items():
            with line.blamed("Nodes"):
                listed_nodes = conf.nodes_in(conf.partitions[name].get("Nodes", ()))
            conf.partitions[name] = conf.partitions[name] | {"Nodes": tuple(sorted(listed_nodes))}

    def beside(self, name: str) -> Iterable[Line]:
        path = local_file(self.path.with_name(name))
        return self.files.lines(path) if path.exists() else ()

    def note(self, what: str, names: Iterable[str]) -> None:
        if distinct := list(dict.fromkeys(names)):
            self.notes.append(f"{what}: {list_names(distinct, 12)}")

    def read(self) -> Conf:
        conf = self.conf
        for line in as_written(self.files.lines(self.path)):
            with line.blamed():
                self.add_line(line)
        self.resolve_names()
        if not any(node.is_usable for node in conf.nodes.values()):
            raise InputError(f"{self.path}: has no NodeName line for a node that can take jobs")
        undeclared = add_gpu_models(conf.nodes, self.beside("gres.conf"))
        conf.switches = read_switches(self.beside("topology.conf"), self.unknown)
        if local_file(self.path.with_name("topology.yaml")).exists():
            self.unmodelled["topology.yaml"] = None
        down = [name for name, node in conf.nodes.items() if not node.is_usable]
        self.note(f"nodes that are down, drained or yet to come are left out ({len(down):,})", down)
        self.note("nodes with GPUs in gres.conf but not in slurm.conf have none", undeclared)
        self.note("settings of nodes that are not modelled", self.unmodelled)
        self.note("keys that are not known, and are ignored", self.unknown)
        return conf
