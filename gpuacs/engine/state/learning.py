"""The record of an episode, in which an agent makes one kind of decision."""

from dataclasses import field
from typing import Any

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import HOST, Float32s, Float64s, Int8s, Int32s, Int64s
from gpuacs.records import record


@record
class Exchange:
    """What an agent and an episode tell each other. The episodes of a vector have adjacent rows."""

    action: Int64s  # this and the last two have one item
    observation: Float32s  # a row for each request in sight, or for each server
    mask: Int8s  # whether each action is allowed
    reward: Float64s  # since the last action
    stop: Int8s  # why the run has stopped, or 0 if it is at a decision


@record(frozen=True)
class Rewards:
    """The terms of the reward. Those over time are for each microsecond."""

    per_start: float  # for the first start of a request
    per_time: float
    per_busy_server: float
    counts_waits: int
    per_wait: Float64s  # of each request,
    counts_from: Int64s  # from this time on


@record
class Episode:
    chooses_servers: int  # or else requests
    rows: int  # of the observation
    dispatch: int  # that offers the requests whose servers are chosen
    is_one_pass: int  # whether the host ends each pass, so that a dispatch can ask an agent
    per_bandwidth: float  # 1 / the greatest of any server
    exchange: Exchange
    rewards: Rewards
    offered: Int32s  # the requests in sight, or all that this pass may offer
    count: int = 0  # of those
    cursor: int = NONE  # the place of the one being placed; NONE as a pass begins
    chosen: int = 0  # how many of its pods have servers
    has_decision: int = 0  # whether it waits for an action
    ends_pass: int = 0
    tried: int = NONE  # the request that the last action tried to start
    # As they were when the last pass ended:
    since: int = NONE
    waiting: int = 0  # how many `host.waiting` lists
    busy_servers: int = 0


@record
class Ensemble:
    """The worlds that one call steps together. It belongs to a world that has nothing else."""

    tables: Int64s  # their addresses
    worlds: Any = field(default=None, metadata=HOST)
