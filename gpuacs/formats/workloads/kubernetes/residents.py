"""The pods that take room on nodes without being simulated."""

from collections.abc import Iterable, Iterator

from gpuacs.engine.codes import WHOLE_GPU
from gpuacs.formats.kubernetes.objects import Manifest
from gpuacs.formats.workloads.kubernetes.admission import Admission, PodRefusedError
from gpuacs.formats.workloads.kubernetes.pods import KubernetesPod
from gpuacs.formats.workloads.kubernetes.scheduling import Owner, Priorities, rules_of
from gpuacs.workload.kubernetes import Resident, Toleration

# The controller adds these to the pods of a DaemonSet.
DAEMONS_TOLERATE = tuple(
    Toleration(f"node.kubernetes.io/{key}", None, "")
    for key in ("not-ready", "unreachable", "disk-pressure", "memory-pressure", "pid-pressure")
)


def is_on_a_node(manifest: Manifest) -> bool:
    """Return whether an object is a pod that holds room on a node."""
    return (
        manifest.kind == "Pod"
        and bool(manifest.get("spec", "nodeName") and manifest.get("spec", "containers"))
        and manifest.get("status", "phase") not in ("Succeeded", "Failed")
    )


def is_daemon(manifest: Manifest) -> bool:
    """Return whether an object is a DaemonSet or one of its pods."""
    is_owned = manifest.kind == "Pod" and manifest.metadata.is_owned_by("DaemonSet")
    return is_owned or manifest.kind == "DaemonSet"


def residents_of(listed: Iterable[Manifest], admission: Admission) -> Iterator[Resident]:
    """Yield those of some objects that are DaemonSets, or pods on nodes."""
    for each in listed:
        namespace = each.metadata.namespace
        if each.kind == "DaemonSet":
            try:
                pod = admission.admit(KubernetesPod(each, "spec", "template"), namespace)
            except PodRefusedError:
                continue
            daemon_sets = [each.name]
        elif is_on_a_node(each):
            pod = KubernetesPod(each)
            daemon_sets = [name for _, kind, name in each.metadata.owners if kind == "DaemonSet"]
        else:
            continue
        rules = rules_of(pod, Owner(), Priorities([]), admission.runtime_class(pod))
        if daemon_sets:
            tolerations = rules.nodes.tolerations + DAEMONS_TOLERATE
            rules = rules._replace(nodes=rules.nodes._replace(tolerations=tolerations))
        yield Resident(
            name=f"{namespace}/{each.name}",
            daemon_set=f"{namespace}/{daemon_sets[0]}" if daemon_sets else "",
            rules=rules,
            cpu=sum(container.cpu[0] for container in pod.containers),
            ram=sum(container.ram[0] for container in pod.containers),
            gpu=sum(c.gpu * WHOLE_GPU + c.gpu_share for c in pod.sharing_containers),
        )
