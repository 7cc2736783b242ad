"""Servers of several kinds, laid out in blocks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import accumulate, pairwise

import numpy as np

from gpuacs.datacenter.arrays import Datacenter

SHARE_TOLERANCE = 1e-9  # thirds cannot be written exactly


@dataclass(frozen=True)
class ServerKind:
    """The size and power of some identical servers, and their number."""

    cpu: int
    ram: int
    gpu: int
    watts: tuple[float, float, float] | None  # idle, peak, empty
    count: int


def apportion(wanted: Sequence[Fraction | None], servers: int) -> list[int]:
    """Round each kind's number of servers to a whole one. A kind given as None takes the rest.

    It is the ends of the blocks that are rounded, so a whole number is met exactly, and a fraction
    to within one server. Raises a ValueError if the numbers do not add up to `servers`.
    """
    stated = sum(each for each in wanted if each is not None)
    rest, slack = Fraction(servers - stated), servers * SHARE_TOLERANCE
    if rest < -slack or (rest > slack and None not in wanted):
        advice = ". A kind with neither count nor share takes the rest." if rest > 0 else ""
        raise ValueError(
            f"the kinds add up to {float(stated):,.10g} servers, "
            f"but the network has {servers:,}{advice}"
        )
    ends = accumulate(max(rest, Fraction()) if each is None else each for each in wanted)
    rounded = [0, *(math.floor(end + Fraction(1, 2)) for end in ends)]
    return [end - start for start, end in pairwise(rounded)]


def with_kinds(datacenter: Datacenter, kinds: Sequence[ServerKind]) -> Datacenter:
    """Return the same network with these servers. Either all kinds have watts, or none has."""
    counts = [kind.count for kind in kinds]
    cpu, ram, gpu = (
        np.repeat(np.array([getattr(kind, resource) for kind in kinds], np.int64), counts)
        for resource in ("cpu", "ram", "gpu")
    )
    rows = [kind.watts for kind in kinds if kind.watts]
    watts = np.repeat(np.array(rows, np.float64), counts, axis=0) if rows else None
    return replace(datacenter, cpu=cpu, ram=ram, gpu=gpu, watts=watts)
