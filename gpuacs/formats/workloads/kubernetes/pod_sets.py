"""The Kubernetes objects that run pods: how many, and which."""

import re
from functools import cached_property

from gpuacs.errors import quoted
from gpuacs.formats.kubernetes.objects import Manifest
from gpuacs.formats.kubernetes.selectors import LabelSelector, equal_to, labels_of
from gpuacs.formats.workloads.kubernetes.admission import Admission, PodRefusedError
from gpuacs.formats.workloads.kubernetes.pods import KubernetesPod
from gpuacs.formats.workloads.kubernetes.scheduling import QUEUE_NAME, Owner
from gpuacs.formats.workloads.kubernetes.specs import (
    ActiveStatus,
    ControllerSpec,
    DeadlineSpec,
    JobSpec,
    JobStatus,
    ReplicaSpec,
    RunStatus,
)
from gpuacs.formats.workloads.kubernetes.training_jobs import ROLES, Role, TrainingSpec, has_ended
from gpuacs.text.document import Place
from gpuacs.text.tally import RowTally
from gpuacs.text.yaml12 import KeyPath

MAX_ROWS = 1_000_000  # containers and links; Kubernetes supports 300,000 containers a cluster
# The kinds of owner that create objects of each kind. Any other owner, such as the Spark driver
# that owns its executors, only has its dependants deleted along with it.
CONTROLLERS = {
    "Pod": ("ReplicaSet", "StatefulSet", "ReplicationController", "Job"),
    "ReplicaSet": ("Deployment",),
}
JOB_ENDINGS = {"Complete", "Failed", "SuccessCriteriaMet", "FailureTarget"}
QUEUE_LABEL = re.compile(r".+/queue(-name)?")
OWNER = "gpuacs/owner"  # the label by which the pods of a set without a selector are found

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
        self.label = self.name  # with its namespace and kind, if another has the same name
        self.least = 0  # how many of its pods its gang must have
        self.template_keys: KeyPath = () if self.kind == "Pod" else ("spec", "template")
        is_live = self.kind == "Pod" and self.status.phase is not None
        self.live = [manifest] if is_live else []  # its pods in a cluster's dump
        self.pods: list[KubernetesPod] = []  # what it runs here; replicas may share one
        self.refusal: str | None = None

    @property
    def key(self) -> ObjectKey:
        return self.namespace, self.kind, self.name

    def pod_name(self, replica: int) -> str:
        return f"{self.label}/{replica}"

    @property
    def queue(self) -> str:
        """The LocalQueue of Kueue that it or its pods name, if any."""
        labels = labels_of(self.pods[0].metadata.labels | self.metadata.labels)
        return labels.get(QUEUE_NAME, "")

    def live_names(self) -> list[str]:
        """Return the namespace and the name of each live pod that it stands for."""
        pods = self.pods[: len(self.live) or self.kind == "Pod"]
        return [f"{self.namespace}/{pod.manifest.metadata.name}" for pod in pods]

    def as_owner(self) -> Owner:
        if self.kind == "Job":
            names = dict.fromkeys(("job-name", "batch.kubernetes.io/job-name"), self.name)
            return Owner(labels=names, queue=self.queue)
        if self.kind == "Pod":
            return Owner(queue=self.queue)
        is_labelled = self.kind != "ReplicationController" and self.pods[0].metadata.labels
        if is_labelled and (
            siblings := self.manifest.read(LabelSelector, "spec", "selector").plain
        ):
            return Owner(siblings=siblings, queue=self.queue)
        own = {OWNER: "/".join(self.key)}
        return Owner(labels=own, siblings=equal_to(own), queue=self.queue)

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


class RoleSet(PodSet):
    """The pods in one role of a training job."""

    def __init__(self, manifest: Manifest, row: int, role: Role) -> None:
        super().__init__(manifest, row)
        self.training, self.job_name = manifest.read(TrainingSpec, "spec"), self.name
        self.name = self.label = f"{self.name}-{role.name}"
        self.template_keys, self.replicas, self.least = role.keys, role.replicas, role.least

    @classmethod
    def all_of(cls, job: Manifest, row: int, tally: RowTally) -> list["RoleSet"]:
        """Return the roles of a job, or none if it is skipped."""
        roles = [cls(job, row, role) for role in ROLES[job.kind](job) if role.replicas]
        if reason := roles[0].why_idle() if roles else "with no replicas":
            tally.skipped[reason] += 1
        return [] if reason else roles

    def why_idle(self) -> str | None:
        if has_ended(self.manifest) or self.status.true_conditions & {"Succeeded", "Failed"}:
            return "that have ended"
        self.spec.suspend |= self.training.run_policy.suspend is True
        return super().why_idle()

    def as_owner(self) -> Owner:
        of_ray = labels_of(self.metadata.labels).get("ray.io/priority-class-name", "")
        return Owner(priority_class=self.training.priority_class or of_ray, queue=self.queue)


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
