"""The jobs of Volcano, Kubeflow, Ray and JobSet, each of which has pods in several roles."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from pydantic import Field

from gpuacs.formats.kubernetes.objects import ApiRecord, Manifest
from gpuacs.formats.kubernetes.selectors import Text
from gpuacs.formats.workloads.kubernetes.specs import Count, JobSpec, ReplicaSpec
from gpuacs.text.validation import EMPTY, Items
from gpuacs.text.yaml12 import KeyPath

VOLCANO_JOB = "Job.batch.volcano.sh"
KUBEFLOW = ("PyTorchJob", "TFJob", "MPIJob", "XGBoostJob", "PaddleJob", "JAXJob", "MXJob")
RAY_CLUSTERS = {
    "RayCluster": (),
    "RayJob": ("rayClusterSpec",),
    "RayService": ("rayClusterConfig",),
}
ENDINGS = {"succeeded", "failed", "completed", "complete", "aborted", "terminated", "stopped"}


class Role(NamedTuple):
    name: str
    keys: KeyPath  # of its template
    replicas: int
    least: int = 0  # of its pods that the gang must have


class Task(ReplicaSpec):
    name: Text = ""
    min_available: Count = 0


class WorkerGroup(ApiRecord):
    group_name: Text = ""
    replicas: Count = 0
    min_replicas: Count = 0
    max_replicas: Count = 2**31 - 1
    num_of_hosts: Count = 1


class RayClusterSpec(ApiRecord):
    worker_group_specs: Items[WorkerGroup] = ()


class SchedulingPolicy(ApiRecord):
    min_available: Count | None = None
    priority_class: Text = ""
    queue: Text = ""


class RunPolicy(ApiRecord):
    scheduling_policy: SchedulingPolicy = EMPTY
    suspend: Any = None


class TrainingSpec(ApiRecord):
    tasks: Items[Task] = ()
    replicated_jobs: Items[Task] = ()
    min_available: Count | None = None
    priority_class_name: Text = ""
    queue: Text = ""
    run_policy: RunPolicy = Field(default_factory=RunPolicy)

    @property
    def least(self) -> int | None:
        """How many pods must start together, or None if all must."""
        own = self.min_available
        return self.run_policy.scheduling_policy.min_available if own is None else own

    @property
    def priority_class(self) -> str:
        return self.priority_class_name or self.run_policy.scheduling_policy.priority_class


def volcano_roles(job: Manifest) -> Iterator[Role]:
    for index, task in enumerate(job.read(TrainingSpec, "spec").tasks):
        keys = "spec", "tasks", index, "template"
        yield Role(task.name or f"default{index}", keys, task.replicas, task.min_available)


def kubeflow_roles(job: Manifest) -> Iterator[Role]:
    job.read(TrainingSpec, "spec")
    for key in (key for key in job.get("spec") or () if key.endswith("ReplicaSpecs")):
        job.read(ApiRecord, "spec", key)
        for name in job.get("spec", key) or ():
            replicas = job.read(ReplicaSpec, "spec", key, name).replicas
            yield Role(name.lower(), ("spec", key, name, "template"), replicas)


def ray_roles(job: Manifest) -> Iterator[Role]:
    at: tuple[str, ...] = "spec", *RAY_CLUSTERS[job.kind]
    if job.get(*at) is None:  # it uses another's cluster
        return
    yield Role("head", (*at, "headGroupSpec", "template"), 1)
    for index, group in enumerate(job.read(RayClusterSpec, *at).worker_group_specs):
        replicas = min(max(group.replicas, group.min_replicas), group.max_replicas)
        keys: tuple[str | int, ...] = *at, "workerGroupSpecs", index, "template"
        yield Role(group.group_name or f"worker{index}", keys, replicas * group.num_of_hosts)


def job_set_roles(job: Manifest) -> Iterator[Role]:
    for index, each in enumerate(job.read(TrainingSpec, "spec").replicated_jobs):
        at: KeyPath = "spec", "replicatedJobs", index, "template", "spec"
        spec = job.read(JobSpec, *at)
        pods = (
            spec.parallelism
            if spec.completions is None
            else min(spec.parallelism, spec.completions)
        )
        yield Role(each.name or str(index), (*at, "template"), each.replicas * pods)


ROLES: dict[str, Callable[[Manifest], Iterator[Role]]] = {
    VOLCANO_JOB: volcano_roles,
    **dict.fromkeys(KUBEFLOW, kubeflow_roles),
    **dict.fromkeys(RAY_CLUSTERS, ray_roles),
    "JobSet": job_set_roles,
}


def has_ended(job: Manifest) -> bool:
    """Return whether a job's status, in the words of any of these kinds, says that it is over."""
    state = job.get("status", "state")
    words = [state.get("phase") if isinstance(state, dict) else None]
    words += [job.get("status", key) for key in ("jobStatus", "terminalState")]
    return any(str(word).lower() in ENDINGS for word in words)
