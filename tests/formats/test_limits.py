"""Input past a limit is refused before memory is taken for it."""

import gzip
import json
import subprocess
import sys

import polars as pl
import pytest

from tests.conftest import user_environment
from tests.formats.samples import DATACENTERS, MIB, WORKLOADS
from tests.text.test_documents import LAUGHS

UNDER_A_CAP = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2)
import gpuacs
for scenario in json.load(sys.stdin):
    try:
        gpuacs.simulate(scenario)
    except gpuacs.InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to RLIMIT_AS")
def test_every_limit_refuses_under_a_cap_of_2_gb(file):
    def trace(content, **settings):
        return {"workload.trace": str(file(content))} | settings

    def site(content):
        return {"datacenter.file": str(file(content))}

    shop, swf, sparse, tall = WORKLOADS["kubernetes"], WORKLOADS["swf"], file(";"), file("")
    with sparse.open("ab") as grown:
        grown.truncate(4096 * MIB)
    rows = pl.LazyFrame().select(runtime=pl.repeat(True, 50_000_001), cpu=True)
    rows.sink_parquet(tall)
    wide = {"datacenter": {"k": 128, "server": {"cpu": 1}}, "workload.split": "all"}
    cases = [
        (
            trace(gzip.compress(swf.encode()) + gzip.compress(b"\n" * MIB) * 4096),
            "limit of 200 times its size",
        ),
        ({"workload.trace": str(sparse), "datacenter.k": 2}, "limit of 1,024 MiB"),
        ({"workload.trace": str(tall)}, "has 50,000,001 rows; the limit is 50,000,000"),
        (trace("runtime,cpu\n1,1\n" + "," * 50 * MIB), ":3: is longer than the limit of 4,194,304"),
        (trace(f"apiVersion: v1\n{LAUGHS}"), "aliases repeat more than the limit"),
        (trace("apiVersion: v1\nspec: " + "[" * 10**6), "deeper than the limit of 128"),
        (trace(shop.replace("replicas: 2", "replicas: 2e9")), "the limit is 1,000,000"),
        (trace(shop, **{"workload.copies": 5 * 10**7}), "copies: would make 250,000,000"),
        (trace(swf.replace(" 64 ", " 500000 "), **wide), "split: would make 125,000,250,"),
        (trace(WORKLOADS["sacct"].replace("502_1", "7_[1-9999999999]")), "limit of 1,000,000"),
        (
            site(DATACENTERS["opendc"].replace('"count": 3', '"count": 1e9')),
            "between 0 and 524,288",
        ),
        (site(DATACENTERS["authors"].replace('"size": 2', '"size": 9000')), "the limit is 524,288"),
        ({"datacenter.k": 10**4}, "not between 2 and 128"),
    ]
    done = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP],
        input=json.dumps([scenario for scenario, _ in cases]),
        # Each thread reserves address space, which the cap counts though it is never used.
        env=user_environment(POLARS_MAX_THREADS="2", OPENBLAS_NUM_THREADS="1"),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    for printed, (_, message) in zip(done.stdout.splitlines(), cases, strict=True):
        assert message in printed
