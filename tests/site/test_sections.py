"""The `site` and `slurm` sections: what they do to a run, and how layers combine them."""

import pickle
import shutil

import polars as pl
import pytest

from gpuacs import InputError, Scenario, simulate
from gpuacs.inputs import Inputs
from gpuacs.scenario.layers import layer_of_options, resolve
from gpuacs.scenario.sources import scenario_layer
from gpuacs.simulation.preparation import Preparer
from pipeline.cli.inspect import inspect
from tests.site.logs import two_partitions

POOL = {"topology": "pool", "server": {"cpu": 100}}
CONF = (
    "Include nodes.conf\nPartitionName=short Nodes=ALL Default=YES\nPartitionName=long Nodes=ALL\n"
)


def starts(site, datacenter=POOL, workload=None, **columns):
    """Run jobs of a minute and 2 cores, all submitted at once unless the columns say otherwise."""
    jobs = pl.DataFrame({"submit": 0, "runtime": 60, "cpu": 2} | columns)
    settings = {"workload": {"trace": jobs} | (workload or {}), "datacenter": datacenter}
    return simulate(settings | {"site": site}).requests["start"].to_list()


@pytest.mark.parametrize(
    ("cap", "expected"),
    [
        ({"user": "a", "jobs": 1}, [0, 60, 0, 0]),
        ({"user": "*", "cpu": 3}, [0, 60, 0, 60]),
        ({"user": "*", "account": "x", "jobs": 1}, [0, 60, 0, 0]),
        ({"account": "x", "cpu": 4}, [0, 0, 60, 0]),
        ({"jobs": 3}, [0, 0, 0, 60]),
        ({"user": "b", "cpu": 1}, [0, 0, None, None]),
    ],
    ids=str,
)
def test_a_cap_holds_the_jobs_with_its_labels(cap, expected):
    assert starts({"caps": [cap]}, user=list("aabb"), account=list("xxxy")) == expected


def test_a_cap_on_nobody_is_named(caplog):
    assert starts({"caps": [{"user": "z", "jobs": 1}]}, user=["a", "a"]) == [0, 0]
    assert "site.caps[0] applies to no job" in caplog.text


def test_an_arrays_throttle_binds_beside_a_cap(tmp_path):
    rows = ["JobID|User|Submit|Start|ElapsedRaw|NCPUS|SubmitLine"]
    rows += [f"7_{task}|a|1700000000|1700000000|60|1|sbatch -a 0-2%2 x" for task in range(3)]
    (tmp_path / "log").write_text("\n".join(rows))
    log = {"workload.trace": tmp_path / "log"}
    assert simulate(log).requests["start"].to_list() == [0, 0, 60]
    capped = simulate(log | {"site.caps": [{"user": "a", "jobs": 1}]})
    assert capped.requests["start"].to_list() == [0, 60, 120]


@pytest.mark.parametrize(("drains", "expected"), [(True, [0, 200, 200]), (False, [0, 50, 200])])
def test_a_drain_holds_back_jobs_that_would_run_into_an_outage(drains, expected):
    outage = {"start": 100, "end": 200, "drains": drains}
    assert starts({"outages": [outage]}, submit=[0, 50, 150]) == expected


def test_an_outage_moves_with_the_arrivals():
    site = {"outages": [{"start": 1000, "end": 1100}]}
    assert starts(site, workload={"load_factor": 2}, submit=[0, 1000]) == [0, 600]


def test_an_unknown_partition_is_named_or_runs_on_the_pool(caplog):
    site = {"partitions": {"v1.gpu": {"cpu": 2}, "b": {"shares": "v1.gpu"}}}
    partitions = ["v1.gpu", "b", "c", "c"]
    assert starts(site, {}, partition=partitions) == [0, 60, None, None]
    assert 'not in site.partitions are rejected: "c" (2)' in caplog.text
    assert starts(site, partition=partitions) == [0, 60, 0, 0]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("site.partitions.new.gpu=1", "site.partitions.new: needs cpu"),
        ("site.partitions.new.shares=shrot", 'Did you mean "short"'),
        ("site.caps=[{user: a}]", r"site.caps\[0\]: needs jobs, cpu or gpu"),
        ("site.outages=[{start: 2h, end: 1h}]", "end: is no later than start"),
        ("site=infre", 'Did you mean "infer"'),
    ],
)
def test_a_faulty_site_is_refused(tmp_path, setting, message):
    with pytest.raises(InputError, match=message):
        over({"workload.trace": two_partitions(tmp_path)}, setting)


def over(base, *assignments):
    return resolve([scenario_layer(base), layer_of_options(assignments)])


@pytest.fixture
def folder(tmp_path):
    """A scenario that names its log and its slurm.conf by relative paths."""
    (folder := tmp_path / "site").mkdir()
    two_partitions(folder)
    (folder / "slurm.conf").write_text(CONF)
    (folder / "nodes.conf").write_text("NodeName=n[1-5] CPUs=4\n")
    (folder / "site.yaml").write_text("workload.trace: jobs.txt\nslurm.conf: slurm.conf\n")
    return folder


def policies(scenario):
    return scenario.scheduler.dispatch, scenario.scheduler.queue, scenario.scheduler.placement


def test_slurms_files_give_defaults_that_can_be_overridden(folder):
    assert policies(over(folder / "site.yaml")) == ("slurm", "multifactor", "slurm")
    easy = over(folder / "site.yaml", "scheduler.dispatch=easy", "datacenter.scale=1.2")
    assert policies(easy) == ("easy", "multifactor", "slurm")
    assert simulate(easy).servers["cpu"].to_list() == [4] * 6
    with pytest.raises(InputError, match=r"datacenter.k: cannot be set beside slurm.conf"):
        over(folder / "site.yaml", "datacenter.k=4")


def test_a_pool_takes_slurms_priorities_but_not_its_passes(folder):
    weighted = over({"workload.trace": folder / "jobs.txt"}, "slurm.parameters.PriorityWeightAge=1")
    assert policies(weighted)[:2] == ("easy", "multifactor")
    assert simulate(weighted).summary["mean_delay"] == 200


def test_slurms_files_replace_a_stored_site_and_can_be_taken_away(folder):
    log, conf = {"workload.trace": folder / "jobs.txt"}, f"slurm.conf={folder / 'slurm.conf'}"
    for name, base in (("inferred", log), ("pool", log | {"site": None})):
        simulate(base).save(folder / name)
        assert over(folder / name / "scenario.yaml", conf) == over(folder / "site.yaml")
    simulate(folder / "site.yaml").save(folder / "slurm")
    assert over(folder / "slurm/scenario.yaml", "slurm=null") == over(log)
    assert over(log | {"scheduler.dispatch": "strict"}, conf).scheduler.dispatch == "strict"


def test_files_count_by_content_and_travel_with_the_inputs(folder, tmp_path):
    result = simulate(folder / "site.yaml")
    scenario = over(shutil.copytree(folder, tmp_path / "copy") / "site.yaml")
    sent = pickle.dumps((Inputs.read([scenario]), scenario))
    shutil.rmtree(tmp_path / "copy")
    inputs, scenario = pickle.loads(sent)
    assert Preparer(inputs)(scenario).input_hash == result.summary["input_hash"]
    result.save(folder / "out")
    assert simulate(folder / "out/scenario.yaml").requests.equals(result.requests)
    (folder / "nodes.conf").write_text("NodeName=n[1-6] CPUs=4\n")
    assert simulate(folder / "site.yaml").summary["input_hash"] != result.summary["input_hash"]
    with pytest.raises(InputError, match=r"nodes.conf has changed since this result was stored"):
        simulate(folder / "out/scenario.yaml")


def test_a_stored_site_keeps_its_outages_only_for_its_own_log(folder):
    outages = {"site.outages": [{"start": 0, "end": 5}]}
    simulate({"workload.trace": folder / "jobs.txt"} | outages).save(folder / "out")
    for name, kept in (("jobs.txt", 1), (shutil.copy(folder / "jobs.txt", folder / "next"), 0)):
        site = over(folder / "out/scenario.yaml", f"workload.trace={folder / name}").site
        assert (len(site.partitions), len(site.outages)) == (2, kept)


def test_inspect_describes_a_slurm_conf(folder, capsys):
    inspect([str(folder / "slurm.conf")])
    assert "20 cores" in capsys.readouterr().out


def test_a_scenario_is_its_own_settings(folder):
    for source in (folder / "site.yaml", {"workload.trace": folder / "jobs.txt"}):
        scenario = over(source)
        assert over(scenario) == over(scenario.settings()) == Scenario(**dict(scenario)) == scenario
