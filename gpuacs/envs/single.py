"""The environments that run one episode at a time."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from gpuacs.engine.language import Float32s
from gpuacs.envs.episodes import Episodes, Key
from gpuacs.envs.rollouts import Rollout, Slot
from gpuacs.envs.tasks import Exchanges
from gpuacs.scenario.sources import ScenarioSource

Info = dict[str, Any]


def spaces_of(rows: Exchanges) -> tuple[spaces.Space[Any], spaces.Space[Any]]:
    """Return the spaces of one episode's observations and actions."""
    observations = spaces.Box(0.0, 1.0, rows.observation.shape[1:], np.float32)
    return observations, spaces.Discrete(rows.mask.shape[1])


class SchedulingEnv(gymnasium.Env[Float32s, np.int64]):
    def __init__(self, episodes: Episodes) -> None:
        self.episodes, rows = episodes, Exchanges(episodes.task, episodes.example, 1)
        self.observation_space, self.action_space = spaces_of(rows)
        self.slot, self.observation, self.mask = (
            Slot(rows.row(0)),
            rows.observation[0],
            rows.mask[0],
        )
        self.action, self.reward, self.stop = rows.action, rows.reward.data, rows.stop.data
        self.playing: tuple[Key, Rollout] | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Float32s, Info]:
        super().reset(seed=seed)
        if self.playing:
            self.episodes.keep(*self.playing)
        self.playing = None
        self.playing = self.episodes.begin(self.slot, self.np_random, options)
        first, own_seed = self.playing[0]
        info = {"action_mask": self.mask.copy(), "first": first, "seed": own_seed}
        return self.observation.copy(), info

    def step(self, action: np.int64) -> tuple[Float32s, float, bool, bool, Info]:
        if not self.playing or self.stop[0]:
            raise ResetNeeded("no episode is under way; call reset")
        self.action[0], rollout = action, self.playing[1]
        rollout.stepper.play(0)
        has_ended = bool(self.stop[0]) and rollout.settle()
        if has_ended:
            self.observation[:] = 0
        info = {"action_mask": self.mask.copy()}
        return self.observation.copy(), self.reward[0], has_ended, False, info

    def action_masks(self) -> NDArray[np.bool_]:
        """Return whether each action is allowed, as maskable agents ask for it."""
        return np.array(self.mask, bool)

    def metrics(self) -> dict[str, Any]:
        """Return the metrics of the episode that has just ended, as a run's summary has them."""
        if not self.playing or not self.stop[0]:
            raise RuntimeError("an episode has metrics only once it has ended")
        return self.playing[1].metrics()


class QueueEnv(SchedulingEnv):
    """An agent chooses which of the first `visible` waiting requests starts next, or waits."""

    def __init__(
        self,
        scenario: ScenarioSource | None = None,
        requests: int = 256,
        reward: str = "slowdown",
        visible: int = 32,
    ) -> None:
        super().__init__(Episodes(scenario, requests, visible, reward))


class PlacementEnv(SchedulingEnv):
    """An agent chooses the server of each pod."""

    def __init__(
        self, scenario: ScenarioSource | None = None, requests: int = 256, reward: str = "slowdown"
    ) -> None:
        super().__init__(Episodes(scenario, requests, None, reward))
