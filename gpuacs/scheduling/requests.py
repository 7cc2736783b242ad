"""Requests as a dispatch in Python sees them, in cores, GB and seconds. None shows its runtime."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuacs.build.problem import Problem
from gpuacs.engine.codes import NEVER, WHOLE_GPU
from gpuacs.engine.language import Float64s
from gpuacs.engine.world import World
from gpuacs.errors import suggestion
from gpuacs.scale import CORE, GB, SECOND
from gpuacs.workload.arrays import group_sums


class RequestTable:
    """All the requests of a run, and what their properties are read from."""

    def __init__(self, problem: Problem, world: World) -> None:
        self.problem, self.world = problem, world
        self.rate, self.started = world.progress.rate.data, world.schedule.decided_at.data
        self.limit = world.requests.walltime.data
        self.now = 0  # in microseconds

    @cached_property
    def pod_gpu(self) -> NDArray[np.int64]:
        """Each pod's thousandths of GPUs."""
        whole, devices = self.world.requests.pod_gpu * WHOLE_GPU, self.world.devices
        return whole + devices.share if devices.count else whole

    @cached_property
    def names(self) -> list[str]:
        return list(map(str, self.problem.workload.request_names))

    @cached_property
    def labels(self) -> dict[str, list[Any]]:
        if not self.problem.workload.is_trace:
            return {}
        import polars as pl  # a generated workload runs without it

        from gpuacs.workload.schema import known_in_advance, with_other_columns

        names = pl.DataFrame({"request": self.names}, {"request": pl.String})
        frame = with_other_columns(names, known_in_advance(self.problem.workload), ["runtime"])
        return frame.drop("request").to_dict(as_series=False)

    def requests(self) -> list["Request"]:
        given, workload = self.world.requests, self.problem.workload
        first_pod, none = given.first_pod, np.zeros(given.count, np.int64)
        columns = (
            np.arange(given.count),
            given.submit / SECOND,
            given.walltime / SECOND,
            np.where(given.deadline == NEVER, np.inf, given.deadline / SECOND),
            np.diff(first_pod),
            given.cpu.request_min / CORE,
            group_sums(given.cpu.pod_max, first_pod) / CORE,
            given.ram.request_min / GB,
            group_sums(given.ram.pod_max, first_pod) / GB,
            group_sums(self.pod_gpu, first_pod) / WHOLE_GPU,
            none if workload.user is None else workload.user,
            none if workload.priority is None else workload.priority,
        )
        return list(map(Request, *(each.tolist() for each in columns), repeat(self)))


@dataclass(slots=True, eq=False)
class Request:
    """One request. It is the same object at every instant, so it can be a key of a dict."""

    number: int
    submit: float
    walltime: float
    deadline: float
    pods: int
    cpu_min: float
    cpu_max: float
    ram_min: float
    ram_max: float
    gpu: float
    user: int
    priority: int
    _table: RequestTable = field(repr=False)

    @property
    def name(self) -> str:
        return self._table.names[self.number]

    @property
    def labels(self) -> dict[str, Any]:
        """The trace's labels and other columns."""
        return {name: values[self.number] for name, values in self._table.labels.items()}

    @property
    def start(self) -> float | None:
        """When its present attempt started, or None if it is not running."""
        table = self._table
        return table.started[self.number] / SECOND if table.rate[self.number] else None

    @property
    def end(self) -> float | None:
        """When its present attempt reaches its walltime, or None if it is not running."""
        table, number = self._table, self.number
        return (
            (table.started[number] + table.limit[number]) / SECOND if table.rate[number] else None
        )

    @property
    def served(self) -> float:
        """How long it has run, in all its attempts."""
        table, number = self._table, self.number
        present = table.now - table.started[number] if table.rate[number] else 0
        return (int(table.world.restarts.served[number]) + present) / SECOND

    @property
    def servers(self) -> list[int]:
        """The server of each pod. It is empty unless the request is running."""
        servers = self._table.world.allocations.server[self._pods]
        return servers.tolist() if self._table.rate[self.number] else []

    @property
    def pod_cpu(self) -> Float64s:
        return self._table.world.requests.cpu.pod_min[self._pods] / CORE

    @property
    def pod_ram(self) -> Float64s:
        return self._table.world.requests.ram.pod_min[self._pods] / GB

    @property
    def pod_gpu(self) -> Float64s:
        return self._table.pod_gpu[self._pods] / WHOLE_GPU

    @property
    def _pods(self) -> slice:
        return slice(*self._table.world.requests.first_pod[self.number : self.number + 2])

    def __index__(self) -> int:
        return self.number


RAGGED = ("labels", "servers", "pod_cpu", "pod_ram", "pod_gpu")
COLUMNS = [name for name in vars(Request) if name[0] != "_" and name not in RAGGED]


class Requests(list[Request]):
    """A list of requests, each of whose fields can also be read as a NumPy column."""

    __slots__ = ()

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name not in COLUMNS:
            raise AttributeError(f"requests have no column {name}. {suggestion(name, COLUMNS)}")
        return np.array([getattr(each, name) for each in self])
