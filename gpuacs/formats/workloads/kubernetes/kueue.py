"""Kueue's queues, cohorts and flavours."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any

from pydantic import Field

from gpuacs.engine.codes import WHOLE_GPU
from gpuacs.formats.kubernetes.objects import ApiRecord, ByKind, Manifest, note_names
from gpuacs.formats.kubernetes.resources import SCHEDULERS_GPU, is_gpu, quantity
from gpuacs.formats.kubernetes.selectors import TaintSpec, Text, TolerationSpec, choice
from gpuacs.text.tally import RowTally
from gpuacs.text.validation import EMPTY, Items, Name, parsed_by
from gpuacs.workload.kubernetes import Flavour, Kueue, Queue, Quota

Thousandths = Annotated[int, parsed_by(quantity, 1000, 2**80)]
POLICIES = ("Never", "LowerPriority", "LowerOrNewerEqualPriority", "Any")
Policy = Annotated[str, parsed_by(choice, POLICIES, "Never")]
PER_UNIT = {"cpu": 1, "memory": 1000, "pods": 1000}  # thousandths in the unit of a `Quota`
NOT_MODELLED = (
    *("admissionChecks", "admissionChecksStrategy", "admissionScope"),
    *("concurrentAdmissionPolicy", "fairSharing", "namespaceSelector", "topologyName"),
)


class ResourceQuota(ApiRecord, extra="forbid"):
    name: Name
    nominal_quota: Thousandths
    borrowing_limit: Thousandths | None = None
    lending_limit: Thousandths | None = None

    @property
    def quota(self) -> Quota:
        unit = PER_UNIT.get(self.name, SCHEDULERS_GPU.get(self.name, 1) * 1000 // WHOLE_GPU)
        limits = self.borrowing_limit, self.lending_limit
        return Quota(self.nominal_quota // unit, *(each and each // unit for each in limits))


class FlavourQuotas(ApiRecord):
    name: Name
    resources: Items[ResourceQuota] = ()


class ResourceGroup(ApiRecord):
    flavors: Items[FlavourQuotas] = ()


class QueuePreemption(ApiRecord, extra="forbid"):
    within_cluster_queue: Policy = "Never"
    reclaim_within_cohort: Policy = "Never"
    borrow_within_cohort: dict[str, Any] = Field(default_factory=dict)


class QueueSpec(ApiRecord):
    """The spec of a ClusterQueue or a Cohort. Version v1beta2 renamed the keys of the parent."""

    cohort: Text = ""
    cohort_name: Text = ""
    parent: Text = ""
    parent_name: Text = ""
    resource_groups: Items[ResourceGroup] = ()
    queueing_strategy: Annotated[str, parsed_by(choice, ("StrictFIFO", "BestEffortFIFO"))] = ""
    stop_policy: Text = ""
    preemption: QueuePreemption = EMPTY


class LocalQueueSpec(ApiRecord):
    cluster_queue: Name
    stop_policy: Text = ""


class FlavourSpec(ApiRecord):
    node_labels: dict[str, Text] = Field(default_factory=dict)
    node_taints: Items[TaintSpec] = ()
    tolerations: Items[TolerationSpec] = ()


def is_stopped(policy: str) -> bool:
    return policy not in ("", "None")


def queue_of(manifest: Manifest) -> Queue:
    """Read a queue. Its quotas of GPUs are under "gpu", whatever their vendor."""
    spec, quotas = manifest.read(QueueSpec, "spec"), dict[str, dict[str, Quota]]()
    for flavour in (each for group in spec.resource_groups for each in group.flavors):
        for resource in flavour.resources:
            own = quotas.setdefault("gpu" if is_gpu(resource.name) else resource.name, {})
            if flavour.name not in own or own[flavour.name].nominal < resource.quota.nominal:
                own[flavour.name] = resource.quota
    return Queue(
        name=manifest.name,
        cohort=spec.cohort_name or spec.cohort or spec.parent_name or spec.parent,
        quotas=quotas,
        is_strict=spec.queueing_strategy == "StrictFIFO",
        is_stopped=is_stopped(spec.stop_policy),
        within=spec.preemption.within_cluster_queue,
        reclaim=spec.preemption.reclaim_within_cohort,
    )


def flavour_of(manifest: Manifest) -> Flavour:
    spec = manifest.read(FlavourSpec, "spec")
    return Flavour(
        dict(sorted(spec.node_labels.items())),
        tuple(each.plain for each in spec.node_taints),
        tuple(each.toleration for each in spec.tolerations),
    )


def unmodelled(others: ByKind) -> Iterator[str]:
    for each in (*others["ClusterQueue"], *others["Cohort"], *others["ResourceFlavor"]):
        yield from (key for key in NOT_MODELLED if each.get("spec", key))
        if each.get("spec", "preemption", "borrowWithinCohort", "policy") not in (None, "Never"):
            yield "borrowWithinCohort"
        if each.get("spec", "preemption", "withinClusterQueue") == "LowerOrNewerEqualPriority":
            yield "the preemption of equal priorities"


def kueue_of(others: ByKind, tally: RowTally) -> Kueue:
    cohorts = {each.name: queue_of(each) for each in others["Cohort"]}
    try:
        TopologicalSorter({name: [each.cohort] for name, each in cohorts.items()}).prepare()
    except CycleError as error:
        culprit = next(each for each in others["Cohort"] if each.name == error.args[1][0])
        raise culprit.place.at("spec").error("makes this cohort its own ancestor") from None
    specs = {each: each.read(LocalQueueSpec, "spec") for each in others["LocalQueue"]}
    kueue = Kueue(
        local_queues={
            (each.metadata.namespace, each.name): spec.cluster_queue
            for each, spec in specs.items()
            if not is_stopped(spec.stop_policy)
        },
        queues={each.name: queue_of(each) for each in others["ClusterQueue"]},
        cohorts=cohorts,
        flavours={each.name: flavour_of(each) for each in others["ResourceFlavor"]},
    )
    note_names(tally, "rules of Kueue that are ignored", unmodelled(others))
    resources = {name for queue in kueue.queues.values() for name in queue.quotas}
    note_names(tally, "quotas that are ignored", resources - {*PER_UNIT, "gpu"})
    return kueue
