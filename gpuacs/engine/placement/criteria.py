"""The ranges and the sums of squares of the rankings' criteria, over all candidates."""

import numpy as np

from gpuacs.engine.codes import ThreadGroup
from gpuacs.engine.language import compiled
from gpuacs.engine.state.resources import Candidates, Criterion
from gpuacs.engine.threads import greatest, is_leader, least, meet, share_from, total

Range = tuple[int, int]
Ranges = tuple[Range, Range, Range, Range]  # of CPU, memory, pods and bandwidth


@compiled
def agreed(low: np.int32, high: np.int32, threads: ThreadGroup) -> Range:
    """Combine the threads' least and greatest values."""
    return int(least(low, threads)), int(greatest(high, threads))


@compiled
def ranges(seen: Candidates, first: int, end: int, threads: ThreadGroup) -> Ranges:
    """Return the range of each criterion. One pass finds all four, to save the passes' overhead."""
    cpu, ram, pods, net = seen.cpu.values, seen.ram.values, seen.pods.values, seen.bandwidth.values
    cpu_low = cpu_high = cpu[first]
    ram_low = ram_high = ram[first]
    pods_low = pods_high = pods[first]
    net_low = net_high = net[first]
    for index in share_from(first, end, threads):
        cpu_low, cpu_high = min(cpu_low, cpu[index]), max(cpu_high, cpu[index])
        ram_low, ram_high = min(ram_low, ram[index]), max(ram_high, ram[index])
        pods_low, pods_high = min(pods_low, pods[index]), max(pods_high, pods[index])
        net_low, net_high = min(net_low, net[index]), max(net_high, net[index])
    return (
        agreed(cpu_low, cpu_high, threads),
        agreed(ram_low, ram_high, threads),
        agreed(pods_low, pods_high, threads),
        agreed(net_low, net_high, threads),
    )


@compiled
def sum_squares_of(seen: Candidates, criterion: Criterion, threads: ThreadGroup) -> None:
    mine = np.int64(0)
    for index in share_from(0, seen.count, threads):
        mine += np.int64(criterion.values[index]) * np.int64(criterion.values[index])
    squares = total(int(mine), threads)
    if is_leader():
        last = int(criterion.values[seen.count - 1])
        criterion.squares = squares + seen.repeats * last * last


@compiled
def sum_squares(seen: Candidates, threads: ThreadGroup) -> None:
    """Recompute the sums of squares of candidates that were rewritten. All threads see them."""
    meet(threads)
    for criterion in (seen.cpu, seen.ram, seen.pods, seen.bandwidth):
        sum_squares_of(seen, criterion, threads)
    meet(threads)


@compiled
def copy_server(source: Candidates, server: int, target: Candidates, slot: int) -> None:
    target.cpu.values[slot] = source.cpu.values[server]
    target.ram.values[slot] = source.ram.values[server]
    target.pods.values[slot] = source.pods.values[server]
    target.bandwidth.values[slot] = source.bandwidth.values[server]
    target.gpu[slot] = source.gpu[server]
