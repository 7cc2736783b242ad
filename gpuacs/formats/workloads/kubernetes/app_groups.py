"""The links that scheduler-plugins' AppGroups ask for."""

from collections import defaultdict
from itertools import accumulate
from typing import Annotated, Any

from pydantic import Field

from gpuacs.errors import quoted
from gpuacs.formats.kubernetes.objects import ApiRecord, Manifest
from gpuacs.formats.kubernetes.resources import quantity
from gpuacs.formats.workloads.kubernetes.pod_sets import PodSet, check_size
from gpuacs.text.document import Place
from gpuacs.text.units import BANDWIDTH
from gpuacs.text.validation import EMPTY, Items, Name, parsed_by
from gpuacs.workload.assembly import Link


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


def links_of(groups: list[Manifest], pod_sets: list[PodSet]) -> list[Link]:
    """Link each pod of a workload to one pod of each of its dependencies, taken in turn."""
    index, links, containers = PodSetIndex(pod_sets), list[Link](), 0
    first_containers: dict[PodSet, list[int]] = {}  # of each of its pods, in the application
    for each in pod_sets:
        sizes = (len(pod.containers) for pod in each.pods)
        *first_containers[each], containers = accumulate(sizes, initial=containers)

    def pods(found: list[PodSet]) -> list[int]:
        return [first for each in found for first in first_containers[each]]

    for group in groups:
        for position, member in enumerate(group.read(AppGroupSpec, "spec").workloads):
            place = group.place.at("spec", "workloads", position)
            callers = index.find(member.workload, place)
            for number, dependency in enumerate(member.dependencies):
                called = index.find(dependency.workload, at := place.at("dependencies", number))
                least = dependency.min_bandwidth
                if least and (sources := pods(callers)) and (targets := pods(called)):
                    check_size(at, containers + len(links) + len(sources))
                    links += [
                        Link(source, targets[turn % len(targets)], (least, least))
                        for turn, source in enumerate(sources)
                    ]
    return links
