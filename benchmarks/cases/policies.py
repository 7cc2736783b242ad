"""Plugins against the placements that are built in, and retrying against giving up."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.cases.rankings import ROUNDS, immediate
from benchmarks.measure import ResultLine, at_most, engine_seconds, expect, in_turns, timed
from gpuacs import simulate
from gpuacs.backends.compiler.plugin import object_code
from gpuacs.build.plugin import OwnFunction
from gpuacs.engine.parts import Part
from gpuacs.policies.capture import capture
from gpuacs.scenario.layers import resolve
from gpuacs.scenario.sources import scenario_layer


def rewrite(server, pod):
    """Score as `worst_fit` does, but as a user's function."""
    return np.float32(3.5) + (server.cpu_share + server.ram_share + server.gpu_share)


def own() -> Iterator[ResultLine]:
    """Time a user's placement against the same one built in, and time its compilation."""
    theirs, ours = simulate(immediate(rewrite)), simulate(immediate("worst_fit"))
    expect("Whether the schedules are equal", theirs.containers.equals(ours.containers), True)
    users, built_in = in_turns(
        3 * ROUNDS,
        lambda: engine_seconds(immediate(rewrite)),
        lambda: engine_seconds(immediate("worst_fit")),
    )
    yield at_most("A user's worst_fit, over the built-in's time", users / built_in, "×", 1.5)
    function = OwnFunction(capture(rewrite, "placement"))
    yield at_most("  compiling it", timed(lambda: object_code(Part.OWN, function)), " s", 15)


def locality() -> Iterator[ResultLine]:
    wide = {"requests": 5000, "containers": 12, "pods": 12, "cpu": [1, 4], "arrival_window": 3000}
    cases = {
        "default scenario": ("immediate", 12, {}),
        "requests over a server": ("immediate", 12, wide),
        "long queue": ("greedy", 4, {}),
        "long queue of those": ("greedy", 4, wide),
    }
    for what, (dispatch, k, workload) in cases.items():
        scenario = {"datacenter.k": k, "workload": workload, "scheduler.dispatch": dispatch}
        ours, topsis = in_turns(
            ROUNDS,
            *(
                partial(engine_seconds, scenario | {"scheduler.placement": name})
                for name in ("locality", "topsis")
            ),
        )
        yield at_most(f"locality's time over topsis's, {what}", ours / topsis, "×", 3)


def retry() -> Iterator[ResultLine]:
    """Time `retry` against `give_up`. It also starts more requests, which itself takes time."""
    waiting = {"requests": 4000, "arrival_window": 300, "bandwidth": ["100Mbps", "300Mbps"]}
    cases = {
        "network-bound": ("network-bound", {}),
        "the same, overloaded, greedy": (
            "network-bound",
            {"workload": waiting, "scheduler.dispatch": "greedy"},
        ),
        "large-requests": ("large-requests", {}),
    }
    for what, (name, changes) in cases.items():
        for placement in ("topsis", "best_fit"):
            base = [
                scenario_layer(name),
                scenario_layer(changes | {"scheduler.placement": placement}),
            ]
            rules = (scenario_layer({"scheduler.on_no_route": r}) for r in ("retry", "give_up"))
            scenarios = [resolve([*base, rule]) for rule in rules]
            retried, given_up = in_turns(5, *(partial(engine_seconds, s) for s in scenarios))
            shares = " and ".join(
                f"{simulate(s).summary['acceptance_ratio']:.0%}" for s in scenarios
            )
            measured = f"{retried:.3g} s, {retried / given_up:.2f}× give_up's; {shares} accepted"
            yield ResultLine(f"Retrying: {what}, {placement}", measured)
