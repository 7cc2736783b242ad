"""A cluster's nodes, as `kubectl get nodes` prints them with -o json or -o yaml."""

import re

from gpuacs.datacenter.attributes import Server
from gpuacs.datacenter.hosts import Hosts
from gpuacs.text.document import as_name
from gpuacs.text.entries import Entry
from gpuacs.text.kubernetes import objects, resources
from gpuacs.text.source import Source
from gpuacs.text.tally import Tally
from gpuacs.text.units import truth

NODE = re.compile(r"""\bkind["']?\s*:\s*["']?Node(List)?\b""")
CONTROL_PLANE = {f"node-role.kubernetes.io/{role}" for role in ("control-plane", "master")}


def recognises(source: Source) -> bool:
    """A static pod names a Node too, as its owner."""
    return bool(NODE.search(source.start)) and source.has_keys("allocatable|capacity")


def barring_taints(node: Entry) -> set[str]:
    taints = node.child("spec").entries("taints")
    barring = (each for each in taints if each.fields.get("effect") != "PreferNoSchedule")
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


def server_of(node: Entry) -> Server:
    status = node.child("status")
    stated = status.child("allocatable" if status.has("allocatable") else "capacity")
    cpu, memory, gpu = resources(stated)
    if cpu is None or memory is None:
        raise stated.error("needs both cpu and memory")
    return Server(cpu, memory, gpu or 0, False, None)


def read(source: Source) -> tuple[Hosts, Tally]:
    listed, tally, tainted, capped = [], Tally(), 0, 0
    for kind, node in objects(source):
        tally.rows += 1
        if reason := why_unusable(kind, node):
            tally.skipped[reason] += 1
        else:
            listed.append((node.child("metadata").need("name", as_name), server_of(node)))
            tainted += bool(barring_taints(node))
            capped += node.child("status", "allocatable").has("pods")
    if tally.skipped and not listed:
        raise ValueError(f"lists no node that can take work: skipped {tally.reasons()}")
    tally.note("nodes whose taints are ignored", tainted)
    tally.note("nodes whose limit on pods is ignored", capped)
    return Hosts(listed), tally
