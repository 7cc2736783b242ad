"""How a trace is to be read and shaped, and what a reader gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from gpuacs.text.header import Style
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally

if TYPE_CHECKING:  # a generated run does not load Polars
    from gpuacs.workload.schema import WorkloadFrames


@dataclass(frozen=True)
class ReadOptions:
    """The settings that bear on how a trace is read."""

    format: str | None = None
    style: Style = field(default_factory=Style)
    column_map: tuple[tuple[str, str | None], ...] = ()  # our name, and the table's
    lifetime: int | None = None  # of an application, in microseconds
    independent_jobs: bool = False  # whether to ignore all that holds a job or ties it to others


class Route(NamedTuple):
    """A rule that sends jobs to a partition. Times are microseconds, and CPU is millicores."""

    partition: str
    conditions: Mapping[str, Any]  # by their keys in `workload.route`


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


class WorkloadReader(Protocol):
    def recognises(self, source: Source, options: ReadOptions) -> bool:
        """Return whether the start of the file, or a table's header, is in this format."""

    def read(self, source: Source, options: ReadOptions) -> Reading: ...
