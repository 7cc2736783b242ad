"""Which pods start together. Each such group, and each other pod, is one request."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from gpuacs.formats.kubernetes.objects import ApiRecord, ByKind
from gpuacs.formats.kubernetes.selectors import Text, labels_of
from gpuacs.formats.workloads.kubernetes.pod_sets import PodSet, RoleSet
from gpuacs.formats.workloads.kubernetes.specs import Count
from gpuacs.formats.workloads.kubernetes.training_jobs import ROLES

GROUP_NAMES = (
    *("scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name"),
    *("scheduling.x-k8s.io/pod-group", "pod-group.scheduling.sigs.k8s.io"),
    "kueue.x-k8s.io/pod-group-name",
)

Replica = tuple[PodSet, int]


class Gang(NamedTuple):
    name: str
    namespace: str
    sets: list[PodSet]
    least: int | None = None  # how many of its pods must start together, if not all


class Unit(NamedTuple):
    """The pods of one request."""

    name: str
    pods: list[Replica]
    after: str | None = None  # the gang that must have started


class PodGroupSpec(ApiRecord):
    min_member: Count | None = None
    priority_class_name: Text = ""


def pod_groups(others: ByKind) -> dict[tuple[str, str], PodGroupSpec]:
    listed = others["PodGroup"]
    return {
        (each.metadata.namespace, each.name): each.read(PodGroupSpec, "spec") for each in listed
    }


def group_name(pod_set: PodSet) -> str:
    """Return the PodGroup that a set's pods name, if any."""
    stated = labels_of(pod_set.pods[0].metadata.labels_and_annotations)
    return next(filter(None, map(stated.get, GROUP_NAMES)), "")


def gang_of(
    pod_set: PodSet, groups: dict[tuple[str, str], PodGroupSpec]
) -> tuple[str, str, int | None] | None:
    """Return the kind, the name and the least size of a set's gang, if it is in one."""
    if isinstance(pod_set, RoleSet):
        return pod_set.kind, pod_set.job_name, None if pod_set.queue else pod_set.training.least
    if name := group_name(pod_set):
        group = groups.get((pod_set.namespace, name))
        return "PodGroup", name, group.min_member if group and not pod_set.queue else None
    for _, kind, owner in pod_set.metadata.owners:
        if kind in ROLES:
            return kind, owner, None
    is_whole = pod_set.queue and pod_set.kind in ("Job", "StatefulSet")
    return (pod_set.kind, pod_set.name, None) if is_whole else None


def gangs_of(pod_sets: list[PodSet], others: ByKind, applications: list[Gang]) -> list[Gang]:
    """Return the gangs. An application takes in each gang or application that it overlaps."""
    found, groups = dict[tuple[str, ...], Gang](), pod_groups(others)
    for each in pod_sets:
        if gang := gang_of(each, groups):
            kind, name, least = gang
            new = Gang(name, each.namespace, [], least)
            found.setdefault((each.namespace, kind, name), new).sets.append(each)
    gangs = list(found.values())
    for application in applications:
        members = set(application.sets)
        joined = [gang for gang in gangs if not members.isdisjoint(gang.sets)]
        members.update(each for gang in joined for each in gang.sets)
        gangs = [gang for gang in gangs if members.isdisjoint(gang.sets)]
        gangs.append(application._replace(sets=[each for each in pod_sets if each in members]))
    return gangs


def units_in(gang: Gang, name: str) -> Iterator[Unit]:
    """Yield the pods that a gang needs, and then each of the others, which follow one by one."""
    pods = [(each, replica) for each in gang.sets for replica in range(len(each.pods))]
    needed = {(each, replica) for each, replica in pods if replica < each.least}
    least = len(pods) if gang.least is None else max(gang.least, len(needed))
    for pod in pods:
        if len(needed) < least:
            needed.add(pod)
    if is_gang := len(needed) > 1 or len(needed) == len(pods):
        yield Unit(name, [pod for pod in pods if pod in needed])
    for each, replica in pods:
        if not is_gang or (each, replica) not in needed:
            yield Unit(each.pod_name(replica), [(each, replica)], name if is_gang else None)


def units_of(pod_sets: list[PodSet], gangs: list[Gang]) -> Iterator[Unit]:
    """Yield the requests in the order of the files."""
    gangs = [gang for gang in gangs if gang.sets]
    uses, seen = Counter(gang.name for gang in gangs), defaultdict[str, int](int)
    leaders = {gang.sets[0]: gang for gang in gangs}
    members = {each for gang in gangs for each in gang.sets}
    for each in pod_sets:
        if gang := leaders.get(each):
            name = gang.name if uses[gang.name] == 1 else f"{gang.namespace}/{gang.name}"
            seen[name] += 1
            yield from units_in(gang, name if seen[name] == 1 else f"{name}~{seen[name]}")
        elif each not in members:
            for replica in range(len(each.pods)):
                yield Unit(each.pod_name(replica), [(each, replica)])
