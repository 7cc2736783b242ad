"""A cluster's nodes, as `kubectl get nodes` prints them with -o json or -o yaml."""

import re
from typing import Annotated, Any

from pydantic import PlainValidator

from gpuacs.datacenter.attributes import ServerSpec
from gpuacs.datacenter.server_list import ServerList
from gpuacs.errors import quoted
from gpuacs.formats.kubernetes.objects import (
    POD_KINDS,
    ApiRecord,
    Manifest,
    StatusCondition,
    note_names,
    objects,
)
from gpuacs.formats.kubernetes.resources import ResourceList, note_resources
from gpuacs.text.document import Document
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally
from gpuacs.text.units import truth
from gpuacs.text.validation import Items

NODE = re.compile(r"""\bkind["']?\s*:\s*["']?Node(List)?\b""")
CONTROL_PLANE = [f"node-role.kubernetes.io/{role}" for role in ("control-plane", "master")]
CPU_KEYS = {("status", field, "cpu") for field in ("allocatable", "capacity")}
ON_EVERY_NODE = ("pods", "ephemeral-storage", "attachable-volumes-")


def recognises(source: Source) -> bool:
    """Look for a node's cores, since a static pod names a Node too and a volume has a capacity."""
    text = re.sub(r"\\u[dD]", r"\\u0", source.start)  # libyaml refuses JSON's surrogate pairs
    start = Document(source.path, text, many=True)
    return bool(NODE.search(text)) and any(path[-3:] in CPU_KEYS for path in start.lines)


class Taint(ApiRecord):
    key: Any = None
    effect: Any = None


class NodeSpec(ApiRecord):
    unschedulable: Annotated[bool, PlainValidator(truth)] = False
    taints: Items[Taint] = ()


class NodeStatus(ApiRecord):
    conditions: Items[StatusCondition] = ()


def why_unusable(node: Manifest) -> str | None:
    """Return why an object is no node that can take work, or None if it is one."""
    if node.kind != "Node":
        return f"of kind {node.kind[:60]}"
    if (spec := node.read(NodeSpec, "spec")).unschedulable:
        return "that are cordoned"
    if any(each.key in CONTROL_PLANE and each.effect != "PreferNoSchedule" for each in spec.taints):
        return "that are kept for the control plane"
    conditions = node.read(NodeStatus, "status").conditions
    is_ready = next((each.holds for each in conditions if each.type == "Ready"), True)
    return None if is_ready else "that are not ready"


def allocatable(node: Manifest) -> ResourceList:
    """Return what a node offers to pods, which is its capacity if it states nothing else."""
    key = "capacity" if node.get("status", "allocatable") is None else "allocatable"
    offered = node.read(ResourceList, "status", key)
    if offered.cpu is None or offered.memory is None:
        raise node.place.at("status", key).error("needs both cpu and memory")
    return offered


def has_sliced_gpus(node: Manifest) -> bool:
    """Return whether NVIDIA's labels say that each GPU is offered several times, or in slices."""
    labels = node.metadata.labels
    is_shared = str(labels.get("nvidia.com/gpu.replicas", 1)) not in ("0", "1")
    return is_shared or "-MIG-" in str(labels.get("nvidia.com/gpu.product"))


def note_omissions(tally: RowTally, nodes: dict[Manifest, ResourceList], kinds: set[str]) -> None:
    """Note what the file states that could change a schedule, and is not simulated."""
    tainted = sum(bool(node.get("spec", "taints")) for node in nodes)
    tally.note("nodes whose taints are ignored", tainted)
    limited = sum("pods" in offered.others for offered in nodes.values())
    tally.note("nodes whose limit on pods is ignored", limited)
    note_resources(tally, nodes.values(), ON_EVERY_NODE)
    sliced = sum(has_sliced_gpus(node) for node, offered in nodes.items() if offered.gpu)
    tally.note("nodes on which each slice of a GPU counts as a GPU", sliced)
    running = kinds & {*POD_KINDS, "DaemonSet", "CronJob"}
    note_names(tally, "the nodes start empty, without the pods of the objects of kind", running)
    if "ResourceSlice" in kinds:
        tally.notes.append("the devices of ResourceSlices are not read, even if they are GPUs")


def read(source: Source) -> tuple[ServerList, RowTally]:
    by_name, kinds, tally = dict[str, Manifest](), set[str](), RowTally()
    for node in objects(source, tally):
        kinds.add(node.kind)
        if reason := why_unusable(node):
            tally.skipped[reason] += 1
        elif by_name.setdefault(node.name, node) is not node:
            cause = f"the Node {quoted(node.name)} is defined twice"
            raise node.place.at("metadata", "name").error(cause)
    if tally.skipped and not by_name:
        raise ValueError(f"lists no node that can take work: skipped {tally.reasons()}")
    nodes = {node: allocatable(node) for node in by_name.values()}
    servers = [
        (
            node.name,
            ServerSpec(offered.cpu or 0, offered.memory or 0, offered.gpu or 0, False, None),
        )
        for node, offered in nodes.items()
    ]
    note_omissions(tally, nodes, kinds)
    return ServerList(servers), tally
