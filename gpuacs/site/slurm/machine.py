"""The nodes of slurm.conf as a data centre, which may be scaled, and sets of them as masks."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from gpuacs.build.site import Mask, Switches
from gpuacs.datacenter.arrays import MAX_TOTAL, check_size
from gpuacs.datacenter.server_list import DEFAULT_BANDWIDTH
from gpuacs.datacenter.topologies import without_network
from gpuacs.datacenter.wiring import BuiltDatacenter
from gpuacs.engine.language import Int64s
from gpuacs.errors import InputError
from gpuacs.formats.slurm.conf import Conf
from gpuacs.formats.slurm.keys import Settings
from gpuacs.formats.slurm.topology import Switch
from gpuacs.scale import CORE
from gpuacs.text.files import MIB
from gpuacs.text.header import list_names
from gpuacs.text.validation import FieldError

MAX_CELLS = 2**29  # of a table with a column for each node
TOKEN = re.compile(r"[&|,()\[\]!]|[^&|,()\[\]!\s]+")


def check_cells(rows: int, things: str, nodes: int) -> None:
    if rows * nodes > MAX_CELLS:
        cause = f"{rows:,} {things} × {nodes:,} nodes is past the limit of {MAX_CELLS:,}"
        raise InputError(f"slurm: {cause}")


def scaled_nodes(conf: Conf, partitions: dict[str, Settings], scale: float) -> dict[str, str]:
    """Return each node's name and the node of slurm.conf that it is, or is a copy of.

    Each kind is scaled by itself, and keeps at least one node. It loses its last nodes, or gains
    copies of its first, which are named NAME+1, NAME+2 and so on.
    """
    usable = [name for name, node in conf.nodes.items() if node.is_usable]
    if scale == 1:
        return {name: name for name in usable}
    joined = defaultdict(list)
    for partition, settings in partitions.items():
        for name in settings["Nodes"]:
            joined[name].append(partition)
    kinds = defaultdict(list)
    for name in usable:
        kinds[conf.nodes[name], *joined[name]].append(name)
    counts = [max(int(len(names) * scale + 0.5 + 1e-9), 1) for names in kinds.values()]
    try:
        check_size(sum(counts), 0)
    except ValueError as error:
        raise FieldError(("datacenter", "scale"), str(error)) from None
    kept, copies = set(), {}
    for names, count in zip(kinds.values(), counts, strict=True):
        kept.update(names[:count])
        added = [divmod(place, len(names)) for place in range(len(names), count)]
        copies[names[-1]] = [(f"{names[at]}+{lap}", names[at]) for lap, at in added]
    nodes: dict[str, str] = {}
    for name in filter(kept.__contains__, usable):
        nodes |= {name: name, **dict(copies.get(name, ()))}
    return nodes


class Machine:
    """The nodes that take jobs, in the order of the data centre's servers."""

    def __init__(self, conf: Conf, partitions: dict[str, Settings], scale: float) -> None:
        self.conf, self.scale, self.partitions = conf, scale, partitions
        self.originals = scaled_nodes(conf, partitions, scale)
        self.names = list(self.originals)
        self.index = {name: place for place, name in enumerate(self.names)}
        self.nodes = [conf.nodes[name] for name in self.originals.values()]
        self.original_of = np.array([self.index[name] for name in self.originals.values()])
        sizes = [(node.cpus * CORE, node.megabytes * MIB, node.gpus) for node in self.nodes]
        self.sizes: Int64s = np.array(sizes, np.int64)
        if self.sizes[:, 1].sum(dtype=np.float64) > MAX_TOTAL:
            raise InputError("slurm.conf: the nodes' memory adds up to more than 2^62 bytes")
        self.has_memory = bool((self.sizes[:, 1] > MIB).any())  # RealMemory is 1 by default
        check_cells(len(partitions), "partitions", len(self))
        members = [self.mask(each["Nodes"])[self.original_of] for each in partitions.values()]
        self.members: Mask = np.array(members, bool).reshape(len(partitions), len(self))
        down = [node for node in conf.nodes.values() if not node.is_usable]
        self.cluster_nodes = len(self) + len(down)  # a job's size is measured against these
        self.cluster_cpus = sum(node.cpus for node in (*self.nodes, *down))

    def __len__(self) -> int:
        return len(self.names)

    def mask(self, names: Iterable[str]) -> Mask:
        mask = np.zeros(len(self), bool)
        mask[[self.index[name] for name in names if name in self.index]] = True
        return mask

    def column(self, field: str) -> Int64s:
        return np.array([getattr(node, field) for node in self.nodes], np.int64)

    @cached_property
    def having(self) -> dict[tuple[str, str], Mask]:
        """The nodes with each feature, and with each model of GPU."""
        found = defaultdict(list)
        for name, node in zip(self.names, self.nodes, strict=True):
            for feature in node.features:
                found["feature", feature].append(name)
            for model in node.gpu_models:
                found["gpu", model].append(name)
        return {key: self.mask(names) for key, names in found.items()}

    def matching(self, kind: str, expression: str) -> Mask:
        """Return the nodes that satisfy an expression such as (intel|amd)&ib, read from the left.

        A count, as in `gpu*2`, and the brackets that ask for one feature on all nodes, are ignored.
        """
        everything = np.ones(len(self), bool)
        outer: list[tuple[Mask, str]] = []
        value, operator = everything, "&"
        for token in TOKEN.findall(expression.lower()):
            if token in "&|,!":
                operator = operator + token if token == "!" else token
            elif token in "([":
                outer.append((value, operator))
                value, operator = everything, "&"
            else:
                operand = self.having.get((kind, token.partition("*")[0]), ~everything)
                if token in ")]":
                    operand, (value, operator) = value, outer.pop() if outer else (everything, "&")
                operand = ~operand if "!" in operator else operand
                value = value | operand if "|" in operator else value & operand
        return value

    @cached_property
    def tree(self) -> list[Switch]:
        """The switches that have nodes below them, from the leaves up.

        The copies of a leaf's nodes get a leaf of their own beside it, so that no leaf grows.
        Nodes that topology.conf lacks share one more leaf.
        """
        copies = defaultdict(list)
        for name, original in self.originals.items():
            copies[original].append(name)
        switches, becomes = [], dict[str, list[str]]()
        for name, level, children in self.conf.switches:
            groups = defaultdict(list)
            for child in dict.fromkeys(children):
                for each in becomes[child] if level else copies.get(child, ()):
                    groups[name if level else name + each.removeprefix(child)].append(each)
            becomes[name] = list(groups)
            switches += [Switch(each, level, tuple(below)) for each, below in groups.items()]
        attached = {name for each in switches if not each.level for name in each.children}
        if others := tuple(name for name in self.names if name not in attached):
            switches.append(Switch("(other nodes)" if switches else "(switch)", 0, others))
        return sorted(switches, key=lambda switch: switch.level)

    def switches(self) -> Switches:
        check_cells(len(self.tree), "switches", len(self))
        members: dict[str, Mask] = {}
        for name, level, children in self.tree:
            below = [members[each] for each in children] if level else [self.mask(children)]
            members[name] = np.logical_or.reduce(below)
        levels = np.array([each.level for each in self.tree], np.int32)
        return Switches(np.array(list(members.values())), levels)

    def note_on_scale(self) -> str:
        """Say what the scale has done, since a kind of few nodes may round back to its number."""
        usable = {name for name, node in self.conf.nodes.items() if node.is_usable}
        same = [
            name
            for (name, own), members in zip(self.partitions.items(), self.members, strict=True)
            if members.sum() == len(usable.intersection(own["Nodes"]))
        ]
        note = f"datacenter.scale: {len(usable):,} nodes become {len(self):,}"
        return note + (f", with no change to {list_names(same)}" if same else "")

    def datacenter(self, bandwidth: int | None) -> BuiltDatacenter:
        """Build the data centre. A switch's link upwards is as fast as all of its nodes' links.

        Where topology.conf gives several parents, the first is taken. Several roots are joined.
        """
        tree, servers = self.tree, len(self)
        number = {switch.name: servers + place for place, switch in enumerate(tree)}
        parent: dict[int, int] = {}
        for name, level, children in tree:
            for child in children:
                parent.setdefault((number if level else self.index)[child], number[name])
        names = [*self.names, *(f"switch {n}" if n in self.index else n for n in number)]
        below = [1] * servers + [0] * (len(tree) + 1)
        for lower, upper in sorted(parent.items()):
            below[upper] += below[lower]
        roots = [each for each in number.values() if each not in parent and below[each]]
        if len(roots) > 1:
            parent |= dict.fromkeys(roots, len(names))
            names.append("(top)")
        sources = sorted(child for child in parent if below[child])
        capacities = [below[child] * (bandwidth or DEFAULT_BANDWIDTH) for child in sources]
        if sum(capacities) > MAX_TOTAL:
            raise InputError("slurm.conf: the links add up to more than 2^62 bit/s")
        models = tuple("|".join(sorted(node.gpu_models)) or None for node in self.nodes)
        datacenter = replace(
            without_network(*self.sizes.T.copy()),
            nodes=len(names),
            cable_source=np.array(sources, np.int32),
            cable_target=np.array([parent[child] for child in sources], np.int32),
            cable_capacity=np.array(capacities, np.int64),
            names=tuple(self.names),
            gpu_models=models if any(models) else None,
        )
        notes = [self.note_on_scale()] if self.scale != 1 else []
        others = next((each.children for each in tree if each.name == "(other nodes)"), ())
        if others:
            notes.append(f"nodes that topology.conf lacks share one switch: {len(others):,}")
        return BuiltDatacenter(datacenter, names, notes)
