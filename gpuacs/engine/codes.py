"""The engine's enums and constants. A scenario names a policy as it is here, in lower case."""

from enum import IntEnum

MODEL_VERSION = 4  # raise it with any change that gives a scenario another schedule or metric

NONE = -1
NEVER = 2**63 - 1
TOP = 2**31 - 1  # the greatest int32
WHOLE_GPU = 1000  # in thousandths, in which a share of a GPU is counted
END_OF_TIME = 2**62  # no plan or slowed request may reach this


class Placement(IntEnum):
    AHP = 0
    TOPSIS = 1
    BEST_FIT = 2
    WORST_FIT = 3
    FIRST_FIT = 4
    AHP_PUBLISHED = 5
    LOCALITY = 6  # from here on they are not rankings
    AFFINITY = 7
    ROUND_ROBIN = 8
    RANDOM = 9
    SLURM = 10
    LEAST_ALLOCATED = 11  # these three are Kubernetes'
    MOST_ALLOCATED = 12
    KUBE_SCHEDULER = 13
    FGD = 14  # and these six choose a GPU too
    GPU_BEST_FIT = 15
    DOT_PRODUCT = 16
    GPU_PACKING = 17
    GPU_CLUSTERING = 18
    GPU_LOOKAHEAD = 19
    OWN = 20  # a scenario names the function instead


class Dispatch(IntEnum):
    IMMEDIATE = 0
    GREEDY = 1
    STRICT = 2
    EASY = 3
    RESERVE = 4
    SLURM = 5
    HOST = 6  # a scenario names a function or a class instead
    JSA = 7  # from here on they are the elastic dispatches
    OKTOPUS_EDF = 8
    OKTOPUS = 9
    PSP = 10

    @property
    def is_elastic(self) -> bool:
        return self >= Dispatch.JSA


class Priority(IntEnum):
    """The queue orders that change. Under any other, requests are ranked once, by an `Order`."""

    FIXED = 0
    REWARD_PER_TIME_LEFT = 1
    REWARD_PER_WORK = 2
    MULTIFACTOR = 3
    LAS = 4
    OWN = 5  # a scenario names the function instead


class Order(IntEnum):
    """What the requests are ranked by before the run."""

    ARRIVAL = 0
    WALLTIME = 1
    DEADLINE = 2
    REWARD = 3
    SIZE = 4
    GIVEN = 5  # the host has ranked them


class Overrun(IntEnum):
    CONTINUE = 0
    KILL = 1


class Migration(IntEnum):
    NONE = 0
    VM = 1
    POD = 2


class Routing(IntEnum):
    WIDEST = 0
    SHORTEST = 1
    ECMP = 2
    DMODK = 3


class OnNoRoute(IntEnum):
    RETRY = 0
    GIVE_UP = 1


class Flow(IntEnum):
    """Where a link stands on shared cables."""

    OFF = 0
    OPEN = 1  # its rate is yet to be found
    FIXED = 2


class Mark(IntEnum):
    """The bits that a retry sets on a server."""

    FAILED = 1  # for the current pod
    ISLAND = 2  # it is in the smallest island that this pod has met
    OUTSIDE = 4  # of the island to which the request is confined
    CLOSED = 8  # it takes pods only with all the pods that they talk to
    ALL = 15


class Status(IntEnum):
    """Where a request stands. The codes after STARTED are the reasons for a rejection."""

    EXPECTED = 0  # it has not arrived, or is held
    WAITING = 1
    STARTED = 2
    TOO_LARGE = 3
    DEADLINE = 4
    NO_SERVER = 5
    NO_BANDWIDTH = 6
    UNPLACEABLE = 7
    LIMIT = 8  # it asks for more than a limit of its site allows
    NO_PARTITION = 9
    DEPENDENCY = 10  # what it waits for can never happen
    NO_PROGRESS = 11  # failures never leave it the time, or the servers, to save any work
    NO_MATCH = 12  # no server has the model, labels or resources that one of its pods asks for


class Cause(IntEnum):
    """Why an attempt ended. After those from PREEMPTED on, the request queues again."""

    FINISHED = 0  # it did its work, or as much of it as its walltime allows
    OVERRUN = 1  # it was slowed, and was killed at start + walltime
    CANCELLED = 2  # it was preempted for good
    PREEMPTED = 3
    FAILED = 4


class SlurmPass(IntEnum):
    NONE = 0
    MAIN = 1  # along the front of the queue
    FULL = 2  # the same, along all of it
    BACKFILL = 3


class Command(IntEnum):
    """What the host tells an engine that has stopped to ask it."""

    ASK = 0
    START = 1
    PREEMPT = 2
    REJECT = 3
    END_PASS = 4
    START_ON = 5  # the host's own servers; the loop gets it as a START with pins


class Stop(IntEnum):
    """Why a run has stopped."""

    NOT_YET = 0
    FINISHED = 1
    ASKING = 2  # it goes on once the host has given a command
    LOG_FULL = 3  # it goes on once the host has made its logs longer
    PATH_TOO_LONG = 4  # after this and the next, the host runs it again with a larger table
    ARENA_FULL = 5
    TOO_LATE = 6  # no table helps: time itself would overflow
    PLACEMENT_FAILED = 7  # a user's function raised or gave NaN
    INTERRUPTED = 8  # the host writes this during a step, and the world is then of no use
    MISSING_PART = 9  # it called a hook of a part that `world.parts` does not list
    ORDER_FAILED = 10  # a user's compiled queue order raised or gave NaN


class Resource(IntEnum):
    """What a server has. A scenario's further resources are numbered from EXTRA on."""

    CPU = 0
    RAM = 1
    GPU = 2
    PODS = 3
    EXTRA = 4


class Counted(IntEnum):
    """What a limit can cap."""

    JOBS = 0
    CPU = 1
    RAM = 2
    GPU = 3
    NODES = 4  # pods


class Term(IntEnum):
    """The terms of a multifactor priority that never change."""

    ASSOCIATION = 0
    SIZE = 1
    PARTITION = 2
    QOS = 3
    RESOURCES = 4
    NICE = 5  # it is added, so it is minus the job's nice value


class Preempted(IntEnum):
    """What becomes of a request whose room a more urgent one needs."""

    NONE = 0
    REQUEUE = 1
    CANCEL = 2
    SUSPEND = 3  # it queues again, and keeps all its work


class Summary(IntEnum):
    """What the queue's index knows of the requests under a word. `& LOOSE` loosens a summary."""

    STALE = 0
    LOOSE = 1  # it may still count requests that have left
    TIGHT = 3


class Reclaim(IntEnum):
    """The bits that say what a request may do when its limit stops it."""

    OWN_LOWER = 1  # stop requests of a lower priority under the same limit
    BORROWED_LOWER = 2  # within its nominal quota, stop those of a lower priority that borrow
    BORROWED_ANY = 4  # or any that borrow
    BLOCKS = 8  # keep the later requests under the same limit waiting


class After(IntEnum):
    """What a dependent request waits for in another."""

    START = 0  # or a rejection
    END = 1  # or a rejection
    SUCCESS = 2  # an end that is neither a kill nor a rejection


class Gauge(IntEnum):
    """The quantities that the timeline integrates."""

    QUEUED = 0
    RUNNING = 1
    CPU = 2
    RAM = 3
    BANDWIDTH = 4
    BUSY_SERVERS = 5
    BUSY_LINKS = 6
    GPU = 7  # this and the next are in thousandths
    STRANDED_GPU = 8
    DOWN = 9  # the size of the servers that are down


GAUGES = len(Gauge)


class Stream(IntEnum):
    """The random stream of each quantity. Renumbering one would change users' workloads."""

    SUBMIT = 0
    WALLTIME = 1
    CPU_MIN = 2
    CPU_MAX = 3
    RAM_MIN = 4
    RAM_MAX = 5
    LINK_MIN = 6
    LINK_MAX = 7
    DEADLINE = 8
    RUNTIME = 9
    GPU = 10
    VMS = 11
    NETWORK_SHARE = 12
    REWARD = 13
    SAMPLE = 14
    CLASS = 15
    SERVER = 16
    FAILURE = 17
    DISPATCH = 18  # a user's own


class ThreadGroup(IntEnum):
    """Who executes a scan: every thread of the run, or the first one from sequential code."""

    LEADER = 0
    ALL = 1
