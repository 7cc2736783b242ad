"""What the dispatcher knows of the calls that it has in flight."""

from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from pipeline.execution.run_queue import RunQueue

PLACEMENT_SECONDS = 5.0  # in which Ray finds a place for a task or an actor, if one is free


@dataclass(eq=False)
class GpuActor:
    handle: Any
    node: str | None = None  # None until Ray has placed it
    has_gpu: bool = True  # False once its GPU has failed
    is_busy: bool = False


@dataclass(eq=False)
class RemoteBatch:
    """A call in flight. An actor's first batch is empty, and only checks its GPU."""

    runs: list[int]  # those with no outcome yet
    queue: RunQueue  # a search may have moved on to its next queue while a GPU is still at work
    allowed: frozenset[str]  # the nodes that Ray may choose from
    actor: GpuActor | None = None
    on_gpu: bool = False
    node: str | None = None  # None until it starts
    reported: int = 0  # runs
    sent_at: float = field(default_factory=monotonic)
    heard_at: float = field(default_factory=monotonic)
