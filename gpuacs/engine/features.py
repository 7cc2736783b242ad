"""The parts of the engine that are compiled only for the runs that use them.

Engine code guards a part with its flag. A compiler rebinds the flags, and drops what they guard.
"""

from collections.abc import Iterable
from enum import Flag, auto
from functools import reduce
from operator import or_


class Feature(Flag):
    GRAPHS = auto()  # routing on any network but a fat-tree
    RESERVE = auto()
    RANKINGS = auto()  # groups, and ahp_published
    INDEX = auto()  # skipping blocks of servers; it changes no result, so a GPU goes without


CORE = Feature(0)
WITH_GRAPHS = WITH_RESERVE = WITH_RANKINGS = WITH_INDEX = True


def union(values: Iterable[int]) -> Feature:
    return Feature(reduce(or_, map(int, values), 0))
