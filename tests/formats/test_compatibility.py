"""Stored sweeps are resumed by `input_hash`, so these are the values that version 0.1 gave."""

import pytest

from gpuacs import simulate
from pipeline.cli.run import chosen

LOG = "; MaxProcs: 64\n1 0 -1 10 32 -1 -1 32 20 -1 1 1 1 1 1 1 -1 -1\n"
OURS = "requests: [{walltime: 7, containers: [{cpu: 1}]}]"
GRAPH = '{"nodes": [{"id": 0, "cpu": 4}], "edges": []}'


@pytest.mark.parametrize(
    ("key", "text", "settings", "start"),
    [
        ("workload.trace", LOG, {}, "6d7a5345b6fe7ebf"),
        ("workload.trace", LOG, {"datacenter.k": 4}, "eaa463f974a17072"),
        ("workload.trace", OURS, {"seed": 2}, "d41c5f0222bc6484"),
        ("datacenter.file", GRAPH, {"workload.requests": 1}, "0081ed31de85d741"),
    ],
)
def test_a_scenario_without_later_keys_keeps_its_hash(file, key, text, settings, start):
    assert simulate({key: file(text)} | settings).summary["input_hash"][:16] == start


def test_of_several_traces_that_are_not_manifests_the_last_counts(file):
    first, last = str(file(LOG)), str(file(OURS))
    assert chosen([first, last]) == last
