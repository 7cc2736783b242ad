"""Random runs that combine failures, preemption, sleep, energy, and shared GPUs and links."""

from dataclasses import replace
from random import Random

import numpy as np

from gpuacs.build.conditions import Checkpoints, FailureRate, Failures, PowerDown
from gpuacs.build.step_series import StepSeries
from gpuacs.engine.codes import NONE
from gpuacs.scale import SECOND
from tests import cases
from tests.engine.problems import prepared, rebuilt, result_of

OPERATIONS = (
    *("failures", "network_failures", "preemption", "las", "power_down", "energy"),
    *("shared_gpus", "max_min", "interference"),
)
POWER = {"idle": 100, "peak": 300, "empty": 10}
MATRIX = {"a": {"a": 0.9, "b": 0.5}, "b": {"a": 0.7, "b": 1}}


def drawn_request(rng, name):
    submit, walltime = rng.randint(0, 30), rng.randint(0, 30)
    members = [
        cases.container(f"c{n}", cpu=[rng.choice([1, 2]), 2], ram="1GB", gpu=rng.choice([0, 0, 1]))
        for n in range(rng.randint(1, 3))
    ]
    links = [cases.link("c0", "c1", [f"{rng.choice([10, 60])}Mbps", "80Mbps"])] * (len(members) > 1)
    times = {
        "runtime": max(0, walltime + rng.randint(-8, 2)),
        "deadline": rng.choice([None, None, submit + walltime + rng.randint(0, 60)]),
    }
    return cases.request(name, submit, walltime, members, links, **times)


def drawn_failures(rng, features):
    def rate(feature, mtbf):
        return FailureRate(mtbf * SECOND, 10 * SECOND) if feature in features else None

    checkpoints = Checkpoints(*(each * SECOND for each in rng.choice([(0, 0, 0), (4, 1, 2)])))
    of_network = rate("network_failures", 300)
    return Failures(rate("failures", 200), of_network, of_network, checkpoints)


def drawn_series(rng):
    times = np.array([-1, *sorted(rng.sample(range(150), 4)), 10**6]) * SECOND
    return StepSeries("series", times, np.array([rng.uniform(0, 500) for _ in times[1:]]))


def drawn_arrays(rng, workload, features):
    arrays = {"priority": np.array(rng.choices(range(3), k=workload.requests))}
    if "shared_gpus" in features:
        arrays["gpu_share"] = np.array(rng.choices([0, 0, 250, 600], k=len(workload.gpu)))
    if "max_min" in features:
        arrays["link_volume"] = np.array(rng.choices([NONE, 10**8], k=len(workload.link_min)))
        arrays["network_share"] = np.array([rng.random() for _ in range(workload.requests)])
    return arrays


def operated_run(features, seed, count=30):
    rng = Random(f"{sorted(features)} {seed}")
    preempts = not {"preemption", "las"}.isdisjoint(features)
    slows = not {"max_min", "interference"}.isdisjoint(features)
    scheduler = {
        "dispatch": rng.choice(["greedy", "strict", "easy", *["reserve"] * (not preempts)]),
        "placement": rng.choice(["first_fit", "worst_fit"]),
        "overrun": rng.choice(["continue", "kill" if slows else "continue"]),
    }
    server = {"cpu": 2, "ram": "8GB", "gpu": 2, "power": POWER}
    settings = {"datacenter": cases.fat_tree(4, "100Mbps", **server), "scheduler": scheduler}
    requests = [drawn_request(rng, name) for name in range(count)]
    if "interference" in features:
        settings["interference"] = {"matrix": MATRIX}
        for container in (each for request in requests for each in request["containers"]):
            container |= {"class": rng.choice("ab"), "cpu": 1}
    run, changes = prepared(settings, requests), {"shares_cables": "max_min" in features}
    if preempts:
        order = {"queue": "las", "thresholds": (10.0,)} if "las" in features else {}
        mode = "suspend" if order else rng.choice(["requeue", "cancel", "suspend"])
        changes["scheduler"] = replace(
            run.problem.scheduler, preemption=mode, preemption_cost=SECOND, **order
        )
    if not {"failures", "network_failures"}.isdisjoint(features):
        changes["failures"] = drawn_failures(rng, features)
    if "power_down" in features:
        changes["power_down"] = PowerDown(5 * SECOND, rng.choice([0, 3]) * SECOND)
    if "energy" in features:
        changes |= {"carbon": drawn_series(rng), "price": drawn_series(rng)}
    return result_of(rebuilt(run, drawn_arrays(rng, run.workload, features), **changes))
