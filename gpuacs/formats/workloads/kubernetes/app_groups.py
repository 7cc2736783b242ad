"""The links that scheduler-plugins' AppGroups ask for."""

from itertools import accumulate

from gpuacs.errors import quoted
from gpuacs.formats.workloads.kubernetes.members import Member, check_size
from gpuacs.text.document import as_name
from gpuacs.text.entries import Entry
from gpuacs.text.kubernetes import quantity
from gpuacs.text.units import BANDWIDTH
from gpuacs.workload.assembly import Link

WORKLOAD_LABEL = "appgroup.diktyo.x-k8s.io.workload"


class Directory:
    """Finds what an AppGroup refers to: by its pods' label, as the scheduler does, or by name."""

    def __init__(self, members: list[Member]) -> None:
        self.found: dict[tuple[str, str], list[int]] = {}
        for place, member in enumerate(members):
            label = member.template.child("metadata", "labels").get(WORKLOAD_LABEL, as_name, None)
            for key in (("name", member.name), *([("label", label)] if label else [])):
                self.found.setdefault(key, []).append(place)
        self.members = members

    def places(self, holder: Entry) -> list[int]:
        workload = holder.child("workload")
        name = workload.need("name", as_name)
        selector = workload.get("selector", as_name, name)
        namespace = workload.get("namespace", as_name, "default")
        for key in (("label", selector), ("name", name), ("name", selector)):
            if places := self.found.get(key):
                return [p for p in places if self.members[p].namespace == namespace] or places
        raise workload.error(
            f"the AppGroup names {quoted(name)}, which no manifest here defines, so it has no "
            "sizes. Give the manifests too, each file with a --trace of its own."
        )


def links_of(groups: list[Entry], members: list[Member]) -> list[Link]:
    """Each pod of a workload has a link to one pod of each dependency, taken in turn."""
    directory = Directory(members)
    first_pod = [0, *accumulate(len(member.pods) for member in members)]
    firsts = [0, *accumulate(len(pod.containers) for member in members for pod in member.pods)]
    links: list[Link] = []

    def pods(holder: Entry) -> list[int]:
        spans = (firsts[first_pod[p] : first_pod[p + 1]] for p in directory.places(holder))
        return [first_container for span in spans for first_container in span]

    for workload in (each for group in groups for each in group.child("spec").entries("workloads")):
        directory.places(workload)
        for dependency in workload.entries("dependencies"):
            least = dependency.get("minBandwidth", lambda v: quantity(v, 1, BANDWIDTH.most), 0)
            directory.places(dependency)
            if least and (sources := pods(workload)) and (targets := pods(dependency)):
                check_size(dependency, firsts[-1] + len(links) + len(sources))
                links += [
                    Link(source, targets[turn % len(targets)], (least, least))
                    for turn, source in enumerate(sources)
                ]
    return links
