"""Seeded scenarios of every model, and a digest of what each decides.

To record them again after a deliberate change of the model: python -m tests.golden.scenarios
"""

import hashlib
import json
from pathlib import Path
from random import Random

import gpuacs

RECORDED = Path(__file__).with_name("schedules.json")
RANKINGS = ["ahp", "topsis", "best_fit", "worst_fit", "first_fit", "ahp_published"]
QUEUES = ["fcfs", "spf", "sqf_min", "sqf_max", "saf_min", "saf_max", "sdaf", "edf"]
UNPLANNED = ["immediate", "greedy", "greedy", "strict"]
PRIORITIES = ["reward_per_time_left", "reward_per_work", "reward", "deadline"]
DECISIONS = {
    "requests": [
        *("status", "reason", "start", "finish", "rejected_at", "order", "walltime", "runtime"),
        *("bandwidth_mbps", "finish_order"),
    ],
    "containers": ["server", "node", "cpu", "ram_gb", "class"],
    "links": ["request", "bandwidth_mbps", "path"],
    "migrations": ["time", "kind", "request", "pod", "target_node", "target_server", "pause"],
    "timeline": [
        *("time", "queued", "running", "server_fragmentation", "link_fragmentation"),
        *("cpu_footprint", "ram_footprint", "bandwidth_footprint", "packing"),
    ],
}


def near_peers(server, pod):
    return server.rack_peers + 2 * server.peers - server.free_cpu / 100


def datacenter(rng):
    kind = {"cpu": rng.choice([4, 8, 12]), "ram": "24GB", "gpu": 2}
    mixed = [{"cpu": 16, "ram": "32GB", "gpu": 4, "share": 0.25}, kind | {"gpu": 0}]
    server = rng.choice([kind, kind, mixed])
    return rng.choice(
        [
            {"k": 4, "server": server},
            {"k": 6, "server": server},
            {"topology": "tree", "fanout": [4, 3], "server": server},
            {"topology": "bcube", "n": 4, "server": server},
            {"topology": "pool", "server": {"cpu": 64, "ram": "256GB", "gpu": 16}},
        ]
    )


def workload(rng):
    pods = rng.choice([1, 2, 2, 3, 5])
    return {
        "requests": rng.choice([60, 150, 400]),
        "arrival_window": rng.choice([20, 100, 600]),
        "walltime": [rng.choice([0, 5]), 40],
        "pods": pods,
        "containers": pods + rng.choice([0, 0, 1]),
        "cpu": [0.5, rng.choice([2, 4])],
        "ram": ["1GB", "8GB"],
        "gpu": [0, rng.choice([0, 0, 1])],
        "bandwidth": ["1Mbps", rng.choice(["50Mbps", "300Mbps", "700Mbps"])],
        "deadline_factor": rng.choice([None, None, [1, 6]]),
        "runtime_factor": rng.choice([None, [0.4, 1.2]]),
    }


def scheduler(rng, placements, dispatches):
    placement = rng.choice(placements)
    return {
        "placement": placement,
        "dispatch": rng.choice(dispatches),
        "queue": rng.choice(QUEUES),
        "routing": rng.choice(["widest", "shortest"]),
        "on_no_route": rng.choice(["retry", "retry", "give_up"]),
        "groups": rng.choice(["none", "none", "mcl"]) if placement in RANKINGS else "none",
    }


def plain(rng):
    placements = [*RANKINGS, "locality", near_peers]
    policy = scheduler(rng, placements, [*UNPLANNED, "easy", "easy", "reserve", "reserve"])
    return {"datacenter": datacenter(rng), "workload": workload(rng), "scheduler": policy}


def picked(rng):
    return plain(rng) | {"scheduler": scheduler(rng, ["round_robin", "random"], UNPLANNED)}


def interference(rng):
    speeds = [1, 0.9, 0.5, 0.3, *[0] * rng.choice([0, 1, 1])]
    matrix = {a: {b: rng.choice(speeds) for b in "abcd"} for a in "abcd"}
    placements = [*RANKINGS, "locality", near_peers, "round_robin", "random", *["affinity"] * 3]
    policy = scheduler(rng, placements, UNPLANNED)
    return plain(rng) | {"scheduler": policy, "interference": {"matrix": matrix}}


def virtualization(rng):
    policy = scheduler(rng, [*RANKINGS, near_peers, "round_robin", "random"], UNPLANNED)
    return {
        "datacenter": {"k": 4, "server": {"cpu": 8, "ram": "256GB"}},
        "workload": workload(rng) | {"links": "none", "gpu": [0, 0]},
        "scheduler": policy | {"groups": "none"},
        "virtualization": {
            "tenants": rng.choice([1, 2, 5]),
            "ratio": rng.choice([2, 3, 5]),
            "start": rng.choice(["spread", "packed"]),
            "migration": rng.choice(["none", "vm", "pod", "pod"]),
            "penalty": rng.choice([0, 1, 5]),
        },
    }


def elastic(rng):
    dispatch = rng.choice(["jsa", "jsa", "oktopus_edf", "oktopus", "psp"])
    priority = {"priority": rng.choice(PRIORITIES)} if dispatch == "jsa" else {}
    return {
        "datacenter": {
            "fanout": rng.choice([[8, 4, 2], [4, 2, 2], [5, 3, 1]]),
            "server": {"cpu": rng.choice([2, 4, 4.5])},
            "bandwidth": ["1Gbps", rng.choice(["1Gbps", "4Gbps"]), "4Gbps"],
        },
        "workload": {
            "generator": "elastic",
            "requests": rng.choice([40, 200]),
            "mean_vms": rng.choice([2, 8, 25]),
            "arrival_window": rng.choice([0, 0, 2000]),
            "max_deadline_factor": rng.choice([2, 10]),
        },
        "scheduler": {"dispatch": dispatch, **priority},
    }


MODELS = {plain: 200, picked: 40, interference: 160, virtualization: 120, elastic: 100}


def results(model):
    for seed in range(MODELS[model]):
        yield gpuacs.simulate(model(Random(f"{model.__name__} {seed}")) | {"seed": seed})


def digest(result):
    tables = {name: getattr(result, name) for name in DECISIONS}
    columns = [
        tables[name][column].to_list()
        for name, wanted in DECISIONS.items()
        for column in wanted
        if column in tables[name]
    ]
    return hashlib.sha256(repr(columns).encode()).hexdigest()[:12]


if __name__ == "__main__":
    digests = {model.__name__: [*map(digest, results(model))] for model in MODELS}
    RECORDED.write_text(json.dumps(digests, indent=1) + "\n")
