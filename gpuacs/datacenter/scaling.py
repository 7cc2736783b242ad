"""A data centre with more or fewer servers of each kind. Bad input raises ValueError."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from gpuacs.datacenter.arrays import MAX_TOTAL, Datacenter, check_size
from gpuacs.engine.language import Int64s
from gpuacs.scale import CORE


def scaled_count(count: int, scale: float) -> int:
    """Return count × scale, rounded half up. Something never becomes nothing."""
    return max(math.floor(count * Fraction(str(scale)) + Fraction(1, 2)), min(count, 1))


def scaled_cpu(millicores: int, scale: float) -> int:
    """Scale an amount of CPU, so that whole cores stay whole."""
    step = 1 if millicores % CORE else CORE
    return scaled_count(millicores // step, scale) * step


def scaled_counts(counts: Sequence[int], scale: float) -> list[int]:
    """Scale the total, and deal it out in proportion, by the largest remainders."""
    old, new = sum(counts), scaled_count(sum(counts), scale)
    dealt = [count * new // old for count in counts]
    by_remainder = sorted(range(len(counts)), key=lambda kind: -(counts[kind] * new % old))
    for kind in by_remainder[: new - sum(dealt)]:
        dealt[kind] += 1
    return dealt


def check_totals(*amounts: Sequence[int]) -> None:
    if any(sum(each) > MAX_TOTAL for each in amounts):
        raise ValueError("would have more than 2^62 millicores, bytes or bit/s")


def scaled_pools(pools: Datacenter, scale: float) -> Datacenter:
    """Make each server larger or smaller, for servers that stand for whole machines."""
    cpu = [scaled_cpu(each, scale) for each in pools.cpu.tolist()]
    ram, gpu = ([scaled_count(n, scale) for n in each.tolist()] for each in (pools.ram, pools.gpu))
    check_totals(cpu, ram)
    return replace(
        pools,
        cpu=np.array(cpu, np.int64),
        ram=np.array(ram, np.int64),
        gpu=np.array(gpu, np.int64),
        watts=None if pools.watts is None else pools.watts * scale,
        resources={
            name: np.array(
                [min(scaled_count(n, scale), MAX_TOTAL) for n in each.tolist()], np.int64
            )
            for name, each in pools.resources.items()
        },
    )


def originals(datacenter: Datacenter, scale: float) -> Int64s:
    """Return the old server that each new one copies. Those of a kind are evenly spread."""
    columns: list[Any] = [datacenter.cpu, datacenter.ram, datacenter.gpu]
    columns += [*datacenter.resources.values()]
    columns += [np.array(datacenter.gpu_models, object)] if datacenter.gpu_models else []
    columns += [] if datacenter.watts is None else list(datacenter.watts.T)
    kinds: dict[object, list[int]] = {}
    for server, kind in enumerate(zip(*(each.tolist() for each in columns), strict=True)):
        kinds.setdefault(kind, []).append(server)
    counts = scaled_counts([len(servers) for servers in kinds.values()], scale)
    chosen = [
        np.array(servers)[(2 * np.arange(count) + 1) * len(servers) // (2 * count)]
        for servers, count in zip(kinds.values(), counts, strict=True)
        if count
    ]
    return np.sort(np.concatenate(chosen))


def scaled(datacenter: Datacenter, scale: float) -> Datacenter:
    """Add or remove servers. A new one has links like those of the server that it copies.

    The switches and the links between them stay as they are.
    """
    old, source, target = datacenter.servers, datacenter.cable_source, datacenter.cable_target
    new = scaled_count(old, scale)
    if new == old:
        return datacenter
    degree = np.bincount(source, minlength=old)[:old]
    if (target < old).any() or (datacenter.forwards & (degree > 1)).any():
        raise ValueError(
            "has servers that carry each other's traffic, so none can be added or removed alone"
        )
    check_size(new, 0)
    copied = originals(datacenter, scale)
    links = degree[copied]
    check_size(new, int(links.sum() + (source >= old).sum()))
    by_source, first = np.argsort(source, kind="stable"), np.cumsum(degree) - degree
    own = np.repeat(first[copied] - (np.cumsum(links) - links), links) + np.arange(links.sum())
    between_switches = by_source[degree.sum() :]
    cables = np.concatenate((by_source[own], between_switches))
    sources = np.repeat(np.arange(new), links), source[between_switches] + new - old
    cpu, ram, capacity = datacenter.cpu[copied], datacenter.ram[copied], datacenter.cable_capacity
    check_totals(cpu.tolist(), ram.tolist(), capacity[cables].tolist())
    names, repeats = datacenter.names, np.arange(new) - np.searchsorted(copied, copied)
    models = datacenter.gpu_models
    return Datacenter(
        cpu=cpu,
        ram=ram,
        gpu=datacenter.gpu[copied],
        forwards=datacenter.forwards[copied],
        nodes=datacenter.nodes + new - old,
        cable_source=np.concatenate(sources).astype(np.int32),
        cable_target=target[cables] + np.int32(new - old),
        cable_capacity=capacity[cables],
        watts=None if datacenter.watts is None else datacenter.watts[copied],
        gpu_models=models and tuple(models[server] for server in copied.tolist()),
        gpu_watts=None if datacenter.gpu_watts is None else datacenter.gpu_watts[copied],
        resources={name: each[copied] for name, each in datacenter.resources.items()},
        names=names
        and tuple(
            names[server] + f"+{repeat}" * bool(repeat)
            for server, repeat in zip(copied.tolist(), repeats.tolist(), strict=True)
        ),
    )
