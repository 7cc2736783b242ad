"""What a Node object says of itself."""

import re
from typing import Annotated

from pydantic import PlainValidator

from gpuacs.formats.kubernetes.objects import ApiRecord, Manifest, StatusCondition
from gpuacs.formats.kubernetes.resources import ResourceList
from gpuacs.formats.kubernetes.selectors import TaintSpec, labels_of
from gpuacs.text.units import truth
from gpuacs.text.validation import Items, errors_at
from gpuacs.workload.kubernetes import GPU_MODEL_LABELS, Node

CONTROL_PLANE = [f"node-role.kubernetes.io/{role}" for role in ("control-plane", "master")]
# HAMi offers each GPU many times over, and lists the real ones in one of these.
DEVICE_LISTS = ("hami.io/node-nvidia-register", "volcano.sh/node-vgpu-register")


class NodeSpec(ApiRecord):
    unschedulable: Annotated[bool, PlainValidator(truth)] = False
    taints: Items[TaintSpec] = ()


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


def offer_key(node: Manifest) -> str:
    return "capacity" if node.get("status", "allocatable") is None else "allocatable"


def allocatable(node: Manifest) -> ResourceList:
    """Return what a node offers to pods, which is its capacity if it states nothing else."""
    offered = node.read(ResourceList, "status", offer_key(node))
    if offered.cpu is None or offered.memory is None:
        raise node.place.at("status", offer_key(node)).error("needs both cpu and memory")
    return offered


def gpus_of(node: Manifest, offered: ResourceList) -> int:
    listed = " ".join(str(node.metadata.annotations.get(key)) for key in DEVICE_LISTS)
    return len(set(re.findall(r"\bGPU-[0-9a-f]{8}[-\w]*", listed))) or offered.gpu or 0


def gpu_model_of(node: Node) -> str | None:
    return next(filter(None, map(node.labels.get, GPU_MODEL_LABELS)), None)


def rules_of(node: Manifest, offered: ResourceList) -> Node:
    with errors_at(node.place, "status", offer_key(node)):
        resources = offered.further() | dict.fromkeys(offered.gpu_names, 1)
    return Node(
        labels_of(node.metadata.labels),
        tuple(each.plain for each in node.read(NodeSpec, "spec").taints),
        tuple(sorted(resources.items())),
    )
