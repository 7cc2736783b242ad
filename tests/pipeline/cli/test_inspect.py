import json
import subprocess
import sys

import polars as pl
import pytest

from pipeline.store.folder import for_spreadsheets
from tests.conftest import user_environment
from tests.formats.samples import DATACENTERS, WORKLOADS, replay


def test_json_counts_rows_and_load(cli, file):
    """16 cores for 1,200 s and 64 for 300 s, on 64 cores over 1,200 s."""
    facts = json.loads(cli("inspect", file(WORKLOADS["swf"]), "--json").stdout)
    expected = {"format": "swf", "rows": 3, "requests": 2, "skipped": {"with no runtime": 1}}
    expected |= {"time_span": 1200, "offered_cpu": 32, "offered_load": 0.5}
    assert {key: facts[key] for key in expected} == expected


def test_a_log_without_a_machine_is_shown_as_its_settings_read_it(cli, file):
    path = file("1|2024-03-14T12:00:00|03:00:00|4\n1.0|2024-03-14T12:00:00|00:01|4\n")
    assert "has no header" in cli("inspect", path, status=2).stderr
    printed = cli("inspect", path, "--set", "workload.columns=JobID,Submit,Elapsed,NCPUS").stdout
    assert printed.splitlines() == [
        "Format        sacct: Slurm accounting records",
        "Rows          2 read, 1 used, 1 skipped",
        "Skipped       1 that are job steps",
        "Assumed       1 request has no walltime, so the scheduler is told its runtime",
        "Requests      1, with 1 container and 0 links",
        "Time span     10,800 s (3 hours)",
        "Offered load  4 cores on average",
    ]


def test_a_data_centre_shows_its_capacity(cli, file):
    printed = cli("inspect", file(DATACENTERS["alibaba"])).stdout
    assert "Capacity      128 cores, 1,100 GB of memory, 8 GPUs" in printed


@pytest.mark.parametrize("name", ["swf", "kubernetes"])
def test_a_run_without_a_graph_loads_no_graph_library(file, name):
    blocked = 'import sys; sys.modules.update(dict.fromkeys(["networkx", "scipy"]))'
    options = (
        "--trace",
        file(WORKLOADS[name]),
        "--set",
        f"datacenter.file={file(DATACENTERS['opendc'])}",
    )
    command = [sys.executable, "-c", f"{blocked}; import pipeline.__main__", "run", *options]
    done = subprocess.run(command, env=user_environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_name_that_looks_like_a_formula_stays_text(file):
    requests = replay(file("id,runtime,cpu\n=1+1,1,1\n")).requests
    assert requests["request"].to_list() == ["=1+1"]
    assert for_spreadsheets(requests.select(pl.col("request"))).write_csv() == "request\n'=1+1\n"


def test_elastic_jobs_are_counted_among_the_requests(cli, file):
    job = "{vms: 3, profile: [{bandwidth: 1Mbps, runtime: 5}]}"
    path = file(f"requests: [{job}, {job}, {{runtime: 1, containers: [{{cpu: 1}}]}}]")
    assert "including 2 elastic jobs of 6 VMs" in cli("inspect", path).stdout
