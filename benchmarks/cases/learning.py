"""Dispatches in Python, the Gymnasium environments, and compiled policies with arrays."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cases.batch_logs import KTH
from benchmarks.measure import ResultLine, at_most, engine_seconds, expect, in_turns, timed
from benchmarks.peers import dispatches, plain_easy
from gpuacs import simulate
from gpuacs.backends import cpu_parts

LUBLIN = "swf/lublin_256.swf"
QUEUE = "gpuacs.envs:gpuacs/Queue-v0"
STEPS, ENVS = 50_000, 64
HIDDEN = 16


def skipped(what: str, file: str) -> ResultLine:
    return ResultLine(what, f"skipped: GPUACS_TEST_DATA must name a folder with {file}")


def in_python() -> Iterator[ResultLine]:
    """Time the manual's two dispatches on the KTH log, against EASY with no simulator."""
    if not (folder := os.environ.get("GPUACS_TEST_DATA")):
        yield skipped("Dispatches in Python", KTH)
        return
    jobs = plain_easy.read_jobs(Path(folder, KTH))
    for dispatch in (dispatches.greedy, dispatches.easy):
        own, built_in = (
            {"workload.trace": Path(folder, KTH), "scheduler.dispatch": each}
            for each in (dispatch, dispatch.__name__)
        )
        starts = [simulate(each).requests["start"] for each in (own, built_in)]
        expect("Whether the schedules are equal", starts[0].equals(starts[1]), True)
        ours, plain = in_turns(
            5, partial(engine_seconds, own), lambda: timed(lambda: plain_easy.total_wait(jobs, 100))
        )
        what = f"{dispatch.__name__} in Python on KTH ({ours:.2f} s), over plain EASY"
        yield at_most(what, ours / plain, "×", 10)


def seconds_per_step(env: Any, actions: Any) -> float:
    """Time an environment on actions that are drawn beforehand, with its resets."""
    is_vector = np.ndim(actions) > 1

    def play() -> None:
        for action in actions if is_vector else actions.tolist():
            _, _, terminated, truncated, _ = env.step(action)
            if not is_vector and (terminated or truncated):
                env.reset()

    return timed(play) / np.size(actions)


def environments() -> Iterator[ResultLine]:
    """Time Queue-v0 with random actions, against CartPole-v1 and against its vector version."""
    if not (folder := os.environ.get("GPUACS_TEST_DATA")):
        yield skipped("Queue-v0", LUBLIN)
        return
    import gymnasium

    scenario, random = {"workload.trace": Path(folder, LUBLIN)}, np.random.default_rng(0)
    rivals = []
    for env, choices, shape in (
        (gymnasium.make("CartPole-v1"), 2, (STEPS,)),
        (gymnasium.make(QUEUE, scenario=scenario), 33, (STEPS,)),
        (gymnasium.make_vec(QUEUE, ENVS, scenario=scenario), 33, (10 * STEPS // ENVS, ENVS)),
    ):
        env.reset(seed=0)
        rivals.append(partial(seconds_per_step, env, random.integers(choices, size=shape)))
    in_turns(3, *rivals)  # a window's run is built when it first comes, and later wound back
    cart, single, vector = in_turns(9, *rivals)
    for what, ours, theirs, target in (
        ("Queue-v0 on Lublin, against CartPole-v1", single, cart, 0.5),
        (f"  a vector of {ENVS}, against one", vector, single, 5),
    ):
        measured = f"{1 / ours:,.0f} steps/s against {1 / theirs:,.0f}: {theirs / ours:.2f}×"
        yield ResultLine(what, measured, f"{target}×", theirs / ours >= target)


def network(server: Any, pod: Any, hidden: Any, bias: Any, out: Any) -> Any:
    seen = np.array([server.cpu_share, server.ram_share, server.pods, pod.cpu_min])
    return out @ np.maximum(hidden @ seen + bias, 0)


def weights() -> Iterator[ResultLine]:
    """Time runs of a small network with new weights each, and count what they compile."""
    random = np.random.default_rng(0)

    def run() -> float:
        shapes = {"hidden": (HIDDEN, 4), "bias": HIDDEN, "out": HIDDEN}
        parameters = {name: random.normal(size=shape) for name, shape in shapes.items()}
        return engine_seconds({"scheduler": {"placement": network, "parameters": parameters}})

    run()
    before = cpu_parts.load_plugin.cache_info().misses
    (seconds,) = in_turns(5, run)
    expect("The compiles for new weights", cpu_parts.load_plugin.cache_info().misses - before, 0)
    what = f"A network of {HIDDEN} units with new weights, default scenario"
    yield ResultLine(what, f"{seconds:.3g} s, and nothing compiled")
