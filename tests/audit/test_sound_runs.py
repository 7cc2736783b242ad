"""The audit passes whatever the engine makes."""

from itertools import product

import polars as pl
import pytest

import gpuacs
from gpuacs.audit.checks import audit
from tests.audit.damage import complaints, files_of
from tests.modelled import simulated
from tests.reference.networks import NETWORKS
from tests.reference.ranking import PLACEMENTS
from tests.reference.routing import ROUTINGS
from tests.reference.samples import sample
from tests.reference.simulation import DISPATCHES

POWER = {"idle": 100, "peak": 300, "empty": 10}
SERVER = {"cpu": 4, "ram": "8GB", "gpu": 2, "power": POWER}
KINDS = [SERVER | {"cpu": 6, "gpu": 4, "power": {"idle": 80, "peak": 500}, "count": 2}, SERVER]
RING = {
    "nodes": [{"id": node} for node in range(5)],
    "edges": [{"source": n, "target": (n + 1) % 5, "bandwidth": "40Mbps"} for n in range(5)],
}
WIRED = {"server": KINDS, "bandwidth": "50Mbps"}
DATACENTERS = {
    "pool": {"topology": "pool", "server": SERVER | {"cpu": 30, "ram": "60GB", "gpu": 16}},
    "fat_tree": WIRED | {"topology": "fat_tree", "k": 4},
    "tree": WIRED | {"topology": "tree", "fanout": [3, 2, 2]},
    "bcube": WIRED | {"topology": "bcube", "n": 3, "level": 1, "bandwidth": "25Mbps"},
    "dcell": WIRED | {"topology": "dcell", "n": 3, "level": 1, "bandwidth": "25Mbps"},
    "graph": WIRED | {"graph": RING, "servers_per_node": 2},
}
WORKLOAD = {
    "requests": 60,
    "arrival_window": 20,
    "walltime": [0, 20],
    "cpu": [0.2, 1.5],
    "ram": ["400MB", "3GB"],
    "gpu": [0, 1],
    "bandwidth": ["1Mbps", "15Mbps"],
    "deadline_factor": [1, 4],
    "runtime_factor": [0.5, 1.2],
}


@pytest.mark.parametrize("dispatch", DISPATCHES)
@pytest.mark.parametrize("topology", DATACENTERS)
def test_every_combination_passes(topology, dispatch):
    short_links = 0
    for seed, (placement, routing) in enumerate(product(PLACEMENTS, ROUTINGS)):
        # Groups alternate, so that they too meet each placement and each routing.
        groups = ["none", "mcl", "mcl", "none"][seed % 4]
        scheduler = {"placement": placement, "routing": routing, "groups": groups}
        result = gpuacs.simulate(
            {
                "seed": seed,
                "datacenter": DATACENTERS[topology],
                "workload": WORKLOAD,
                "scheduler": scheduler | {"dispatch": dispatch},
            }
        )
        assert complaints(files_of(result)) == {}, scheduler
        assert 0 < result.summary["acceptance_ratio"] < 1, "the workload does not bind"
        short_links += len(
            result.links.filter(pl.col("bandwidth_mbps") < pl.col("bandwidth_max_mbps"))
        )
    assert short_links or topology == "pool"


@pytest.mark.parametrize("network", [None, *NETWORKS])
def test_runs_full_of_exact_fits_and_coinciding_events_pass(network):
    for seed, dispatch in enumerate(DISPATCHES):
        result = simulated(*sample(seed, range(40), network, dispatch=dispatch))
        assert complaints(files_of(result)) == {}, dispatch


def test_the_default_scenario_passes(tmp_path):
    gpuacs.simulate({}).save(tmp_path)
    assert audit(tmp_path).violations == 0


@pytest.mark.parametrize(
    ("log", "dispatch"),
    [
        ("KTH-SP2-1996-2.swf.gz", "reserve"),
        ("CTC-SP2-1996-3.1-cln.swf.gz", "easy"),
        ("NASA-iPSC-1993-3.1-cln.swf.gz", "greedy"),
    ],
)
def test_real_logs_pass(data, log, dispatch):
    result = gpuacs.simulate({"workload.trace": data / "swf" / log, "scheduler.dispatch": dispatch})
    assert complaints(files_of(result)) == {}
