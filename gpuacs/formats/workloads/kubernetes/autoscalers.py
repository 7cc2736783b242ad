"""The bounds that HorizontalPodAutoscalers and KEDA's ScaledObjects put on replicas."""

from pydantic import Field

from gpuacs.formats.kubernetes.objects import ApiRecord, Manifest, note_names
from gpuacs.formats.workloads.kubernetes.pod_sets import PodSet
from gpuacs.formats.workloads.kubernetes.specs import Count
from gpuacs.text.tally import RowTally
from gpuacs.text.validation import Name


class ScaleTarget(ApiRecord):
    kind: Name = "Deployment"
    name: Name


class AutoscalerSpec(ApiRecord):
    scale_target_ref: ScaleTarget
    least: Count = Field(1, alias="minReplicas")
    most: Count = Field(2**31 - 1, alias="maxReplicas")


class ScaledObjectSpec(AutoscalerSpec):
    least: Count = Field(0, alias="minReplicaCount")
    most: Count = Field(100, alias="maxReplicaCount")


class KedaAnnotations(ApiRecord):
    paused_at: Count | None = Field(None, alias="autoscaling.keda.sh/paused-replicas")


SPECS: dict[str, type[AutoscalerSpec]] = {
    "HorizontalPodAutoscaler": AutoscalerSpec,
    "ScaledObject": ScaledObjectSpec,
}


def autoscale(others: dict[str, list[Manifest]], pod_sets: list[PodSet], tally: RowTally) -> None:
    """Bring each target's replicas within its autoscaler's bounds."""
    targets = {(each.namespace, each.kind.lower(), each.name): each for each in pod_sets}
    fixed, missing = [], []
    for kind, model in SPECS.items():
        for scaler in others[kind]:
            spec = scaler.read(model, "spec")
            if (least := spec.least) > (most := spec.most):
                least_key, most_key = (model.model_fields[end].alias for end in ("least", "most"))
                raise scaler.place.at("spec", str(least_key)).error(f"is more than {most_key}")
            paused_at = scaler.read(KedaAnnotations, "metadata", "annotations").paused_at
            if paused_at is not None:
                least = most = paused_at
            namespace, named = scaler.metadata.namespace, spec.scale_target_ref
            if not (target := targets.get((namespace, named.kind.lower(), named.name))):
                missing.append(f"{namespace}/{named.name}")
            elif target.replicas or kind == "ScaledObject":  # an HPA leaves 0 replicas alone
                target.replicas = min(max(target.replicas, least), most)
                if least < most:
                    fixed.append(f"{named.name} at {target.replicas:,}")
    note_names(tally, "autoscalers see no load, so replicas stay fixed", fixed)
    note_names(tally, "autoscalers' targets that are not here", missing)
