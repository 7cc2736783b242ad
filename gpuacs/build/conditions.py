"""What happens to a data centre while it runs. Times are microseconds."""

from dataclasses import dataclass

from gpuacs.engine.language import Int32s, Int64s
from gpuacs.records import record


@record(frozen=True)
class Downtimes:
    """A row for each time that a unit is down. One unit's rows may overlap.

    The units are numbered through the servers, the switches and then the cables.
    """

    unit: Int32s
    down: Int64s
    up: Int64s  # no earlier than `down`


@dataclass(frozen=True)
class FailureRate:
    """The means of the exponential times for which each unit of one kind is up, and then down."""

    mtbf: int
    repair: int


@dataclass(frozen=True)
class Checkpoints:
    interval: int | str = 0  # of work between two; or "young" or "daly"; 0 if there are none
    cost: int = 0
    restart: int = 0
    mtbf: int = 0  # of one server, for those two formulas


@dataclass(frozen=True)
class Failures:
    servers: FailureRate | None = None
    switches: FailureRate | None = None
    cables: FailureRate | None = None
    checkpoints: Checkpoints = Checkpoints()


@dataclass(frozen=True)
class PowerDown:
    after: int
    wake: int
