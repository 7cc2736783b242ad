"""What the rest of the engine asks of the flows."""

from gpuacs.engine.codes import NEVER
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.world import World


@hook(Part.FLOWS)
def add_request(world: World, request: int, sign: int) -> None:
    """Begin the flows of a request that starts, or end those of one that stops."""


@hook(Part.FLOWS)
def move_link(world: World, link: int, sign: int) -> None:
    """Take a running link off its path, or with a sign of 1 put it on its new one."""


@hook(Part.FLOWS)
def reshare(world: World) -> None:
    """Recompute the rates that this instant's changes affect, and the speeds of their requests."""


@hook(Part.FLOWS)
def next_delivery(world: World) -> int:
    """Return when the next transfer arrives, or NEVER."""
    return NEVER


@hook(Part.FLOWS)
def deliver(world: World) -> None:
    """End the transfers that arrive now."""
