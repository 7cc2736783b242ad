"""The Kubernetes objects that run pods: how many, and which."""

import re
from functools import cached_property

from gpuacs.errors import quoted
from gpuacs.formats.kubernetes.objects import Manifest
from gpuacs.formats.workloads.kubernetes.admission import Admission, PodRefusedError
from gpuacs.formats.workloads.kubernetes.pods import KubernetesPod
from gpuacs.formats.workloads.kubernetes.specs import (
    ActiveStatus,
    ControllerSpec,
    DeadlineSpec,
    JobSpec,
    JobStatus,
    ReplicaSpec,
    RunStatus,
)
from gpuacs.text.document import Place
from gpuacs.text.tally import RowTally

MAX_ROWS = 1_000_000  # containers and links; Kubernetes supports 300,000 containers a cluster
# The kinds of owner that create objects of each kind. Any other owner, such as the Spark driver
# that owns its executors, only has its dependants deleted along with it.
CONTROLLERS = {
    "Pod": ("ReplicaSet", "StatefulSet", "ReplicationController", "Job"),
    "ReplicaSet": ("Deployment",),
}
JOB_ENDINGS = {"Complete", "Failed", "SuccessCriteriaMet", "FailureTarget"}
QUEUE_LABEL = re.compile(r".+/queue(-name)?")

ObjectKey = tuple[str, str, str]  # namespace, kind and name


class PodSet:
    """An object that runs pods, such as a Deployment, a Job or a lone Pod."""

    def __init__(self, manifest: Manifest, row: int) -> None:
        self.manifest, self.kind, self.metadata = manifest, manifest.kind, manifest.metadata
        self.spec = manifest.read(ControllerSpec, "spec")
        self.status = manifest.read(RunStatus, "status")
        self.namespace = self.metadata.namespace
        if self.metadata.name is not None or not self.metadata.generate_name:
            self.name = manifest.name
        else:  # several may share the prefix, to which Kubernetes adds random letters
            self.name = f"{self.metadata.generate_name}{row}"
        self.template_keys = () if self.kind == "Pod" else ("spec", "template")
        is_live = self.kind == "Pod" and self.status.phase is not None
        self.live = [manifest] if is_live else []  # its pods in a cluster's dump
        self.pods: list[KubernetesPod] = []  # what it runs here; replicas may share one
        self.refusal: str | None = None

    @property
    def key(self) -> ObjectKey:
        return self.namespace, self.kind, self.name

    @cached_property
    def replicas(self) -> int:
        """How many of its pods run at once. An autoscaler may change this."""
        if self.kind != "Job":
            return 1 if self.kind == "Pod" else self.manifest.read(ReplicaSpec, "spec").replicas
        spec, status = self.manifest.read(JobSpec, "spec"), self.manifest.read(JobStatus, "status")
        if spec.completions is not None:
            return min(spec.parallelism, self.completions_left)
        if status.succeeded:  # without completions, a Job adds no pod after its first success
            return min(spec.parallelism, self.manifest.read(ActiveStatus, "status").active)
        return spec.parallelism

    @property
    def completions_left(self) -> int:
        spec, status = self.manifest.read(JobSpec, "spec"), self.manifest.read(JobStatus, "status")
        return max(0, (spec.completions or 0) - status.succeeded - status.failed_indexes)

    @property
    def deadline(self) -> int:
        """The lesser activeDeadlineSeconds of the object and of its pods, or 0 if there is none."""
        specs = (self.manifest.read(DeadlineSpec, *at, "spec") for at in ((), self.template_keys))
        return min(filter(None, (spec.active_deadline_seconds for spec in specs)), default=0)

    @property
    def min_containers(self) -> int:
        """A count that is known without validating them, since aliases can make millions."""
        listed = self.manifest.get(*self.template_keys, "spec", "containers")
        return self.replicas * (max(1, len(listed)) if isinstance(listed, list) else 1)

    def why_idle(self) -> str | None:
        """Return why it runs nothing, if so. A queue suspends a Job only until there is room."""
        if (
            self.status.completion_time is not None
            or self.status.phase in ("Succeeded", "Failed")
            or (self.kind == "Job" and self.status.true_conditions & JOB_ENDINGS)
        ):
            return "that have ended"
        if self.metadata.deletion_timestamp is not None:
            return "that are being deleted"
        is_queued = any(map(QUEUE_LABEL.fullmatch, self.metadata.labels_and_annotations))
        return "that are suspended and in no queue" if self.spec.suspend and not is_queued else None

    def controller(self, listed: dict[ObjectKey, "PodSet"]) -> "PodSet | None":
        """Return the listed object at the top of those that created this one, if any."""
        owners = [key for key in self.metadata.owners if key[1] in CONTROLLERS.get(self.kind, ())]
        owners += [  # a Deployment names its ReplicaSets after itself, and they may not be listed
            (namespace, "Deployment", name.rpartition("-")[0])
            for namespace, kind, name in owners
            if kind == "ReplicaSet"
        ]
        found = next((listed[key] for key in owners if key in listed), None)
        return found and (found.controller(listed) or found)

    def make_pods(self, admission: Admission) -> None:
        """Take its newest live pods, which show what a cluster adds, or else use its template."""
        if not self.replicas:
            return
        live = sorted(self.live, key=lambda pod: str(pod.metadata.creation_timestamp), reverse=True)
        try:
            made = [KubernetesPod(each) for each in live[: self.replicas]] or [
                admission.admit(KubernetesPod(self.manifest, *self.template_keys), self.namespace)
            ]
        except PodRefusedError as error:
            self.refusal = str(error)
        else:
            self.pods = made + made[:1] * (self.replicas - len(made))


def top_level(listed: list[PodSet], tally: RowTally) -> list[PodSet]:
    """Return the sets that no other controls and that are not idle, each with its live pods."""
    by_key: dict[ObjectKey, PodSet] = {}
    for each in listed:
        if by_key.setdefault(each.key, each) is not each:
            cause = f"the {each.kind} {quoted(each.name)} is defined twice"
            raise each.manifest.place.at("metadata", "name").error(cause)
    kept = []
    for each in listed:
        idle = each.why_idle()
        if controller := each.controller(by_key):
            tally.skipped["that a listed object owns"] += 1
            has_containers = each.manifest.get("spec", "containers") is not None
            if each.kind == "Pod" and has_containers and not idle:
                controller.live.append(each.manifest)
        elif idle:
            tally.skipped[idle] += 1
        else:
            kept.append(each)
    return kept


def check_size(place: Place, rows: int) -> None:
    """Refuse an application of too many containers and links, and blame the value at a place."""
    if rows > MAX_ROWS:
        cause = f"takes the application to {rows:,} containers and links; the limit is {MAX_ROWS:,}"
        raise place.error(cause)
