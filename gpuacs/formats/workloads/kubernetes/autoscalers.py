"""The bounds that HorizontalPodAutoscalers and KEDA's ScaledObjects put on replicas."""

from gpuacs.formats.workloads.kubernetes.admission import namespace_of
from gpuacs.formats.workloads.kubernetes.members import Member, count
from gpuacs.text.document import as_name
from gpuacs.text.entries import Entry
from gpuacs.text.kubernetes import note_names
from gpuacs.text.tally import RowTally

# The key of the least number of replicas and its default, and the same of the greatest.
BOUNDS = {
    "HorizontalPodAutoscaler": ("minReplicas", 1, "maxReplicas", 2**31 - 1),
    "ScaledObject": ("minReplicaCount", 0, "maxReplicaCount", 100),
}
PAUSED_AT = "autoscaling.keda.sh/paused-replicas"


def autoscale(others: dict[str, list[Entry]], members: list[Member], tally: RowTally) -> None:
    """Brings each target's replicas within its autoscaler's bounds."""
    targets = {(each.namespace, each.kind.lower(), each.name): each for each in members}
    fixed, astray = [], []
    for kind, (least_key, usual_least, most_key, usual_most) in BOUNDS.items():
        for entry in others[kind]:
            spec = entry.child("spec")
            least = spec.get(least_key, count, usual_least)
            if least > (most := spec.get(most_key, count, usual_most)):
                raise spec.error(f"is more than {most_key}", least_key)
            if (annotations := entry.child("metadata").child("annotations")).has(PAUSED_AT):
                least = most = annotations.need(PAUSED_AT, count)
            target = spec.child("scaleTargetRef")
            its_kind, name = target.get("kind", as_name, "Deployment"), target.need("name", as_name)
            if not (member := targets.get((namespace_of(entry), its_kind.lower(), name))):
                astray.append(f"{namespace_of(entry)}/{name}")
            elif member.replicas or kind == "ScaledObject":  # no replicas switch the other off
                member.replicas = min(max(member.replicas, least), most)
                if least < most:
                    fixed.append(f"{name} at {member.replicas:,}")
    note_names(tally, "autoscalers see no load, so replicas stay fixed", fixed)
    note_names(tally, "autoscalers' targets that are not here", astray)
