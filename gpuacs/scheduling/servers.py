"""Servers as a dispatch in Python sees them, in cores, GB and Mbps. They are always up to date."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuacs.build.problem import Problem
from gpuacs.engine.codes import WHOLE_GPU
from gpuacs.engine.world import World
from gpuacs.errors import suggestion
from gpuacs.scale import CORE, GB, MBPS

Source = Callable[[Problem, World], NDArray[Any]]


def are_up(_: Problem, world: World) -> NDArray[np.bool_]:
    outages = world.outages
    down = outages.down[: world.cluster.servers]
    return np.equal(down, 0) if outages.is_used else np.ones(world.cluster.servers, bool)


def free_gpus(problem: Problem, world: World) -> NDArray[Any]:
    """Return the free part of each GPU, in a row for each server."""
    devices, servers = world.devices, world.cluster.servers
    if devices.count:
        rows = world.live.extra.reshape(-1, servers)[devices.first_row :][: devices.count]
        return rows.T / WHOLE_GPU
    return (np.arange(problem.packed.datacenter.gpu.max()) < world.live.seen.gpu[:, None]) * 1.0


FIELDS: dict[str, tuple[Source, int | None]] = {  # each one's amounts, and their unit
    "free_cpu": (lambda _, world: world.live.cpu, CORE),
    "free_ram": (lambda _, world: world.live.ram, GB),
    "free_gpu": (lambda _, world: world.live.seen.gpu, None),
    "free_bandwidth": (lambda _, world: world.live.bandwidth, MBPS),
    "total_cpu": (lambda problem, _: problem.packed.capacities[0], CORE),
    "total_ram": (lambda problem, _: problem.packed.capacities[1], GB),
    "total_gpu": (lambda problem, _: problem.packed.capacities[2], None),
    "total_bandwidth": (lambda problem, _: problem.packed.capacities[3], MBPS),
    "pods": (lambda _, world: world.live.seen.pods.values, None),
    "rack": (lambda problem, _: problem.packed.hierarchy.rack, None),
    "is_up": (are_up, None),
    "gpus": (free_gpus, None),
}
COLUMNS = ["number", *FIELDS]


class Server:
    """One server. It has a property for each of `FIELDS`."""

    __slots__ = ("_run", "number")

    def __init__(self, number: int, run: tuple[Problem, World]) -> None:
        self.number, self._run = number, run

    def __index__(self) -> int:
        return self.number

    def __repr__(self) -> str:
        return f"Server({', '.join(f'{name}={getattr(self, name)}' for name in COLUMNS)})"


def as_property(source: Source, unit: int | None) -> property:
    def scaled(server: Server) -> Any:
        return source(*server._run).item(server.number) / unit

    def plain(server: Server) -> Any:
        return source(*server._run)[server.number].tolist()

    return property(scaled if unit else plain)


for field, (source, unit) in FIELDS.items():
    setattr(Server, field, as_property(source, unit))


class Servers(tuple[Server, ...]):
    """All the servers, each of whose fields can also be read as a NumPy column."""

    __slots__ = ()

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name not in COLUMNS:
            raise AttributeError(f"servers have no column {name}. {suggestion(name, COLUMNS)}")
        if name == "number":
            return np.arange(len(self))
        source, unit = FIELDS[name]
        amounts = source(*self[0]._run)
        return amounts / unit if unit else amounts.copy()
