"""The defaults that depend on a trace's format, and what a run says of its machine."""

import pytest

from gpuacs import Scenario, simulate
from gpuacs.scenario.sources import as_scenario
from gpuacs.text import yaml12
from pipeline.report.formatting import describe
from pipeline.study.model import read_study
from tests.formats.samples import WORKLOADS

POD = """apiVersion: v1
kind: Pod
metadata: {name: api}
spec:
  containers:
    - name: main
      resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {cpu: 4, memory: 64Mi}}
"""


@pytest.fixture
def trace(tmp_path):
    def write(name, text=None):
        (tmp_path / name).write_text(text or WORKLOADS[name], "utf-8")
        return {"trace": tmp_path / name}

    return write


def dispatches(study):
    return [each.scenario.scheduler.dispatch for each in read_study(study, []).configurations]


@pytest.mark.parametrize("name", WORKLOADS)
def test_only_a_batch_log_defaults_to_easy(trace, name):
    expected = "easy" if name in ("swf", "sacct", "batsim") else "greedy"
    scenario = Scenario(workload=trace(name), scheduler={"queue": "spf"})
    assert scenario.settings()["scheduler"]["dispatch"] == expected
    assert as_scenario(scenario) == as_scenario(scenario.settings()) == scenario


def test_small_jobs_do_not_starve_a_wide_one_unless_greedy_is_named(trace):
    """The job of 2 cores comes at 1 s. One core is free from 10 s, and both from 15 s."""
    jobs = [(0, 10, 1), (0, 15, 1), (1, 5, 2), (2, 99, 1)]
    line = "{0} {1} 0 {2} {3} -1 -1 {3} {2} -1 1 1 1 1 1 1 -1 -1\n".format
    log = trace("log", "; MaxProcs: 2\n" + "".join(line(n, *job) for n, job in enumerate(jobs)))
    assert simulate({"workload": log}).requests["start"][2] == 15
    assert simulate({"workload": log, "scheduler.dispatch": "greedy"}).requests["start"][2] == 109


@pytest.mark.parametrize(
    "settings",
    [
        {"scheduler.placement": "round_robin"},
        {"scheduler.placement": "random"},
        {"interference": {}, "workload.classes": ["a3c"]},
        {"virtualization": {"tenants": 1}},
    ],
    ids=str,
)
def test_a_log_defaults_to_easy_whatever_the_placement_or_section(trace, settings, caplog):
    result = simulate({"workload": trace("swf")} | settings)
    assert result.scenario.scheduler.dispatch == "easy"
    assert result.summary["accepted"] == result.summary["requests"] > 0
    assert "greedy" not in caplog.text


def test_a_default_dispatch_follows_later_layers_and_a_named_one_stays(trace):
    log = {"workload": trace("swf")}
    variants = {"log": log, "ranked": log | {"scheduler.placement": "topsis"}}
    variants["table"] = {"workload": trace("table")}
    for base in ({}, log, Scenario(), Scenario(**log)):
        assert dispatches({"base": base, "variants": variants}) == ["easy", "easy", "greedy"]
    for base in ({"scheduler.dispatch": "strict"}, Scenario(scheduler={"dispatch": "strict"})):
        assert dispatches({"base": base, "variants": variants}) == ["strict"] * 3


@pytest.mark.parametrize(("keys", "at_once"), [({}, 80), ({"grow": True}, 2)])
def test_manifests_book_their_requests_unless_they_are_to_grow(trace, tmp_path, keys, at_once):
    """8 cores hold 80 requests of 0.1, or 2 limits of 4."""
    workload = trace("pod", POD) | {"copies": 80} | keys
    result = simulate({"workload": workload, "datacenter": {"topology": "pool", "server.cpu": 8}})
    assert (result.requests["start"] == 0).sum() == at_once
    result.save(tmp_path / "out")
    assert simulate(tmp_path / "out/scenario.yaml").requests.equals(result.requests)


def test_other_traces_grow(trace):
    result = simulate({"workload": trace("jobs", "runtime,cpu,cpu_max\n1,1,3")})
    assert result.containers["cpu"].to_list() == [3]


def test_a_stored_log_names_its_dispatch(trace, tmp_path):
    simulate({"workload": trace("sacct")}).save(tmp_path / "out")
    stored = yaml12.load((tmp_path / "out/scenario.yaml").read_text("utf-8"))
    assert stored["scheduler"]["dispatch"] == "easy"


def test_a_size_of_server_says_which_machine_it_made(trace, caplog):
    size = {"datacenter.server.cpu": 100}
    log = simulate({"workload": trace("swf")} | size)
    assert describe(log.scenario)["Data centre"] == "a pool of 100 cores"
    assert "432 servers" not in caplog.text
    table = simulate({"workload": trace("jobs", "runtime,cpu\n1,64")} | size)
    assert "43,200 cores in all" in describe(table.scenario)["Data centre"]
    assert "432 servers of 100 cores each" in caplog.text
    assert "for one machine of 100 cores, set datacenter.topology=pool" in caplog.text


@pytest.mark.parametrize("size", ["64,1", "1,900", "20000,1"])
def test_a_table_that_fits_no_server_says_how_to_get_a_pool(trace, caplog, size):
    jobs = {"workload": trace("jobs", f"runtime,cpu,ram_gb\n1,{size}")}
    assert simulate(jobs).summary["accepted"] == 0
    assert "set datacenter.topology=pool, and its size as datacenter.server.cpu" in caplog.text
    pool = {"topology": "pool", "server": {"cpu": 20000, "ram": "900GB"}}
    assert simulate(jobs | {"datacenter": pool}).summary["accepted"] == 1
