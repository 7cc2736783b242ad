"""The links that scheduler-plugins' AppGroups ask for."""

from collections import defaultdict
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from gpuacs.errors import quoted
from gpuacs.formats.kubernetes.objects import ApiRecord, Manifest
from gpuacs.formats.kubernetes.resources import quantity
from gpuacs.formats.workloads.kubernetes.gangs import Gang, Replica
from gpuacs.formats.workloads.kubernetes.pod_sets import PodSet, check_size
from gpuacs.text.document import Place
from gpuacs.text.units import BANDWIDTH
from gpuacs.text.validation import EMPTY, Items, Name, parsed_by


class WorkloadReference(ApiRecord):
    name: Name
    selector: Name = ""
    namespace: Name = "default"


class Dependency(ApiRecord):
    workload: WorkloadReference = EMPTY
    min_bandwidth: Annotated[int, parsed_by(quantity, 1, BANDWIDTH.most)] = 0
    max_network_cost: Any = None


class AppGroupWorkload(ApiRecord):
    workload: WorkloadReference = EMPTY
    dependencies: Items[Dependency] = ()


class AppGroupSpec(ApiRecord):
    workloads: Items[AppGroupWorkload] = ()


class AppGroupLabels(ApiRecord):
    workload: Name = Field("", alias="appgroup.diktyo.x-k8s.io.workload")


class PodSetIndex:
    """Finds what an AppGroup refers to: by its pods' label, as the scheduler does, or by name."""

    def __init__(self, pod_sets: list[PodSet]) -> None:
        self.by_name, self.by_label = defaultdict(list), defaultdict(list)
        for each in pod_sets:
            labels = each.manifest.read(AppGroupLabels, *each.template_keys, "metadata", "labels")
            self.by_name[each.name].append(each)
            self.by_label[labels.workload].append(each)

    def find(self, workload: WorkloadReference, place: Place) -> list[PodSet]:
        """Return the sets that match, and of those only the ones in its namespace if any are."""
        selector = workload.selector or workload.name
        if (
            found := self.by_label[selector]
            or self.by_name[workload.name]
            or self.by_name[selector]
        ):
            return [each for each in found if each.namespace == workload.namespace] or found
        raise place.at("workload").error(
            f"the AppGroup names {quoted(workload.name)}, which no manifest here defines, so it "
            "has no sizes. Give the manifests too, each file with a --trace of its own."
        )


class PodLink(NamedTuple):
    source: Replica
    target: Replica
    bandwidth: int


def applications_of(
    groups: list[Manifest], pod_sets: list[PodSet]
) -> tuple[list[Gang], list[PodLink]]:
    """Return the sets of each AppGroup, and the links of all.

    Each pod of a workload is linked to one pod of each of its dependencies, taken in turn.
    """
    index, links, gangs = PodSetIndex(pod_sets), list[PodLink](), list[Gang]()
    containers = sum(len(pod.containers) for each in pod_sets for pod in each.pods)

    def pods(found: list[PodSet]) -> list[Replica]:
        return [(each, replica) for each in found for replica in range(len(each.pods))]

    for group in groups:
        name = "application" if group.metadata.name is None else group.name
        gangs.append(gang := Gang(name, group.metadata.namespace, []))
        for position, member in enumerate(group.read(AppGroupSpec, "spec").workloads):
            place = group.place.at("spec", "workloads", position)
            gang.sets.extend(callers := index.find(member.workload, place))
            for number, dependency in enumerate(member.dependencies):
                called = index.find(dependency.workload, at := place.at("dependencies", number))
                gang.sets.extend(called)
                least = dependency.min_bandwidth
                if least and (sources := pods(callers)) and (targets := pods(called)):
                    check_size(at, containers + len(links) + len(sources))
                    links += [
                        PodLink(source, targets[turn % len(targets)], least)
                        for turn, source in enumerate(sources)
                    ]
    return gangs, links
