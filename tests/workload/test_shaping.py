import random
import re

import polars as pl
import pytest

from gpuacs import InputError, simulate
from gpuacs.audit.checks import audit
from gpuacs.inputs import Inputs
from gpuacs.scenario.sources import as_scenario
from gpuacs.scenario.workload import DEFAULTS
from gpuacs.text import yaml12
from pipeline.study.model import read_study
from tests.datacenter.building import with_options
from tests.formats.samples import WORKLOADS, example, replay, times, under_workload

TRACE = """requests:
  - {id: a, submit: 100, walltime: 50, runtime: 60, containers: [{cpu: [1, 2]}]}
  - id: b
    submit: 110
    walltime: 20
    deadline: 200
    containers: [{name: x, pod: p}, {name: y}, {name: z, pod: p}]
    links: [{source: z, target: y, bandwidth: 1Mbps}]
  - {id: c, submit: 140, walltime: 30, runtime: 10, containers: [{cpu: 64, ram: 10B, gpu: 0}]}
"""


@pytest.mark.parametrize(
    ("keys", "arrivals"),
    [
        ({"window": [10, 40]}, [("b", 110, 200)]),
        ({"window": [1, None], "first": 1}, [("b", 110, 200)]),
        ({"window": ["1h", "2h"]}, []),
        ({"first": 2}, [("a", 100, None), ("b", 110, 200)]),
        ({"load_factor": 2}, [("a", 100, None), ("b", 105, 195), ("c", 120, None)]),
        ({"deadline_factor": 2}, [("a", 100, 200), ("b", 110, 150), ("c", 140, 200)]),
        (
            {"first": 2, "copies": 2, "interval": 5},
            [("a#1", 100, None), ("a#2", 105, None), ("b#1", 110, 200), ("b#2", 115, 205)],
        ),
    ],
)
def test_shaping_chooses_and_moves_requests(file, keys, arrivals):
    result = replay(file(TRACE), **keys)
    assert result.requests.select("request", "submit", "deadline").rows() == arrivals


def test_copies_keep_their_pods_and_links(file):
    result = replay(file(TRACE), window=[10, 20], copies=2)
    assert result.containers["pod"].to_list() == ["p", "y", "p"] * 2
    assert result.links.select("request", "source", "target").rows() == [
        ("b#1", "z", "y"),
        ("b#2", "z", "y"),
    ]


def test_exact_walltimes_kill_nothing_and_minimums_need_not_grow(file):
    result = replay(file(TRACE), exact_walltimes="yes", grow="no")
    assert (result.requests["walltime"].to_list(), result.summary["killed"]) == ([60, 20, 10], 0)
    assert result.containers["cpu"][0] == 1


def test_deadlines_from_a_range_follow_the_seed(file):
    base = {"workload": {"trace": file(TRACE), "deadline_factor": [2, 4]}}
    one, again, other = (simulate(base | {"seed": seed}).requests for seed in (1, 1, 2))
    assert one.equals(again) and not one["deadline"].equals(other["deadline"])
    assert ((one["deadline"] - one["submit"]) / one["walltime"]).is_between(2, 4).all()


@pytest.mark.parametrize(
    ("pattern", "ends"),
    [(True, []), ("ring", ["01", "12", "20"]), ("star", ["01", "02"]), ("all", ["01", "02", "12"])],
)
def test_a_wide_job_becomes_even_pods_with_links(file, pattern, ends):
    result = replay(file(TRACE), {"k": 4}, split=pattern, split_bandwidth="7Mbps")
    pods = result.containers.filter(request="c")
    assert pods.select("cpu", (pl.col("ram_gb") * 1e9).round()).rows() == [
        (22, 4),
        (21, 3),
        (21, 3),
    ]
    assert pods["server"].n_unique() == 3
    assert result.links.select("source", "target", "bandwidth_mbps").rows() == [
        ("z", "y", 1),
        *((f"c0-{source}", f"c0-{target}", 7) for source, target in ends),
    ]


def test_a_wide_job_is_rejected_with_advice_until_it_is_split(file, caplog):
    log = file(WORKLOADS["swf"], "log.swf")
    assert replay(log, {"k": 4}).requests["reason"].to_list() == [None, "too_large"]
    assert "rejected until workload.split is set" in caplog.text
    log.with_name("s.yaml").write_text(example("workloads", "Splitting wide jobs"))
    summary = simulate(log.with_name("s.yaml")).summary
    assert summary["accepted"] == 2 and summary["bandwidth_footprint"] > 0


def test_the_shaping_of_the_manual(file):
    scenario = file(WORKLOADS["swf"], "log.swf").with_name("s.yaml")
    scenario.write_text(example("workloads", "Shaping a trace"))
    assert times(simulate(scenario)) == [("1", 0, 1200, 1200), ("2", 24, 300, 300)]


def test_on_unlike_servers_pods_shrink_until_all_fit():
    site = {"k": 2, "server": [{"cpu": 24, "count": 1}, {"cpu": 16}]}
    jobs = pl.DataFrame({"runtime": 1, "cpu": [40, 41]})
    result = replay(jobs, site, split=True)
    assert result.containers["cpu_min"].to_list() == [8] * 5 + [41]
    assert result.requests["reason"].to_list() == [None, "too_large"]


def test_splitting_loses_nothing_and_passes_the_audit(tmp_path):
    dice = random.Random(1)
    columns = {"submit": 99, "runtime": 50, "cpu_milli": 200_000, "ram_gb": 1500, "gpu": 9}
    jobs = pl.DataFrame({k: [dice.randint(1, n) for _ in range(200)] for k, n in columns.items()})
    jobs = jobs.with_columns(cpu_milli=pl.col("cpu_milli") + 9000, cpu_max=300).sort("submit")
    result = replay(jobs, {"k": 4, "server": {"gpu": 2}}, split="all", split_bandwidth="1Mbps")
    assert result.summary["accepted"] == 200
    sums = result.containers.group_by("request", maintain_order=True).agg(
        pl.selectors.numeric().sum()
    )
    for ours, given in (("cpu_max", "cpu_max"), ("ram_min_gb", "ram_gb"), ("gpu", "gpu")):
        assert sums[ours].to_list() == pytest.approx(jobs[given].to_list())
    assert (sums["cpu_min"] * 1000).to_list() == pytest.approx(jobs["cpu_milli"].to_list())
    result.save(tmp_path)
    assert audit(tmp_path).violations == 0


CHANGES = {
    "window": [1, 2],
    "first": 1,
    "copies": 2,
    "interval": 1,
    "load_factor": 2,
    "exact_walltimes": True,
    "deadline_factor": 2,
    "grow": False,
    "split": "ring",
    "split_bandwidth": "1Mbps",
    "lifetime": 5,
    "format": "kubernetes",
    "decimal": "comma",
    "date_order": "day_first",
    "timezone": "UTC",
    "independent_jobs": True,
    "gang": True,
    "sizes_only": True,
    "repack": True,
    "whole_gpus": True,
    "fill": "as_listed",
    "network_share": 0.5,
    "iteration_size": "1GB",
    "iteration_time": 2,
    "iterations": 9,
    "estimates": 0.5,
    "walltime_limit": "1h",
    "route": [{"partition": "debug", "max_walltime": "30min"}],
}


def test_every_key_is_hashed_saved_and_can_be_swept(file):
    assert CHANGES.keys() == DEFAULTS.keys() - {"trace", "columns", "classes", "resample"}
    base, hashes = {"workload.trace": file(WORKLOADS["kubernetes"])}, set()
    for key, value in CHANGES.items():
        study = read_study({"base": base, "grid": {f"workload.{key}": [DEFAULTS[key], value]}}, [])
        scenarios = [each.scenario for each in study.configurations]
        hashes |= set(map(Inputs.read(scenarios).hash_of, scenarios))
        assert as_scenario(yaml12.load(yaml12.dump(scenarios[1].settings()))) == scenarios[1]
    assert len(hashes) == 1 + len(CHANGES)


def test_a_new_trace_keeps_the_shaping_but_not_the_generators_deadlines(file):
    first, second = file(TRACE), file(TRACE)
    shaping = {"first": 1, "deadline_factor": [2, 2]}
    shaped = with_options({"workload": {"trace": first} | shaping}, f"workload.trace={second}")
    assert shaped.workload == as_scenario({"workload": {"trace": second} | shaping}).workload
    generated = with_options({"workload.deadline_factor": 2}, f"workload.trace={second}")
    assert generated.workload == as_scenario({"workload.trace": second}).workload
    assert with_options(shaped, "workload.generator=containers").workload.requests == 35000


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"window": [5, 5]}, "workload.window: [5, 5] ends no later than it begins"),
        ({"window": "1:30"}, 'workload.window: "1:30" is not [from, until]'),
        ({"interval": "1:30"}, 'workload.interval: "1:30" is not an amount'),
        ({"load_factor": 0}, "workload.load_factor: 0 is not between"),
        ({"split": "mesh"}, 'workload.split: "mesh" is not a way to split jobs'),
        ({"copies": 3, "interval": 10**11}, "f: workload.interval: puts arrivals past the limit"),
        ({"lifetime": 5}, "is read as a gpuacs workload file, but workload.lifetime is for"),
        ({"format": "yaml"}, 'workload.format: "yaml" is not a workload format'),
    ],
)
def test_a_bad_key_is_refused(file, keys, message):
    with pytest.raises(InputError, match=re.escape(message)):
        replay(file(TRACE), **keys)


def test_shaping_needs_a_trace():
    with pytest.raises(InputError, match=r"workload\.first: is a setting of a trace"):
        simulate(under_workload({"first": 5}))


def test_a_job_that_is_cut_into_pieces_is_measured_once(file, tmp_path):
    """`b` runs from 100 to 150, between the first two pieces of `a`, which ends at 300."""
    trace = file("id,submit,runtime,cpu\na,0,250,1\nb,10,50,1\n", "jobs.csv")
    scenario = {
        "datacenter": {"topology": "pool", "server": {"cpu": 1}},
        "workload": {"trace": trace, "walltime_limit": 100},
    }
    (result := simulate(scenario)).save(tmp_path / "out")
    assert result.requests["earlier_pieces"].to_list() == [None, 0, None, 200]
    expected = {
        "accepted": 4,
        "mean_delay": (50 + 90) / 2,
        "p50_delay": (50 + 90) / 2,
        "mean_total_time": (300 + 140) / 2,
        "mean_bounded_slowdown": (300 / 250 + 140 / 50) / 2,
    }
    assert {name: result.summary[name] for name in expected} == pytest.approx(expected)
    assert not audit(tmp_path / "out").violations


def test_worse_estimates_stop_at_a_partitions_limit(file):
    """Three times the spare time would make 6,900 s, where an hour is the most."""
    conf = "NodeName=n1 CPUs=1\nPartitionName=p Nodes=n1 Default=YES MaxTime=60\n"
    trace = file("id,submit,runtime,walltime,cpu\na,0,1800,3500,1\n", "jobs.csv")
    workload = {"trace": trace, "estimates": 3}
    result = simulate({"slurm": {"conf": file(conf, "slurm.conf")}, "workload": workload})
    assert result.requests["status", "walltime"].rows() == [("completed", 3600)]
