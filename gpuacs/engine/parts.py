"""The parts of the engine, and the hooks through which they call one another.

Each part is compiled and cached by itself, when a run first needs it. On a CPU a hook of another
part is called through a table of addresses. A GPU's kernel links the parts of its batch statically.
In plain Python a hook is an ordinary function.
"""

from collections.abc import Callable, Iterable
from enum import Flag, auto
from functools import reduce
from operator import or_
from typing import Any

from gpuacs.engine.language import Function, compiled


class Part(Flag):
    CORE = auto()  # the loop, the queue, starts, stops and booking
    OUTAGES = auto()
    RESTARTS = auto()  # checkpoints, and servers that sleep
    RULES = auto()  # holds, limits, closures and separate queues
    PREEMPTION = auto()
    QUEUE_INDEX = auto()
    PRIORITIES = auto()  # queue orders that change
    MULTIFACTOR = auto()
    EASY = auto()
    SLURM = auto()  # its timers and its main pass
    SLURM_BACKFILL = auto()
    RESERVE = auto()
    RESERVE_WINDOW = auto()  # what is free over a booking. Apart, the two compile in parallel.
    ELASTIC_DISPATCH = auto()
    STEPPING = auto()  # the host makes the passes
    FILTER = auto()
    DEVICES = auto()  # shared and stranded GPUs
    RANKING = auto()  # the three fits, and choosing by any ranking's scores
    AHP = auto()
    AHP_PUBLISHED = auto()
    TOPSIS = auto()
    BOXES = auto()  # this and the next are shortcuts of TOPSIS
    SHORTLIST = auto()
    GROUPS = auto()
    LOCALITY = auto()
    LOCALITY_SUBTREES = auto()
    UNRANKED = auto()  # round_robin and random
    NODES = auto()  # the placement `slurm`
    GPU_SCORES = auto()
    KUBERNETES = auto()
    AFFINITY = auto()
    OWN = auto()
    OWN_GROUPS = auto()
    OWN_VIEWS = auto()  # updating the servers and pods that a user's function sees
    OWN_ORDER = auto()
    RETRY = auto()
    RETRY_FILTER = auto()  # its order of pods, and its mask
    FAT_TREE = auto()
    GRAPHS = auto()  # routing on any other network
    VIRTUAL_CLUSTERS = auto()
    LOWEST_SUBTREE = auto()
    PROGRESS = auto()  # work and rate, for runs in which a finish can move
    INTERFERENCE = auto()
    HOSTS = auto()
    MIGRATION = auto()
    POD_MIGRATION = auto()
    LINK_SHARES = auto()
    FLOWS = auto()  # max-min sharing
    SETUP = auto()  # from here on they come before or after the loop
    GENERATOR = auto()
    SIZES = auto()
    REDUCTIONS = auto()
    STATISTICS = auto()
    TOTALS = auto()
    UTILITY = auto()
    ENERGY = auto()
    OUTCOMES = auto()
    HOST_TOTALS = auto()


ALL = ~Part(0)
COMMON = (  # every kernel has these, so that most studies share one
    (Part.CORE | Part.QUEUE_INDEX | Part.EASY | Part.FAT_TREE | Part.RETRY | Part.RETRY_FILTER)
    | (Part.RANKING | Part.AHP | Part.TOPSIS)
)
CORES_ONLY = Part.BOXES | Part.SHORTLIST  # they change no result, so a GPU goes without
DRAWING = Part.GENERATOR | Part.REDUCTIONS
MEASURING = Part.REDUCTIONS | Part.STATISTICS | Part.TOTALS | Part.UTILITY  # every run needs these
OUTSIDE_THE_LOOP = (MEASURING | Part.ENERGY | Part.OUTCOMES | Part.HOST_TOTALS) | (
    Part.SETUP | Part.GENERATOR | Part.SIZES
)
USERS = Part.OWN | Part.OWN_GROUPS | Part.OWN_ORDER  # compiled again for each user's function
HOOKS: list[Callable[..., Any]] = []  # all of them, once `stages` has been imported


def hook(part: Part) -> Callable[[Function], Function]:
    """Mark a compiled function that other parts call. Its first argument must be the world."""

    def mark(function: Function) -> Function:
        function.__dict__["part"] = part
        HOOKS.append(function)
        return compiled(function)

    return mark


def union(values: Iterable[int]) -> Part:
    """Return the union of some sets of parts, given as integers."""
    return Part(reduce(or_, map(int, values), 0))
