"""What the driver knows of an actor: how far it has come, its batch and its pace."""

from dataclasses import dataclass, field
from enum import Enum, auto
from time import monotonic
from typing import Any

from ray.exceptions import RayActorError, RayError, RayTaskError

from pipeline.errors import gist
from pipeline.execution.nodes import Seat
from pipeline.execution.worker import FEWEST_FOR_A_GPU

BATCH_SECONDS = 0.3  # a call costs a few milliseconds; much longer batches end unevenly
CALL_SECONDS = 0.005  # of the driver's, which all the actors share
GPU_BATCH = 4096  # its actor splits it as memory requires
GPU_WORTH = 4  # in cores: its actor prepares and measures every run on one


class Stage(Enum):
    PLACING = auto()
    STARTING = auto()
    WORKING = auto()


@dataclass(eq=False)
class Actor:
    handle: Any
    seat: Seat
    on_gpu: bool
    stage: Stage = Stage.PLACING
    batch: list[int] = field(default_factory=list)  # the runs that it has not answered for
    batch_size: int = 1
    sent: int = 0
    sent_at: float = 0.0
    called_at: float = 0.0

    @property
    def uses_gpu(self) -> bool:
        return self.on_gpu and self.sent >= FEWEST_FOR_A_GPU

    @property
    def worth(self) -> int:
        return GPU_WORTH if self.on_gpu else 1

    def appetite(self, waiting: int, total_worth: int) -> int:
        """The size of its next batch, which is at most its fair share of the waiting runs."""
        fair_share = -(-waiting * self.worth // total_worth)
        return min(GPU_BATCH if self.on_gpu else self.batch_size, fair_share)

    def note_pace(self, busy_actors: int) -> None:
        """Size its next batch by how fast it did this one."""
        pace = (self.sent - len(self.batch)) / (monotonic() - self.sent_at)
        seconds = max(BATCH_SECONDS, busy_actors * CALL_SECONDS)
        self.batch_size = max(1, min(4 * self.sent, int(pace * seconds)))


def cause_of(error: RayError) -> str:
    """Ray's messages run to many lines. That of a dead actor has the cause in its last."""
    if isinstance(error, RayTaskError):
        return f"{type(error.cause).__name__}: {gist(error.cause)}"
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return gist(lines[-1 if isinstance(error, RayActorError) else 0].partition(" Worker exit")[0])
