"""What an agent decides, sees and is rewarded for, and the engine's records of that."""

from dataclasses import dataclass, fields
from numbers import Integral

import numpy as np

from gpuacs.build.memory import blank, int32s
from gpuacs.build.problem import Problem
from gpuacs.engine.codes import Dispatch
from gpuacs.engine.learning import requests, servers
from gpuacs.engine.measure.totals import SLOWDOWN_BOUND
from gpuacs.engine.state.learning import Episode, Exchange, Rewards
from gpuacs.errors import InputError, quoted, suggestion
from gpuacs.scale import SECOND

REWARDS = ("slowdown", "delay", "accepted", "makespan", "servers")
OFFERING = (Dispatch.GREEDY, Dispatch.STRICT, Dispatch.IMMEDIATE)
HOUR = 3600 * SECOND
MOST_VISIBLE = 2**16


def check_whole(name: str, value: object, most: int) -> None:
    if not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(f"{name}: {quoted(value)} is not a whole number from 1 to {most:,}")


@dataclass(frozen=True)
class Task:
    """`visible` is how many waiting requests the agent sees, or None if it chooses servers."""

    visible: int | None
    reward: str = "accepted"
    dispatch: Dispatch = Dispatch.GREEDY  # that offers the requests whose servers are chosen

    def __post_init__(self) -> None:
        if self.visible is not None:
            check_whole("visible", self.visible, MOST_VISIBLE)
        if self.reward not in REWARDS:
            advice = suggestion(self.reward, REWARDS)
            raise InputError(f"reward: {quoted(self.reward)} is not a reward. {advice}")

    def shape(self, problem: Problem) -> tuple[int, int]:
        if self.visible is None:
            return problem.packed.cluster.servers, servers.WIDTH
        return int(self.visible), requests.WIDTH

    def rewards(self, problem: Problem) -> Rewards:
        given, each = problem.requests, 1 / max(problem.requests.count, 1)
        if self.reward == "slowdown":  # it is 1 until the wait and the run reach the bound
            bounded = np.maximum(given.duration, SLOWDOWN_BOUND)
            return Rewards(0, 0, 0, 1, -each / bounded, given.submit + bounded - given.duration)
        if self.reward == "delay":
            return Rewards(0, 0, 0, 1, np.full(given.count, -each / HOUR), given.submit)
        term = {
            "accepted": {"per_start": each},
            "makespan": {"per_time": -1 / HOUR},
            "servers": {"per_busy_server": -1 / HOUR / problem.packed.cluster.servers},
        }
        return blank(Rewards, **term[self.reward])

    def episode(self, problem: Problem, exchange: Exchange, is_one_pass: bool = False) -> Episode:
        rows = self.shape(problem)[0]
        return Episode(
            chooses_servers=int(self.visible is None),
            rows=rows,
            dispatch=self.dispatch.value,
            is_one_pass=int(is_one_pass),
            per_bandwidth=1 / max(int(problem.packed.capacities[3].max()), 1),
            exchange=exchange,
            rewards=self.rewards(problem),
            offered=int32s(max(rows, problem.requests.count)),
        )


class Exchanges:
    """The arrays through which some episodes and their agent talk, with a row for each episode."""

    def __init__(self, task: Task, problem: Problem, count: int) -> None:
        shape = task.shape(problem)
        self.action, self.reward = np.zeros(count, np.int64), np.zeros(count)
        self.observation = np.zeros((count, *shape), np.float32)
        self.mask = np.zeros((count, shape[0] + (task.visible is not None)), np.int8)
        self.stop = np.zeros(count, np.int8)

    def row(self, index: int) -> Exchange:
        arrays = (getattr(self, each.name) for each in fields(Exchange))
        return Exchange(*(each[index : index + 1].reshape(-1) for each in arrays))
