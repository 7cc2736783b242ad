"""Letting the other cores of a node prepare runs for its GPU.

Most runs need next to nothing of the host. But a study may have a configuration for each run, or
workloads that only the host can build, and then one core cannot keep a GPU busy.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from time import monotonic
from typing import Any

import ray
from ray.exceptions import RayError

from gpuacs.scenario.model import Scenario
from gpuacs.simulation.series import Packed

TRIAL_RUNS = 64  # that the actor packs first, to learn how long the rest would take
PIECE_SECONDS = 0.25  # of packing in each task, which itself costs about 10 ms
PIECES_FOR_EACH_CORE = 4

Packer = Callable[[Sequence[Scenario], float], Packed]


def pack_with_help(
    pack_here: Packer,
    send: Callable[[Sequence[Scenario], float], Any],
    cores: int,
    scenarios: Sequence[Scenario],
    most_bytes: float,
) -> Packed:
    """Pack the first of these runs, as `pack_here` would, with the help of so many other cores.

    `send` gives a piece to a Ray task. This process packs pieces too, from the last one backwards,
    so it never waits for a task that no core is free to start.
    """
    began, first = monotonic(), pack_here(scenarios[:TRIAL_RUNS], most_bytes / 4)
    done = len(first.batch)
    seconds_each, room = (monotonic() - began) / done, most_bytes - len(first.batch.shared)
    if done == len(scenarios) or room <= 0:
        return first
    wanted = int((len(scenarios) - done) * seconds_each / PIECE_SECONDS)
    if (count := min(wanted, PIECES_FOR_EACH_CORE * cores)) < 2:
        return Packed.joined([first, pack_here(scenarios[done:], room)])
    rest = scenarios[done:][: max(1, int(room / len(first.batch.shared) * done / 2))]
    size = -(-len(rest) // count)
    pieces = [rest[at : at + size] for at in range(0, len(rest), size)]
    calls, packed = [send(piece, room / count) for piece in pieces], list[Packed]()
    for piece, call in zip(pieces[::-1], calls[::-1], strict=True):
        packed.insert(0, taken_from(call) or pack_here(piece, room / count))
    whole = next((n for n, each in enumerate(packed) if len(each.batch) < size), len(packed))
    return Packed.joined([first, *packed[: whole + 1]])  # one may have been cut short for room


def taken_from(call: Any) -> Packed | None:
    """Return a task's piece if it is ready. Otherwise cancel the task, and return None."""
    with suppress(RayError):  # packing the piece here will raise any fault of the run's own
        if ray.wait([call], timeout=0)[0]:
            piece: Packed = ray.get(call)
            return piece
        ray.cancel(call)
    return None
