"""Turning the pods of manifests into requests, with the rules of each pod."""

from typing import Any

from pydantic import Field

from gpuacs.formats.kubernetes.objects import ApiRecord, ByKind, note_names
from gpuacs.formats.kubernetes.selectors import labels_of
from gpuacs.formats.workloads.kubernetes.admission import Admission
from gpuacs.formats.workloads.kubernetes.app_groups import PodLink
from gpuacs.formats.workloads.kubernetes.gangs import Replica, Unit, group_name, pod_groups
from gpuacs.formats.workloads.kubernetes.pod_sets import PodSet
from gpuacs.formats.workloads.kubernetes.scheduling import Priorities, rules_of
from gpuacs.text.tally import RowTally
from gpuacs.text.units import TIME
from gpuacs.text.validation import Microseconds
from gpuacs.workload.arrays import NO_DEADLINE
from gpuacs.workload.assembly import Container, Link, Request, from_requests
from gpuacs.workload.kubernetes import TEMPLATE, Kueue, PodRules
from gpuacs.workload.reading import ReadOptions
from gpuacs.workload.schema import WorkloadFrames

DEFAULT_LIFETIME = TIME.units["d"]
WORKLOAD_PRIORITY = "kueue.x-k8s.io/priority-class"


class Timing(ApiRecord):
    submit: Microseconds = Field(0, alias="gpuacs/submit")
    runtime: Microseconds | None = Field(None, alias="gpuacs/runtime")


class Clock:
    """When the pods of each set arrive, and how long they run."""

    def __init__(self, pod_sets: list[PodSet], options: ReadOptions) -> None:
        self.lifetime, self.assumed, self.unused = options.lifetime, False, set[PodSet]()
        self.deadlines = {each: each.deadline for each in pod_sets if self.lifetime is None}
        self.stated = {
            each: each.manifest.read(Timing, "metadata", "annotations")
            for each in pod_sets
            if not options.sizes_only
        }
        self.limited = False

    def of(self, sets: list[PodSet]) -> tuple[int, int]:
        """Return the arrival and the runtime of the pods of some sets that go together."""
        stated = [self.stated[each] for each in sets if each in self.stated]
        submit = max((each.submit for each in stated), default=0)
        if runtimes := [each.runtime for each in stated if each.runtime is not None]:
            return submit, max(runtimes)
        if self.lifetime is not None:
            return submit, self.lifetime
        if all(limits := [self.deadlines[each] for each in sets]):
            self.limited = True
            return submit, max(limits)
        self.assumed = True
        self.unused.update(each for each in sets if self.deadlines[each])
        return submit, DEFAULT_LIFETIME

    def note(self, tally: RowTally) -> None:
        if self.limited:
            tally.notes.append("pods with an activeDeadlineSeconds run for that long")
        if self.assumed:
            tally.notes.append("manifests have no times, so pods run for a day (workload.lifetime)")
        tally.note("objects whose activeDeadlineSeconds is ignored", len(self.unused))


class Templates:
    """The rules of each distinct pod, by name."""

    def __init__(self, pod_sets: list[PodSet], others: ByKind, admission: Admission) -> None:
        self.priorities = Priorities(others["PriorityClass"])
        self.workload_priorities = Priorities(others["WorkloadPriorityClass"])
        self.rules: dict[str, PodRules] = {}
        groups = pod_groups(others)
        for each in pod_sets:
            owner = each.as_owner()
            if group := groups.get((each.namespace, group_name(each))):
                owner = owner._replace(priority_class=group.priority_class_name)
            for replica, pod in enumerate(each.pods[: len(each.live) + 1]):
                rules = rules_of(pod, owner, self.priorities, admission.runtime_class(pod))
                if 0 < len(each.live) <= replica:  # a new pod, like the live ones
                    rules = rules._replace(node_name="", is_live=False)
                self.rules[self.name_of((each, replica))] = rules

    @staticmethod
    def name_of(pod: Replica) -> str:
        each, replica = pod
        return each.pod_name(replica) if replica < len(each.live) else each.label

    def columns(self, unit: Unit, kueue: Kueue) -> dict[str, Any]:
        """Return a request's priority, its ClusterQueue and the gang that it waits for."""
        rules, first = [self.rules[self.name_of(pod)] for pod in unit.pods], unit.pods[0][0]
        priority = max(each.priority for each in rules)
        labels = {**rules[0].labels, **labels_of(first.metadata.labels)}
        if name := rules[0].queue and labels.get(WORKLOAD_PRIORITY):
            priority = self.workload_priorities.of(name).value
        found = {
            "priority": priority,
            "account": kueue.local_queues.get((first.namespace, rules[0].queue)),
            "dependency": unit.after and f"after:{unit.after}",
        }
        return {name: value for name, value in found.items() if value}

    def note(self, tally: RowTally) -> None:
        missing = self.priorities.missing | self.workload_priorities.missing
        note_names(tally, "priority classes that are not here, so have the default value", missing)


def containers_of(pod: Replica, has_rules: bool) -> list[Container]:
    """Return a pod's containers, named as in web/0/server."""
    name, made = pod[0].pod_name(pod[1]), pod[0].pods[pod[1]]
    own = made.sharing_containers if has_rules else made.containers
    more = {TEMPLATE: Templates.name_of(pod)} if has_rules else {}
    return [each._replace(name=f"{name}/{each.name}", pod=name, more=more) for each in own]


def frames_of(
    units: list[Unit], links: list[PodLink], clock: Clock, templates: Templates | None, kueue: Kueue
) -> WorkloadFrames:
    requests, places = list[Request](), dict[Replica, tuple[int, int]]()
    for unit in units:
        containers: list[Container] = []
        for pod in unit.pods:
            places[pod] = len(requests), len(containers)
            containers += containers_of(pod, templates is not None)
        submit, runtime = clock.of(list(dict.fromkeys(each for each, _ in unit.pods)))
        more = templates.columns(unit, kueue) if templates else {}
        requests.append(
            Request(unit.name, submit, runtime, runtime, NO_DEADLINE, containers, [], more)
        )
    for source, target, least in links:
        request, first = places[source]
        requests[request].links.append(Link(first, places[target][1], (least, least)))
    frames = from_requests(requests)
    if "priority" not in frames.requests:
        return frames
    return frames.updated(requests={"priority": frames.requests["priority"].fill_null(0)})
