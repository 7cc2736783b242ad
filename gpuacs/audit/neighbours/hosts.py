"""What hosts and nodes hold during a replay, and how an overloaded host is shared."""

from dataclasses import dataclass, field

from gpuacs.audit.neighbours.work import FULL

RESOURCES = ("CPU", "memory", "GPUs")


@dataclass(slots=True, eq=False)
class Pod:
    request: int
    size: tuple[int, int, int]
    demand: int
    node: "Node"
    speed: int = FULL
    resumes: int = 0


@dataclass(slots=True, eq=False)
class Node:
    number: int
    tenant: int
    size: tuple[int, int, int]
    host: "Host"
    held: list[int] = field(default_factory=lambda: [0, 0, 0])
    pods: set[Pod] = field(default_factory=set)
    resumes: int = 0


@dataclass(slots=True, eq=False)
class Host:
    number: int
    cpu: int
    size: tuple[int, int, int]  # the most that its nodes may add up to
    held: list[int] = field(default_factory=lambda: [0, 0, 0])
    pods: set[Pod] = field(default_factory=set)
    load: int = 0
    # As last settled:
    used: int = 0
    busy: bool = False
    slowed: bool = False
    since: int = 0
    work: int = 0
    busy_time: int = 0


def take(holder: Host | Node, size: tuple[int, int, int], sign: int) -> str | None:
    """Returns a resource of which the holder then has too little, if there is one."""
    lacking = None
    for index, amount in enumerate(size):
        holder.held[index] += sign * amount
        if sign * amount > 0 and holder.held[index] > holder.size[index]:
            lacking = RESOURCES[index]
    return lacking


def share(host: Host) -> list[Pod]:
    """Max-min fairly per virtual core. Returns the pods whose speeds have changed."""
    room, hungry = host.cpu, [pod for pod in host.pods if pod.demand and host.load > host.cpu]
    hungry.sort(key=lambda pod: -(pod.demand << 64) // pod.size[0])
    cores = sum(pod.size[0] for pod in hungry)
    while hungry and hungry[-1].demand * cores <= room * hungry[-1].size[0]:
        sated = hungry.pop()
        room, cores = room - sated.demand, cores - sated.size[0]
    level = room * FULL // max(cores, 1)
    speeds = {pod: max(1, level * pod.size[0] // pod.demand) for pod in hungry}
    changed = [pod for pod in host.pods if pod.speed != speeds.get(pod, FULL)]
    for pod in changed:
        pod.speed = speeds.get(pod, FULL)
    return changed
