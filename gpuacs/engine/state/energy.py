"""The records with which a run's energy, carbon and cost are measured."""

from enum import IntEnum

from gpuacs.engine.language import Float64s, Int32s, Int64s
from gpuacs.records import record


class Watts(IntEnum):
    """What a server draws."""

    ON = 0  # while it is on and nothing is granted, with its GPUs
    OFF = 1  # while it is empty, or if servers power down while it is asleep
    CPU = 2  # more, for each millicore that is granted
    GPU = 3  # and for each thousandth of a GPU


WATTS = len(Watts)
ACCOUNTS = 3  # power is integrated alone, times the carbon intensity, and times the price


@record(frozen=True)
class PowerModel:
    """What the physical servers draw, and the step series by which each account weighs that."""

    watts: Float64s  # a row of `Watts` for each server
    first: Int32s  # each account's entries in the next three. One that is not kept has none.
    time: Int64s  # an account's last is the end of its series
    value: Float64s
    area: Float64s  # the series' integral until that time


@record
class Energy:
    """It is blank if the servers have no watts. Its arrays are by physical server."""

    is_used: int
    model: PowerModel
    drawn: Float64s  # a row of accounts
    since: Int64s  # until when those are complete, but for what grants add
    on_until: Int64s
    awake_at: Int64s
    off_time: Int64s
    down: Int32s  # how many outages it is in
