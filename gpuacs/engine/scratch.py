"""The records of working space. It may differ between back ends, and no result depends on it."""

from dataclasses import dataclass

from gpuacs.engine.codes import NEVER
from gpuacs.engine.language import Float32s, Float64s, Int32s, Int64s
from gpuacs.engine.ledger import Candidates

STALE = -(NEVER >> 1)  # a count of a ledger's changes that is further back than any journal


@dataclass
class Search:
    """One half of a search for a path, from one of its ends."""

    distance: Int32s  # of each node, plus one; 0 if it has not been reached
    reached: Int32s  # nodes, nearest first
    count: int = 0
    frontier: int = 0  # where the furthest of them begin


@dataclass
class Tally:
    """The distinct values of a criterion."""

    of_value: Int32s  # all 0 between uses
    size: Int32s  # one number
    unsorted: Int32s
    places: Int32s  # of those, in ascending order
    values: Float32s  # ascending
    weights: Float32s
    sums: Float32s
    excess: Float64s


@dataclass
class Priorities:
    """AHP's priorities, which stay good for unchanged servers while a criterion's range does."""

    table: Int32s  # a row for each criterion
    rows: Int64s  # each row's least value, greatest value and sum
    count: int = 0
    changes: int = STALE  # how many of the live ledger's changes the table includes


@dataclass
class Blocks:
    """Summaries of the live ledger's servers, a block at a time."""

    count: int  # 0 in a data centre too small to gain by them
    extremes: Int32s  # `count` least values of each criterion, then `count` greatest
    bound: Int64s  # the best score when last scanned, less the drift until then
    axes: Float64s  # those of the last ranking
    drift: int = 0
    changes: int = STALE  # how many of the ledger's changes the summaries include


@dataclass
class Scratch:
    score: Float32s
    merit: Int32s
    priorities: Priorities
    forward: Search
    backward: Search
    width: Int64s  # of each node: the greatest bottleneck of a shortest path to the target
    tally: Tally
    blocks: Blocks
    groups: Candidates
    members: Candidates
    group_changes: int = STALE
