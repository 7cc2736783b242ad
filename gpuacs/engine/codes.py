"""The engine's vocabulary. A policy's name in a scenario is its name here, in lower case."""

from enum import IntEnum

MODEL_VERSION = 2  # raise it with any change that gives a scenario another schedule or metric

NONE = -1
NEVER = 2**63 - 1
TOP = 2**31 - 1  # of an int32


class Placement(IntEnum):
    AHP = 0
    TOPSIS = 1
    BEST_FIT = 2
    WORST_FIT = 3
    FIRST_FIT = 4
    AHP_PUBLISHED = 5
    LOCALITY = 6  # from here on they are plugins
    OWN = 7  # a scenario names the function instead


class Dispatch(IntEnum):
    IMMEDIATE = 0
    GREEDY = 1
    STRICT = 2
    EASY = 3
    RESERVE = 4


class Routing(IntEnum):
    WIDEST = 0
    SHORTEST = 1


class OnNoRoute(IntEnum):
    RETRY = 0
    GIVE_UP = 1


class Mark(IntEnum):
    """The bits that a retry sets on a server."""

    FAILED = 1  # for the pod in hand
    ISLAND = 2  # it is in the smallest island that this pod has met
    OUTSIDE = 4  # of the island to which the request is confined
    CLOSED = 8  # it takes pods only with all the pods that they talk to
    ALL = 15


class Status(IntEnum):
    """Where a request stands. The codes after STARTED are the reasons for a rejection."""

    EXPECTED = 0
    WAITING = 1
    STARTED = 2
    TOO_LARGE = 3
    DEADLINE = 4
    NO_SERVER = 5
    NO_BANDWIDTH = 6
    UNPLACEABLE = 7


class Stop(IntEnum):
    """Why a run has stopped. If a table was too small, the host runs it again with a larger one."""

    NOT_YET = 0
    FINISHED = 1
    PATH_TOO_LONG = 2
    ARENA_FULL = 3
    BOOKED_TOO_FAR = 4  # no table helps: time itself would overflow
    PLACEMENT_FAILED = 5  # a user's function raised or gave NaN
    INTERRUPTED = 6  # the host writes this during a step, and the world is then of no use


class Held(IntEnum):
    """What a booking holds. All but the last are of a server."""

    CPU = 0
    RAM = 1
    GPU = 2
    PODS = 3
    CABLE = 4


class Gauge(IntEnum):
    """The quantities that the timeline integrates."""

    QUEUED = 0
    RUNNING = 1
    CPU = 2
    RAM = 3
    BANDWIDTH = 4
    BUSY_SERVERS = 5
    BUSY_LINKS = 6


GAUGES = len(Gauge)


class ThreadGroup(IntEnum):
    """Who executes a scan: every thread of the run, or the first one from sequential code."""

    LEADER = 0
    ALL = 1
