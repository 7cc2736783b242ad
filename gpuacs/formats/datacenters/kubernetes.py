"""A cluster's nodes, as `kubectl get nodes` prints them with -o json or -o yaml."""

import hashlib
import re
from collections.abc import Sequence

from gpuacs.datacenter.attributes import ServerSpec
from gpuacs.datacenter.server_list import ServerList
from gpuacs.errors import quoted
from gpuacs.formats.kubernetes.nodes import (
    allocatable,
    gpu_model_of,
    gpus_of,
    rules_of,
    why_unusable,
)
from gpuacs.formats.kubernetes.objects import Manifest, objects
from gpuacs.text.document import Document
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally
from gpuacs.workload.kubernetes import Resident, Snapshot

NODE = re.compile(r"""\bkind["']?\s*:\s*["']?Node(List)?\b""")
CPU_KEYS = {("status", field, "cpu") for field in ("allocatable", "capacity")}


def recognises(source: Source) -> bool:
    """Look for a node's cores, since a static pod names a Node too and a volume has a capacity."""
    text = re.sub(r"\\u[dD]", r"\\u0", source.start)  # libyaml refuses JSON's surrogate pairs
    start = Document(source.path, text, many=True)
    return bool(NODE.search(text)) and any(path[-3:] in CPU_KEYS for path in start.lines)


class NodeList(ServerList):
    """Servers that are Kubernetes' nodes, with their labels, their taints and their pods."""

    def __init__(self, listed: Sequence[tuple[str, ServerSpec]], snapshot: Snapshot) -> None:
        super().__init__(listed)
        self.snapshot = snapshot
        self.digest = hashlib.sha256(f"{self.digest} {snapshot}".encode()).hexdigest()


def has_sliced_gpus(node: Manifest) -> bool:
    """Return whether NVIDIA's labels say that each GPU is offered several times, or in slices."""
    labels = node.metadata.labels
    is_shared = str(labels.get("nvidia.com/gpu.replicas", 1)) not in ("0", "1")
    return is_shared or "-MIG-" in str(labels.get("nvidia.com/gpu.product"))


def running_pods(listed: list[Manifest], tally: RowTally) -> list[Resident]:
    """Return the pods that are on nodes, and the DaemonSets."""
    if not listed:
        return []
    from gpuacs.formats.workloads.kubernetes.admission import Admission  # these load Polars
    from gpuacs.formats.workloads.kubernetes.residents import residents_of

    residents = list(residents_of(listed, Admission([], [])))
    if idle := len(listed) - len(residents):
        tally.skipped["pods that are pending or have ended"] += idle
    return residents


def read(source: Source) -> tuple[ServerList, RowTally]:
    by_name, pods, tally = dict[str, Manifest](), list[Manifest](), RowTally()
    for node in objects(source, tally):
        if node.kind in ("Pod", "DaemonSet"):
            pods.append(node)
        elif reason := why_unusable(node):
            tally.skipped[reason] += 1
        elif by_name.setdefault(node.name, node) is not node:
            cause = f"the Node {quoted(node.name)} is defined twice"
            raise node.place.at("metadata", "name").error(cause)
    if tally.skipped and not by_name:
        raise ValueError(f"lists no node that can take work: skipped {tally.reasons()}")
    servers, nodes, sliced = [], {}, 0
    for name, node in by_name.items():
        offered = allocatable(node)
        nodes[name], gpus = rules_of(node, offered), gpus_of(node, offered)
        further = (each for each in offered.further().items() if each[1] and "/" in each[0])
        server = ServerSpec(offered.cpu or 0, offered.memory or 0, gpus, False, None)
        model = gpu_model_of(nodes[name]) if gpus else None
        servers.append((name, server._replace(gpu_model=model, resources=tuple(sorted(further)))))
        sliced += bool(gpus and has_sliced_gpus(node))
    tally.note("nodes on which each slice of a GPU counts as a GPU", sliced)
    if "of kind ResourceSlice" in tally.skipped:
        tally.notes.append("the devices of ResourceSlices are not read, even if they are GPUs")
    return NodeList(servers, Snapshot(nodes, running_pods(pods, tally))), tally
