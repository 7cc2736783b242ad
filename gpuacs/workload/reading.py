"""What a reader of workloads is given, and what it gives back."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from gpuacs.text.header import Style
from gpuacs.text.source import Source
from gpuacs.text.tally import Tally
from gpuacs.workload.table import Workload


@dataclass(frozen=True)
class Options:
    format: str | None = None
    style: Style = field(default_factory=Style)
    column_map: tuple[tuple[str, str | None], ...] = ()  # our name, and the table's
    lifetime: int | None = None  # of an application, in microseconds


class Machine(NamedTuple):
    """The size of the machine that a batch log comes from."""

    cores: int
    gpus: int = 0


@dataclass(frozen=True)
class Reading:
    workload: Workload
    tally: Tally
    machine: Machine | None = None


class Reader(Protocol):
    def recognises(self, source: Source, options: Options) -> bool:
        """Looks at the start of the file, or at a table's header."""

    def read(self, source: Source, options: Options) -> Reading: ...
