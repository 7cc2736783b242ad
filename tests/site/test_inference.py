"""A site that we simulate is found again from its log, and nothing is made up."""

import numpy as np
import pytest

from gpuacs import InputError, Scenario, simulate
from gpuacs.scenario.layers import resolve
from gpuacs.scenario.sources import scenario_layer
from pipeline.cli.inspect import inspect
from tests.site.logs import two_partitions, write_log

DAY = 86_400
MACHINES = {"big": {"cpu": 64}, "small": {"cpu": 16}}


def site_from(folder, site, seed=0, **settings):
    """Simulate a month of random jobs at a site, and infer the site from the starts."""
    random, jobs = np.random.default_rng(seed), []
    for submit in [0, *sorted(random.integers(0, 30 * DAY, 499).tolist())]:
        user, partition = f"u{random.integers(4)}", "small" if random.random() < 0.2 else "big"
        for _ in range(random.integers(1, 10)):
            runtime, cores = 60 * int(random.integers(10, 240)), 2 ** int(random.integers(4))
            jobs.append((user, partition, submit, submit, runtime, cores))
    log = {"workload.trace": write_log(folder / "asked.txt", jobs)}
    starts = simulate(log | {"site": {"infer": False} | site} | settings).requests["start"]
    ran = [(*job[:3], int(start), *job[4:]) for job, start in zip(jobs, starts, strict=True)]
    return Scenario(workload={"trace": write_log(folder / "ran.txt", ran)}).settings()


@pytest.mark.parametrize("dispatch", ["easy", "strict"])
def test_a_plain_site_has_its_machines_and_no_cap_or_outage(tmp_path, dispatch):
    found = site_from(tmp_path, {"partitions": MACHINES}, **{"scheduler.dispatch": dispatch})
    assert found["site"] == {"infer": False, "partitions": MACHINES, "caps": [], "outages": []}


def test_partitions_that_fill_one_machine_together_share_it(tmp_path):
    found = site_from(tmp_path, {"partitions": {"big": {"cpu": 48}, "small": {"shares": "big"}}})
    assert found["datacenter"]["server"]["cpu"] == 48
    assert "site" not in found


@pytest.mark.parametrize(
    "cap",
    [
        {"user": "u1", "jobs": 3},
        {"user": "u2", "cpu": 12},
        {"user": "*", "jobs": 4},
        {"user": "u0", "partition": "big", "jobs": 2},
    ],
    ids=str,
)
def test_a_cap_is_found(tmp_path, cap):
    site = site_from(tmp_path, {"partitions": MACHINES, "caps": [cap]})["site"]
    assert (site["partitions"], site["caps"], site["outages"]) == (MACHINES, [cap], [])


@pytest.mark.parametrize("drains", [True, False])
def test_an_outage_is_found(tmp_path, drains):
    outage = {"start": 10 * DAY, "end": 11 * DAY, "partition": "big", "drains": drains}
    site = site_from(tmp_path, {"partitions": MACHINES, "outages": [outage]})["site"]
    (found,) = site["outages"]
    assert (found["end"], found["partition"], site["caps"]) == (11 * DAY, "big", [])
    assert abs(found["start"] - 10 * DAY) < DAY / 6  # the log cannot show it until a job waits
    replay = simulate({"workload.trace": tmp_path / "ran.txt"}).summary
    assert replay["mean_delay"] == pytest.approx(replay["recorded_mean_delay"], rel=0.02)


def test_one_users_held_job_is_no_outage(tmp_path):
    jobs = [("u1", "a", 0, 0, 60, 4), ("u1", "a", 0, DAY, 60, 4)]
    assert Scenario(workload={"trace": write_log(tmp_path / "log", jobs)}).site is None


@pytest.mark.parametrize(("nodes", "servers"), [("n[2-3]", [8]), ("n[3-4]", [4, 8])])
def test_node_lists_tell_whether_partitions_share_a_machine(tmp_path, nodes, servers):
    jobs = [("u1", "a", 0, 0, 600, 4, "n[1-2]"), ("u2", "b", 700, 700, 60, 8, nodes)]
    result = simulate({"workload.trace": write_log(tmp_path / "log", jobs)})
    assert result.servers["cpu"].to_list() == servers


def test_clusters_are_separate_machines(tmp_path):
    rows = ["JobID|Cluster|Submit|Start|ElapsedRaw|NCPUS"]
    rows += [f"1|{name}|1700000000|1700000000|600|{cores}" for name, cores in ("a4", "b8")]
    (tmp_path / "log").write_text("\n".join(rows))
    servers = simulate({"workload.trace": tmp_path / "log"}).servers
    assert servers.select("name", "cpu").rows() == [("a", 4), ("b", 8)]


@pytest.mark.parametrize(
    ("settings", "cores", "waits"),
    [
        ({}, [8, 4], [0, 600, 0]),
        ({"datacenter.scale": 2}, [16, 8], [0, 0, 0]),
        ({"site.partitions.short.cpu": 8}, [8, 8], [0, 0, 0]),
        ({"site": "none"}, [8], [0, 0, 0]),
        ({"datacenter.server.cpu": 9}, [9], [0, 0, 0]),
    ],
    ids=str,
)
def test_settings_change_an_inferred_site_or_replace_it(tmp_path, capsys, settings, cores, waits):
    log = {"workload.trace": two_partitions(tmp_path)}
    simulate(log).save(tmp_path / "stored")
    inspect([str(tmp_path / "jobs.txt")], as_scenario=True)
    (tmp_path / "printed.yaml").write_text(capsys.readouterr().out)
    for base in (log, tmp_path / "stored/scenario.yaml", tmp_path / "printed.yaml"):
        result = simulate(resolve([scenario_layer(base), scenario_layer(settings)]))
        assert result.servers["cpu"].to_list() == cores
        assert (result.requests["start"] - result.requests["submit"]).to_list() == waits


def test_a_run_says_what_it_inferred_and_a_repeat_does_not(tmp_path, caplog):
    result = simulate({"workload.trace": two_partitions(tmp_path)})
    assert "inferred from its recorded starts (2 partitions on 2 machines, with 12" in caplog.text
    result.save(tmp_path / "out")
    caplog.clear()
    again = simulate(tmp_path / "out/scenario.yaml")
    assert again.summary["input_hash"] == result.summary["input_hash"]
    assert "inferred" not in caplog.text


def test_only_a_trace_with_starts_can_be_inferred():
    with pytest.raises(InputError, match="site: can be inferred only from a trace that has"):
        Scenario(site="infer")


def test_phillips_comes_within_a_tenth_of_its_recorded_mean_wait(data):
    summary = simulate({"workload.trace": data / "slurm/xdmod_phillips.sacct"}).summary
    assert summary["mean_delay"] == pytest.approx(16_754, rel=0.1)
