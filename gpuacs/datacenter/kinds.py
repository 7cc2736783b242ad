"""Servers of several kinds, laid out in blocks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import accumulate, pairwise

import numpy as np

from gpuacs.datacenter.arrays import MAX_RESOURCES, Datacenter
from gpuacs.datacenter.attributes import ServerSpec

SHARE_TOLERANCE = 1e-9  # thirds cannot be written exactly


@dataclass(frozen=True)
class ServerKind:
    """The size and power of some identical servers, and their number."""

    cpu: int
    ram: int
    gpu: int
    watts: tuple[float, float, float] | None  # idle, peak, empty
    count: int
    gpu_model: str | None = None
    gpu_watts: tuple[float, float] | None = None  # idle and peak, of one GPU
    resources: tuple[tuple[str, int], ...] = ()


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


def with_equipment(
    datacenter: Datacenter, kinds: Sequence[ServerKind | ServerSpec], counts: Sequence[int]
) -> Datacenter:
    """Give blocks of servers their GPUs' models and watts, and their further resources."""
    models, watts, resources = None, None, {}
    if any(each.gpu_model for each in kinds):
        models = tuple(np.repeat(np.array([each.gpu_model for each in kinds], object), counts))
    if any(each.gpu_watts for each in kinds):
        watts = np.repeat(np.array([each.gpu_watts or (0, 0) for each in kinds], float), counts, 0)
    if names := sorted({name for each in kinds for name, _ in each.resources}):
        if len(names) > MAX_RESOURCES:
            raise ValueError(f"has {len(names):,} further resources; the limit is {MAX_RESOURCES}")
        offered = [dict(each.resources) for each in kinds]
        resources = {
            name: np.repeat(np.array([each.get(name, 0) for each in offered], np.int64), counts)
            for name in names
        }
    return replace(datacenter, gpu_models=models, gpu_watts=watts, resources=resources)


def with_kinds(datacenter: Datacenter, kinds: Sequence[ServerKind]) -> Datacenter:
    """Return the same network with these servers. Either all kinds have watts, or none has."""
    counts = [kind.count for kind in kinds]
    cpu, ram, gpu = (
        np.repeat(np.array([getattr(kind, resource) for kind in kinds], np.int64), counts)
        for resource in ("cpu", "ram", "gpu")
    )
    rows = [kind.watts for kind in kinds if kind.watts]
    watts = np.repeat(np.array(rows, np.float64), counts, axis=0) if rows else None
    return with_equipment(
        replace(datacenter, cpu=cpu, ram=ram, gpu=gpu, watts=watts), kinds, counts
    )
