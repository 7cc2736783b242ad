"""The row of totals to which a run is reduced. Every metric is computed from it.

Times are microseconds. A value is NaN if it does not apply, or if there is nothing to average.
"""

from enum import IntEnum

from gpuacs.engine.codes import GAUGES

LEVELS = 101  # a distribution has the percentiles 0 to 100
# The delay is also measured at these percentiles, since a long tail cannot be interpolated.
TAIL = (
    *(99.1, 99.2, 99.3, 99.4, 99.5, 99.6, 99.7, 99.8, 99.9),
    *(99.91, 99.92, 99.93, 99.94, 99.95, 99.96, 99.97, 99.98, 99.99, 99.999),
)
MOST_ASKED = 8  # further percentiles of the delay that a study may ask for


class Total(IntEnum):
    REQUESTS = 0
    ACCEPTED = 1
    KILLED = 2
    DELAY = 3  # summed over the JOBS
    BOUNDED_SLOWDOWN = 4  # this and the next two are means
    UTILITY = 5
    LINK_UTILITY = 6
    WORK_RATIO = 7
    MAKESPAN = 8
    UNCOVERED_BEGIN = 9  # this and UNCOVERED_END are the run's, if a series does not cover it
    REWARD_RATIO = 10
    DEADLINE_MISSES = 11
    SLOWED_COMPLETIONS = 12  # the requests completed, in a run in which they can be slowed
    AFFINITY = 13
    STEADY_P90_TOTAL_TIME = 14
    RECORDED_DELAY = 15  # the mean, over the accepted requests that have a recorded start
    PREEMPTIONS = 16
    INTERRUPTIONS = 17
    GOODPUT = 18  # this and the next three are shares of the capacity
    CHECKPOINTING = 19
    RESTARTING = 20
    REDONE = 21
    GPU_WHEN_FULL = 22  # this and the next are shares of the GPUs, at the end of a fill test
    STRANDED_WHEN_FULL = 23
    ENERGY = 24  # in watt-microseconds, and the next two times their series' values
    CARBON = 25
    ENERGY_COST = 26
    UNCOVERED_END = 27
    TOTAL_TIME = 28  # summed over the JOBS
    JOBS = 29  # the accepted requests, without the pieces of a cut job that more follow
    MEAN_SHARES = 30  # from here, each `Gauge`'s mean share of its capacity
    HOSTS = MEAN_SHARES + GAUGES  # from here, each `HostTotal` over the whole run
    STEADY_HOSTS = HOSTS + 6  # and over the steady state


class HostTotal(IntEnum):
    PACKING = 0
    MIGRATIONS = 1
    SUCCESSES = 2
    FAILURES = 3
    CPU_SHED = 4
    PENALTY = 5


TOTALS = Total.STEADY_HOSTS + len(HostTotal)


class Curve(IntEnum):
    """Where each list of `LEVELS` values begins. The first five are distributions."""

    DELAY = TOTALS
    TOTAL_TIME = TOTALS + LEVELS
    SERVER_FRAGMENTATION = TOTALS + 2 * LEVELS
    LINK_FRAGMENTATION = TOTALS + 3 * LEVELS
    CPU_FOOTPRINT = TOTALS + 4 * LEVELS
    PACKING_OVER_TIME = TOTALS + 5 * LEVELS  # at each hundredth of the steady state
    MIGRATIONS_OVER_TIME = TOTALS + 6 * LEVELS


DELAY_TAIL = TOTALS + len(Curve) * LEVELS  # the delay at each of `TAIL`, and then at those asked
ASKED_DELAYS = DELAY_TAIL + len(TAIL)
ROW = ASKED_DELAYS + MOST_ASKED
