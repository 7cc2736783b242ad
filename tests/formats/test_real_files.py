"""Published files: each runs and passes the audit, or is refused with its real cause."""

import polars as pl
import pytest

from gpuacs import InputError, simulate
from gpuacs.audit.checks import audit
from tests.formats.samples import facts, replay

GPU_NODES = "alibaba/openb_node_list_gpu_node.csv"
TRACES = {  # its rows, those skipped, and the data centre that it was recorded on
    "alibaba/openb_pod_list_default.csv": (8152, 897, GPU_NODES),
    "batsim/medium_late.json": (801, 0, None),
    "batsim/hpc_seed1_jobs250_v5.json": (250, 0, None),
    "batsim/medium_late_easy_out_jobs.csv": (801, 0, None),
    "k8s/online-boutique.yaml": (35, 23, None),
    "k8s/deploy-onlineBoutique-with-networkAware-scheduler.yaml": (23, 12, None),
    "opendc/bitbrains-small": (50, 0, "opendc/topology_solvinity.json"),
    "opendc/surf_week/tasks.parquet": (6295, 0, "opendc/topology_surfsara_linear_NL_279.json"),
    "slurm/slurm2sql_with_header.sacct": (5, 3, None),
    "slurm/xdmod_job_arrays.sacct": (1 + 3 + 2 + 4 + 4 + 9, 0, None),
    "slurm/xdmod_phillips.sacct": (4285, 239, None),  # those with "None assigned" for nodes
    "swf/lublin_256.swf": (10000, 0, None),
}
DATACENTERS = {
    "alibaba/openb_node_list_all_node.csv": (1523, 6212),
    GPU_NODES: (1213, 6212),
    "gpuacs-authors/fat_tree_4.json": (16, 0),
    "gpuacs-authors/fat_tree_20.json": (2000, 0),
    "gpuacs-authors/fat_tree_48.json": (27648, 0),
    "gpuacs-authors/generic_nancy.json": (250, 0),
    "opendc/topology_marconi.json": (972, 0),
}
REFUSED = {
    "alibaba/openb_pod_list_multigpu50.csv": "has no times",
    "batsim/batsched_mixed.json": 'type "parallel" has no fixed runtime',
    "batsim/various_profile_types_v5.json": 'type "ParallelTaskProfile" has no fixed runtime',
    "k8s/appGroup-example.yaml": "which no manifest here defines",
    "k8s/redis-appGroup-example.yaml": "which no manifest here defines",
    "k8s/onlineBoutique-appGroup-example.yaml": ":80: is not valid YAML.*stray value",
    "opendc/surf_week/fragments.parquet": "no times of arrival",
    "affinity/gavel_simulation_throughputs.json": "holds no jobs with times",
}


def assert_sound(result, folder):
    result.save(folder)
    assert audit(folder).violations == 0


@pytest.mark.parametrize("name", TRACES)
def test_a_trace_runs_whole(data, tmp_path, name):
    (rows, skipped, site), found = TRACES[name], facts(data / name)
    assert (found["rows"], sum(found["skipped"].values())) == (rows, skipped)
    site = {"file": data / site} if site else {"k": 4} if name.endswith("jobs.csv") else None
    result = replay(data / name, site, split=True)
    assert result.summary["accepted"] == found["requests"]
    assert_sound(result, tmp_path)


@pytest.mark.parametrize("name", DATACENTERS)
def test_a_data_centre_runs(data, tmp_path, name):
    result = simulate({"datacenter.file": data / name, "workload.requests": 50})
    assert (len(result.servers), result.servers["gpu"].sum()) == DATACENTERS[name]
    assert result.summary["accepted"] == 50
    assert_sound(result, tmp_path)


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_that_cannot_run_says_why(data, name):
    with pytest.raises(InputError, match=REFUSED[name]):
        replay(data / name)


def test_batsims_jobs_have_the_times_of_its_own_output(data):
    theirs = pl.read_csv(data / "batsim/medium_late_easy_out_jobs.csv").sort("submission_time")
    ours = replay(data / "batsim/medium_late.json").requests
    for name, their_name in (("submit", "submission_time"), ("runtime", "execution_time")):
        assert ours[name].to_list() == pytest.approx(theirs[their_name].to_list(), abs=1e-3)


def test_exact_walltimes_give_the_published_slowdown(data):
    workload = {"trace": data / "swf/sc15-results/KTH-SP2.easy.swf.gz", "exact_walltimes": True}
    summary = simulate({"workload": workload, "scheduler.dispatch": "easy"}).summary
    assert summary["mean_bounded_slowdown"] == pytest.approx(71.7224, abs=5e-5)


def test_the_boutiques_app_group_links_its_replicas_once_its_slip_is_mended(data, file, tmp_path):
    text = (data / "k8s/onlineBoutique-appGroup-example.yaml").read_text()
    group = file(text.replace("workload: redis-cart", "workload:"))
    result = replay([data / "k8s/deploy-onlineBoutique-with-networkAware-scheduler.yaml", group])
    assert len(result.links) == 3 * text.count("minBandwidth")
    assert set(result.links["bandwidth_mbps"]) == {100 * 2**20 / 1e6}
    assert_sound(result, tmp_path / "out")
