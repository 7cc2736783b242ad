"""The Gymnasium environments, and their agents as dispatches."""

import numpy as np
import polars as pl
import pytest

import gpuacs
from tests.cases import fat_tree, job, pair, pool, write_workload

gymnasium = pytest.importorskip("gymnasium")
from gymnasium.utils.env_checker import check_env  # noqa: E402

from gpuacs.envs import choose_requests, choose_servers  # noqa: E402

QUEUE, PLACEMENT = "gpuacs.envs:gpuacs/Queue-v0", "gpuacs.envs:gpuacs/Placement-v0"
RANDOM = np.random.default_rng(0)
JOBS = pl.DataFrame(
    {
        "submit": np.cumsum(RANDOM.integers(1, 9, 120)),
        "runtime": RANDOM.integers(1, 60, 120),
        "cpu": RANDOM.integers(1, 5, 120),
    }
)
LOG = {"workload.trace": JOBS, "datacenter": fat_tree(2, cpu=4)}
GENERATED = {
    "datacenter": fat_tree(4, cpu=8),
    "workload": {"requests": 12, "arrival_window": 20, "walltime": [20, 60], "cpu": [1, 4]},
    "scheduler": {"placement": "first_fit", "on_no_route": "give_up"},
}


def first_allowed(observation, mask):
    return np.argmax(mask)


def last_allowed(observation, mask):
    return np.flatnonzero(observation[:, 0])[-1]


def played(env, agent, **reset):
    """Return an episode's return and its observations."""
    observation, info = env.reset(**reset)
    total, seen, has_ended = 0, [], False
    while not has_ended:
        assert env.observation_space.contains(observation)
        seen.append(observation.tolist())
        observation, reward, has_ended, _, info = env.step(agent(observation, info["action_mask"]))
        total += reward
    return total, seen


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [QUEUE, PLACEMENT])
@pytest.mark.parametrize("scenario", [LOG, GENERATED], ids=["log", "generated"])
def test_they_pass_gymnasiums_checks(name, scenario):
    check_env(gymnasium.make(name, scenario=scenario, requests=20).unwrapped)


@pytest.mark.parametrize("name", [QUEUE, PLACEMENT])
def test_the_first_allowed_action_is_greedy_first_fit_and_returns_are_its_metrics(name):
    window = {"workload.window": [int(JOBS["submit"][50] - JOBS["submit"][0]), None]}
    settings = LOG | window | {"workload.first": 30, "scheduler.placement": "first_fit"}
    summary = gpuacs.simulate(settings).summary
    expected = {
        "slowdown": 1 - summary["mean_bounded_slowdown"],
        "delay": -summary["mean_delay"] / 3600,
        "accepted": 1,
        "makespan": -summary["makespan"] / 3600,
        "servers": -summary["server_fragmentation"] * summary["makespan"] / 3600,
    }
    for reward, value in expected.items():
        scenario = LOG | {"scheduler.placement": "first_fit"}
        env = gymnasium.make(name, scenario=scenario, requests=30, reward=reward)
        assert played(env, first_allowed, options={"first": 50})[0] == pytest.approx(value)
    assert env.unwrapped.metrics()["mean_delay"] == summary["mean_delay"] > 0


def test_an_episode_that_comes_again_is_the_same_even_if_it_was_left_halfway():
    env = gymnasium.make(QUEUE, scenario=LOG, requests=20)
    first = played(env, last_allowed, seed=1)
    metrics = env.unwrapped.metrics()
    env.reset(seed=1)
    env.step(0)
    assert played(env, last_allowed, seed=1) == first != played(env, last_allowed, seed=2)
    played(env, last_allowed, seed=1)
    assert env.unwrapped.metrics() == metrics


def test_windows_keep_within_the_scenarios_own():
    env = gymnasium.make(QUEUE, scenario=LOG | {"workload.first": 40}, requests=20)
    assert {env.reset(seed=seed)[1]["first"] for seed in range(30)} == {0, 5, 10, 15, 20}
    with pytest.raises(gpuacs.InputError, match="first: 21 is not a number from 0 to 20"):
        env.reset(options={"first": 21})


def test_a_queue_agent_sees_what_fits_and_may_wait_only_for_something(tmp_path):
    requests = [job("A", 0, 3600, cpu=3), job("B", 0, 1200, cpu=2), job("C", 0, 400, cpu=1)]
    scenario = {"datacenter": pool(cpu=4), "workload": write_workload(tmp_path, requests)}
    env = gymnasium.make(QUEUE, scenario=scenario, visible=3, reward="delay")
    assert env.reset()[1]["action_mask"].tolist() == [1, 1, 1, 0]
    observation, reward, *_, info = env.step(0)
    assert (reward, info["action_mask"].tolist()) == (0, [0, 1, 0, 1])
    assert observation == pytest.approx(
        np.array([[0, 0, 0.25, 0.5, 0, 0, 0.25, 0.5], [1, 0, 0.1, 0.25, 0, 0, 0.25, 0.5], [0] * 8])
    )
    observation, reward, *_ = env.step(3)  # two of the three requests wait for an hour
    assert (reward, observation[0, 1]) == pytest.approx((-2 / 3, 0.5))


def test_a_placement_agent_sees_its_earlier_pods(tmp_path):
    scenario = {
        "datacenter": fat_tree(2, cpu=4),
        "workload": write_workload(tmp_path, [pair("A", 0, 9, "1Mbps", cpu=3)]),
    }
    env = gymnasium.make(PLACEMENT, scenario=scenario, reward="accepted")
    env.reset()
    observation, *_, info = env.step(1)
    assert info["action_mask"].tolist() == [1, 0]
    assert observation[1].tolist() == [0, 0.25, 1, 0, 1, 1, 0.5, 1, 0.75, 0, 0]
    assert env.step(1)[1:3] == (1, True)  # a masked action counts as the first that is allowed


@pytest.mark.parametrize("name", [QUEUE, PLACEMENT])
def test_a_vector_is_its_episodes_side_by_side(name):
    settings = {"scenario": LOG, "requests": 8}
    envs, env = gymnasium.make_vec(name, 3, **settings), gymnasium.make(name, **settings)
    expected = played(env, first_allowed, options={"first": 7})
    observations, info = envs.reset(seed=0, options={"first": 7})
    total, seen, ended = 0, [], [False]
    while not ended[0]:
        seen.append(observations[2].tolist())
        observations, rewards, ended, _, info = envs.step(info["action_mask"].argmax(axis=1))
        total += rewards[2]
    assert (total, seen) == expected
    observations, rewards, ended, _, info = envs.step([0, 0, 0])
    assert (rewards.tolist(), ended.tolist()) == ([0] * 3, [False] * 3)
    assert observations[:, :, 0].any(axis=1).all()


@pytest.mark.parametrize(
    ("name", "choose"), [(QUEUE, choose_requests), (PLACEMENT, choose_servers)]
)
@pytest.mark.parametrize("more", [{}, {"failures": {"mtbf": 60, "repair": 5}}], ids=str)
def test_an_agent_does_as_a_dispatch_what_it_did_in_its_environment(name, choose, more):
    env = gymnasium.make(name, scenario=GENERATED | more)
    played(env, last_allowed, options={"seed": 5})
    own = {"seed": 5, "scheduler.dispatch": lambda state: choose(state, last_allowed)}
    summary, metrics = gpuacs.simulate(GENERATED | more | own).summary, env.unwrapped.metrics()
    assert metrics == {name: summary[name] for name in metrics}
    assert not more or metrics["interruptions"] > 12  # so its logs had to grow


def test_a_scenario_with_no_decision_is_an_error(tmp_path):
    scenario = {
        "datacenter": pool(cpu=1),
        "workload": write_workload(tmp_path, [job("A", 0, 9, cpu=2)]),
    }
    with pytest.raises(gpuacs.InputError, match="no request can start"):
        gymnasium.make(QUEUE, scenario=scenario).reset()
