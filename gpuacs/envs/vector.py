"""The environments that run many episodes, all stepped by one call of compiled code."""

from functools import partial
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from gpuacs.backends import cpu
from gpuacs.build.memory import blank, int64s
from gpuacs.engine.language import Float32s, Float64s
from gpuacs.engine.learning.episodes import play_all
from gpuacs.engine.parts import Part
from gpuacs.engine.state.learning import Ensemble
from gpuacs.engine.world import World
from gpuacs.envs.episodes import Episodes, Key
from gpuacs.envs.rollouts import Rollout, Slot
from gpuacs.envs.single import Info, spaces_of
from gpuacs.envs.tasks import Exchanges, check_whole
from gpuacs.scenario.sources import ScenarioSource

Mask = NDArray[np.bool_]
MOST_ENVS = 2**16


class SchedulingVectorEnv(VectorEnv[Any, Any, Any]):
    """An episode that has ended is replaced in the next step, which ignores its action."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}  # noqa: RUF012

    def __init__(self, num_envs: int, episodes: Episodes) -> None:
        check_whole("num_envs", num_envs, MOST_ENVS)
        self.num_envs, self.episodes = num_envs, episodes
        self.rows = rows = Exchanges(episodes.task, episodes.example, num_envs)
        self.single_observation_space, self.single_action_space = spaces_of(rows)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.slots = [Slot(rows.row(index)) for index in range(num_envs)]
        self.playing: dict[int, tuple[Key, Rollout]] = {}
        self.ended: list[int] = []
        self.ensemble = Ensemble(int64s(num_envs), [None] * num_envs)
        holder = blank(World, parts=Part.STEPPING.value, ensemble=self.ensemble)
        self.native = cpu.native_runner(holder)
        self.play_all = self.native.entry(play_all) if self.native else partial(play_all, holder)

    def enrol(self, index: int, rollout: Rollout) -> None:
        native, self.ensemble.worlds[index] = rollout.stepper.runner.native, rollout.run.world
        self.ensemble.tables[index] = native.address if native else 0

    def begin(self, index: int, options: dict[str, Any] | None = None) -> None:
        if index in self.playing:
            self.episodes.keep(*self.playing.pop(index))
        self.playing[index] = self.episodes.begin(self.slots[index], self.np_random, options)
        self.enrol(index, self.playing[index][1])

    def info(self) -> Info:
        return {"action_mask": self.rows.mask.copy(), "_action_mask": np.ones(self.num_envs, bool)}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Float32s, Info]:
        super().reset(seed=seed)
        self.ended = []
        for index in range(self.num_envs):
            self.begin(index, options)
        return self.rows.observation.copy(), self.info()

    def step(self, actions: Any) -> tuple[Float32s, Float64s, Mask, Mask, Info]:
        rows, count = self.rows, self.num_envs
        if len(self.playing) < count:
            raise ResetNeeded("no episodes are under way; call reset")
        rows.action[:] = actions
        self.play_all(count)
        for index in self.ended:
            self.begin(index)
        self.ended = []
        for index in rows.stop.nonzero()[0].tolist():
            rollout = self.playing.pop(index)  # it stays out if it fails, so that no step follows
            if rollout[1].settle():
                self.ended.append(index)
                rows.observation[index] = 0
            self.playing[index] = rollout
            self.enrol(index, rollout[1])  # a run whose logs have grown has a new table
        has_ended, truncated = rows.stop.astype(bool), np.zeros(count, bool)
        return rows.observation.copy(), rows.reward.copy(), has_ended, truncated, self.info()

    def action_masks(self) -> Mask:
        return self.rows.mask.astype(bool)


class QueueVectorEnv(SchedulingVectorEnv):
    def __init__(
        self,
        num_envs: int = 1,
        scenario: ScenarioSource | None = None,
        requests: int = 256,
        reward: str = "slowdown",
        visible: int = 32,
    ) -> None:
        super().__init__(num_envs, Episodes(scenario, requests, visible, reward))


class PlacementVectorEnv(SchedulingVectorEnv):
    def __init__(
        self,
        num_envs: int = 1,
        scenario: ScenarioSource | None = None,
        requests: int = 256,
        reward: str = "slowdown",
    ) -> None:
        super().__init__(num_envs, Episodes(scenario, requests, None, reward))
