"""How a trace is to be read and shaped, and what a reader gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from gpuacs.text.header import Style
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally

if TYPE_CHECKING:  # a generated run does not load Polars
    from gpuacs.workload.kubernetes import Manifests
    from gpuacs.workload.schema import WorkloadFrames


@dataclass(frozen=True)
class ReadOptions:
    """The settings that bear on how a trace is read."""

    format: str | None = None
    style: Style = field(default_factory=Style)
    column_map: tuple[tuple[str, str | None], ...] = ()  # our name, and the table's
    lifetime: int | None = None  # of an application, in microseconds
    independent_jobs: bool = False  # whether to ignore all that holds a job or ties it to others
    gang: bool = False  # whether all the pods of manifests are one request
    sizes_only: bool = False  # whether to ignore all rules on where a pod may run
    repack: bool = False  # whether the running pods of a cluster's dump may go to any node
    whole_gpus: bool = False  # whether to round a part of a GPU up
    is_fill: bool = False  # whether to take every row, in the file's order, and ignore its times


class Route(NamedTuple):
    """A rule that sends jobs to a partition. Times are microseconds, and CPU is millicores."""

    partition: str
    conditions: Mapping[str, Any]  # by their keys in `workload.route`


class Training(NamedTuple):
    """The iterations of the jobs that do not state their own. Bytes, and microseconds."""

    size: int | None
    time: int | None
    iterations: int | None


@dataclass(frozen=True)
class Shaping:
    """The changes to a trace after it is read, in the order applied. Times are microseconds."""

    window: tuple[int, int | None]  # counted from the first arrival
    first: int | None
    resample: bool
    copies: int
    interval: int
    load_factor: float
    exact_walltimes: bool
    estimates: float
    walltime_limit: int | None
    route: tuple[Route, ...]
    deadline_factor: tuple[float, float] | None
    grow: bool
    network_share: float | None = None
    training: Training | None = None


class Machine(NamedTuple):
    """The size of the machine that a batch log comes from."""

    cores: int
    gpus: int = 0


@dataclass(frozen=True)
class Reading:
    """What a reader returns."""

    frames: "WorkloadFrames"
    tally: RowTally
    machine: Machine | None = None
    epoch: int | None = None  # the wall clock at time 0, in microseconds since 1970 in UTC
    manifests: "Manifests | None" = None


class WorkloadReader(Protocol):
    def recognises(self, source: Source, options: ReadOptions) -> bool:
        """Return whether the start of the file, or a table's header, is in this format."""

    def read(self, source: Source, options: ReadOptions) -> Reading: ...
