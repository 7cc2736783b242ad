"""A cluster's nodes, as `kubectl get nodes` prints them with -o json or -o yaml."""

import re

from gpuacs.datacenter.attributes import Server
from gpuacs.datacenter.server_list import ServerList
from gpuacs.errors import quoted
from gpuacs.text.document import Document, as_name
from gpuacs.text.entries import Entry
from gpuacs.text.kubernetes import RUNNERS, note_names, note_resources, objects, resources
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally
from gpuacs.text.units import truth

NODE = re.compile(r"""\bkind["']?\s*:\s*["']?Node(List)?\b""")
CONTROL_PLANE = {f"node-role.kubernetes.io/{role}" for role in ("control-plane", "master")}
SIZES = {("status", field, "cpu") for field in ("allocatable", "capacity")}
ON_EVERY_NODE = ("pods", "ephemeral-storage", "attachable-volumes-")


def recognises(source: Source) -> bool:
    """Looks for a node's cores, since a static pod names a Node too and a volume has a capacity."""
    text = re.sub(r"\\u[dD]", r"\\u0", source.start)  # libyaml refuses JSON's surrogate pairs
    start = Document(source.path, text, many=True)
    return bool(NODE.search(text)) and any(path[-3:] in SIZES for path in start.lines)


def taints(node: Entry) -> list[Entry]:
    return node.child("spec").entries("taints")


def barring_taints(node: Entry) -> set[str]:
    barring = (each for each in taints(node) if each.fields.get("effect") != "PreferNoSchedule")
    return {taint.get("key", as_name, "") for taint in barring}


def why_unusable(kind: str, node: Entry) -> str | None:
    if kind != "Node":
        return f"of kind {kind[:60]}"
    if node.child("spec").get("unschedulable", truth, False):
        return "that are cordoned"
    if barring_taints(node) & CONTROL_PLANE:
        return "that are kept for the control plane"
    conditions = node.child("status").entries("conditions")
    ready = (each.fields.get("status") for each in conditions if each.fields.get("type") == "Ready")
    return "that are not ready" if next(ready, True) not in (True, "True") else None


def offered(node: Entry) -> Entry:
    status = node.child("status")
    return status.child("allocatable" if status.has("allocatable") else "capacity")


def server_of(node: Entry) -> Server:
    cpu, memory, gpu = resources(stated := offered(node))
    if cpu is None or memory is None:
        raise stated.error("needs both cpu and memory")
    return Server(cpu, memory, gpu or 0, False, None)


def has_sliced_gpus(node: Entry) -> bool:
    """Whether NVIDIA's labels say that each GPU is offered several times, or as MIG slices."""
    labels = node.child("metadata", "labels").fields
    is_shared = str(labels.get("nvidia.com/gpu.replicas", 1)) not in ("0", "1")
    return is_shared or "-MIG-" in str(labels.get("nvidia.com/gpu.product"))


def note_omissions(tally: RowTally, nodes: list[Entry], kinds: set[str]) -> None:
    tally.note("nodes whose taints are ignored", sum(bool(taints(node)) for node in nodes))
    tally.note("nodes whose limit on pods is ignored", sum(offered(n).has("pods") for n in nodes))
    note_resources(tally, map(offered, nodes), ON_EVERY_NODE)
    sliced = sum(has_sliced_gpus(node) for node in nodes if server_of(node).gpu)
    tally.note("nodes on which each slice of a GPU counts as a GPU", sliced)
    running = kinds & {*RUNNERS, "DaemonSet", "CronJob"}
    note_names(tally, "the nodes start empty, without the pods of the objects of kind", running)
    if "ResourceSlice" in kinds:
        tally.notes.append("the devices of ResourceSlices are not read, even if they are GPUs")


def read(source: Source) -> tuple[ServerList, RowTally]:
    nodes, kinds, tally = dict[str, Entry](), set[str](), RowTally()
    for kind, node in objects(source, tally):
        kinds.add(kind)
        if reason := why_unusable(kind, node):
            tally.skipped[reason] += 1
        elif (name := node.child("metadata").need("name", as_name)) in nodes:
            raise node.child("metadata").error(f"the Node {quoted(name)} is defined twice", "name")
        else:
            nodes[name] = node
    if tally.skipped and not nodes:
        raise ValueError(f"lists no node that can take work: skipped {tally.reasons()}")
    hosts = ServerList([(name, server_of(node)) for name, node in nodes.items()])
    note_omissions(tally, list(nodes.values()), kinds)
    return hosts, tally
