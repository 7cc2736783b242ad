"""Where actors belong: one for each GPU and one for each spare core, on every node that works."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import ray

log = logging.getLogger("gpuacs")

MOST_FAULTS = 3  # in a row, of a node's actors, before it or its GPUs are left out


@dataclass(frozen=True)
class Seat:
    """Room for an actor. A node's seats of one kind are equal."""

    node: str
    has_gpu: bool
    address: str = field(compare=False)
    host_bytes: float = field(compare=False)  # a GPU's share of the node's memory


def plan(resources: Mapping[str, float], backend: str) -> list[bool]:
    """Whether each of a node's actors has a GPU. Such an actor takes a core too, to prepare."""
    cores = int(resources.get("CPU", 0))
    gpus = 0 if backend == "cpu" else min(int(resources.get("GPU", 0)), cores)
    return [True] * gpus + [False] * (0 if backend == "gpu" else cores - gpus)


class Nodes:
    def __init__(self, backend: str) -> None:
        self.backend = backend
        self.left_out: dict[str, str] = {}  # and why
        self.without_gpus: set[str] = set()
        self.faults: Counter[Seat] = Counter()
        self.is_any_left_out = False  # of those that were alive at the last look

    def seats(self) -> Counter[Seat]:
        """It asks the cluster, so nodes that have joined count and those that have gone do not."""
        alive = {node["NodeID"]: node for node in ray.nodes() if node["Alive"]}  # type: ignore[no-untyped-call]
        self.is_any_left_out = not alive.keys().isdisjoint(self.left_out)
        seats: Counter[Seat] = Counter()
        for key in alive.keys() - self.left_out.keys():
            resources, address = alive[key]["Resources"], alive[key]["NodeManagerAddress"]
            share = resources.get("memory", 2**33) / max(resources.get("GPU", 1), 1)
            kinds = plan(resources, "cpu" if key in self.without_gpus else self.backend)
            seats.update(Seat(key, has_gpu, address, share) for has_gpu in kinds)
        return seats

    def leave_out(self, seat: Seat, why: str) -> None:
        if seat.node not in self.left_out:
            self.left_out[seat.node] = why
            log.warning("The node at %s is left out: %s", seat.address, why)

    def has_fallback(self, seat: Seat) -> bool:
        return seat.has_gpu and self.backend == "auto"

    def note_death(self, seat: Seat, was_starting: bool, was_on_gpu: bool, cause: str) -> None:
        """A death in a run may be the run's doing, so it counts only against a GPU."""
        self.faults[seat] += was_starting or (was_on_gpu and self.has_fallback(seat))
        if self.faults[seat] < MOST_FAULTS:
            return
        if not self.has_fallback(seat):
            self.leave_out(seat, f"its workers do not start: {cause}")
        elif seat.node not in self.without_gpus:
            self.without_gpus.add(seat.node)
            log.warning("The GPUs at %s are left out, as their actors die: %s", seat.address, cause)

    def note_answer(self, seat: Seat, was_on_gpu: bool) -> None:
        if was_on_gpu or not self.has_fallback(seat):
            del self.faults[seat]
