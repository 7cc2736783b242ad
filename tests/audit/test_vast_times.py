"""Where floats cannot hold every microsecond, the audit allows for that and for no more."""

from dataclasses import replace
from random import Random

import pytest

import gpuacs
from tests.audit.damage import complaints
from tests.cases import job, pool, simulate, write_workload
from tests.engine.neighbours.cases import files_of, servers

POWER = {"idle": 100, "peak": 300, "empty": 10}
SPEEDS = {"a": {"a": 0.5, "b": 0.9}, "b": {"a": 1, "b": 0.3}}
CLOUD = {"tenants": 1, "ratio": 2, "nodes": 4, "start": "packed", "migration": "pod"}
CLOUD["node"] = {"cpu": 8, "ram": "16GB"}
MODELS = ("interference", "virtualization", "jsa", "psp")


def result_of(model, origin, longest, folder, seed=0):
    """Twelve requests, which come and go within some times `longest` microseconds."""
    rng, requests = Random(seed), []
    for name in range(12):
        submit, walltime = origin + rng.randint(0, 2 * longest), rng.randint(2, longest)
        deadline = f"{submit + walltime + rng.randint(0, longest)}us"
        request = {"id": name, "submit": f"{submit}us", "deadline": deadline}
        if model in ("jsa", "psp"):
            profile = [{"bandwidth": "50Mbps", "runtime": f"{walltime}us"}]
            request |= {"vms": rng.randint(1, 12), "profile": profile}
        else:
            only = {"cpu": rng.randint(1, 6)}
            only |= {"class": rng.choice("ab")} if model == "interference" else {}
            request |= {"walltime": f"{walltime}us", "containers": [only]}
        requests.append(request)
    site = servers(3, cpu=8, ram="64GB", power=POWER) | {"bandwidth": "100Mbps"}
    sections = {
        "interference": {"interference.matrix": SPEEDS},
        "virtualization": {"virtualization": CLOUD | {"penalty": f"{longest // 4}us"}},
    }.get(model, {"scheduler.dispatch": model})
    workload = write_workload(folder, requests)
    return files_of(gpuacs.simulate({"datacenter": site, "workload": workload} | sections))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("longest", [5, 100, 10**9])
def test_correct_results_pass_up_to_the_latest_submit(model, longest, tmp_path):
    for seed, origin in enumerate([2**53, 9 * 10**16, 10**17 - 4 * longest]):
        assert complaints(result_of(model, origin, longest, tmp_path, seed)) == {}


def test_the_longest_runtimes_may_follow_the_latest_submit():
    result = simulate(pool(cpu=1), [job(n, 10**11, 10**11, cpu=1) for n in range(46)])
    assert result.requests["finish"].max() == 47 * 10**11
    assert complaints(files_of(result)) == {}


@pytest.mark.parametrize(("origin", "share"), [(1_700_000_000 * 10**6, 1e-8), (9 * 10**16, 1e-4)])
@pytest.mark.parametrize(
    ("model", "metrics"),
    [
        ("interference", ["throughput", "mean_affinity", "deadline_misses"]),
        ("virtualization", ["packing", "steady_packing", "energy_kwh", "steady_p90_total_time"]),
        ("virtualization", ["server_fragmentation", "migrations", "steady_migrations"]),
        ("psp", ["reward_ratio", "deadline_misses"]),
    ],
)
def test_a_slightly_wrong_metric_is_still_found(model, metrics, origin, share, tmp_path):
    files = result_of(model, origin, 10**9, tmp_path)
    for name in metrics:
        summary = files.summary | {name: files.summary[name] * (1 + share) or share}
        (found,) = complaints(replace(files, summary=summary))["summary"]
        assert name in found
