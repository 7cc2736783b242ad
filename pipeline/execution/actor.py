"""What the driver knows of an actor: how far it has come, its batch and its pace."""

from dataclasses import dataclass, field
from enum import Enum, auto
from statistics import fmean
from time import monotonic
from typing import Any

from ray.exceptions import RayActorError, RayError, RayTaskError

from pipeline.errors import gist
from pipeline.execution.backlog import Backlog
from pipeline.execution.nodes import Seat
from pipeline.execution.pace import Demand

BATCH_SECONDS = 0.3  # a call costs a few milliseconds; much longer batches end unevenly
CALL_SECONDS = 0.005  # of the driver's, which all the actors share


class Stage(Enum):
    PLACING = auto()
    STARTING = auto()
    WORKING = auto()


@dataclass(eq=False)
class Actor:
    handle: Any
    seat: Seat
    has_gpu: bool  # that works, as far as is known
    stage: Stage = Stage.PLACING
    batch: list[int] = field(default_factory=list)  # the runs that it has not answered for
    backlog: Backlog = field(default_factory=lambda: Backlog([]))  # that its batch is from
    uses_gpu: bool = False  # for this batch
    core_rate: float | None = None  # runs a second
    core_batch_size: int = 1
    sent: int = 0
    sent_at: float = 0.0
    called_at: float = 0.0

    def note_core_pace(self, busy_actors: int) -> None:
        """Size its core's next batch by how fast it did this one."""
        if done := self.sent - len(self.batch):
            self.core_rate = done / (monotonic() - self.sent_at)
            seconds = max(BATCH_SECONDS, busy_actors * CALL_SECONDS)
            self.core_batch_size = max(1, min(4 * self.sent, int(self.core_rate * seconds)))


def demand_on(actor: Actor, others: list[Actor], waiting: int) -> Demand:
    """A core that has not been measured is taken to be like those that have."""
    gpus = [each for each in others if each.has_gpu and (each.uses_gpu or not each.batch)]
    rates = [each.core_rate for each in (actor, *others) if each.core_rate]
    usual = fmean(rates) if rates else None
    return Demand(
        waiting,
        on_other_gpus=sum(len(each.batch) for each in gpus),
        gpus=len(gpus) + 1,
        other_cores_rate=sum(each.core_rate or usual or 0 for each in set(others) - set(gpus)),
        own_core_rate=actor.core_rate or usual,
    )


def cause_of(error: RayError) -> str:
    """Ray's messages run to many lines. That of a dead actor has the cause in its last."""
    if isinstance(error, RayTaskError):
        return f"{type(error.cause).__name__}: {gist(error.cause)}"
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return gist(lines[-1 if isinstance(error, RayActorError) else 0].partition(" Worker exit")[0])
