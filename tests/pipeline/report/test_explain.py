"""Why requests waited or were rejected, in cases worked out by hand."""

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import gpuacs
from gpuacs import InputError
from pipeline.cli import app
from pipeline.explain import history
from pipeline.explain.causes import Explainer
from pipeline.report import stored
from pipeline.report.stored import read_run, result_in
from tests.cases import fat_tree, job, pair, pool, simulate
from tests.engine.problems import downtimes, prepared, rebuilt, result_of
from tests.pipeline.report.folders import report_of, sweep_into


@pytest.fixture
def explain(tmp_path):
    def told(result, name):
        result.save(tmp_path)
        done = CliRunner().invoke(app, ["explain", str(tmp_path), name], catch_exceptions=False)
        return done.stdout

    return told


def test_a_wait_is_divided_between_what_was_short_and_what_was_ahead(explain, tmp_path):
    # C would fit beside A, but stays behind B until 100. B then holds every core until 110.
    jobs = [job("A", 0, 100, cpu=3), job("B", 0, 10, cpu=4), job("C", 20, 5, cpu=1)]
    assert explain(simulate(pool(cpu=4), jobs, dispatch="strict"), "C") == (
        "Request C asks for 1 core, for up to 5 s.\n"
        "It arrived at 20 s, and waited 90 s.\n"
        "From 110 s it held its servers for 5 s, and completed.\n\n"
        "Behind others in the queue: 80 s (89%). At 60 s:\n"
        "  Its pods would have fitted, but the dispatch strict keeps room for those ahead.\n"
        "  Ahead of it in the queue: B (4 cores).\n\n"
        "Too few free cores: 10 s (11%). At 105 s:\n"
        "  It needs 1 core, and its one server had 0 free.\n"
        "  Running there: B (4 cores).\n"
    )
    (section,) = (s for s in report_of(tmp_path).sections if s.title == "Why requests waited")
    shares = {row[0].text: row[1].value for row in section.tables[0].rows}
    expected = {"Too few free cores": 110 / 190, "Behind others in the queue": 80 / 190}
    assert shares == pytest.approx(expected, abs=0.003)


def test_it_counts_the_servers_on_which_each_resource_was_short(explain):
    jobs = [job("A", 0, 50, cpu=3, ram="1GB"), job("B", 0, 50, cpu=2, ram="7GB")]
    jobs.append(job("C", 0, 5, cpu=2, ram="2GB"))
    told = explain(simulate(fat_tree(2, cpu=4, ram="8GB"), jobs), "C")
    assert "Of the 2 servers, 1 had too few free cores and 1 had too little free memory." in told
    assert "Together they had enough, but in pieces that were too small." in told


def test_room_on_servers_but_none_on_links_is_put_down_to_bandwidth(explain):
    jobs = [pair(name, 0, 30, "600Mbps", cpu=3) for name in "AB"]
    result = simulate(fat_tree(2, cpu=6), jobs, placement="worst_fit", on_no_route="give_up")
    assert "No path with enough bandwidth: 30 s (100%)" in explain(result, "B")


def test_a_cap_an_outage_and_a_hold_are_named(explain):
    jobs = pl.DataFrame(
        {"id": [*"ABCD"], "submit": [0, 0, 200, 400], "runtime": 50, "cpu": 2, "user": [*"uuvv"]}
    ).with_columns(eligible=pl.Series([0, 0, 200, 430]))
    site = {"caps": [{"user": "u", "cpu": 3}], "outages": [{"start": 220, "end": 300}]}
    result = gpuacs.simulate({"datacenter": pool(cpu=8), "workload.trace": jobs, "site": site})
    capped = explain(result, "B")
    assert "At a limit: 50 s (100%)" in capped
    assert "user u” allows 3 cores, and it asks for 2 cores. Others held 2 cores." in capped
    assert "A reservation or a planned outage: 100 s (100%)" in explain(result, "C")
    assert "Held until it was eligible: 30 s (100%)" in explain(result, "D")


def test_a_failed_server_and_earlier_attempts_are_told(explain):
    jobs = [job("A", 0, 20, cpu=1), job("B", 15, 5, cpu=1)]
    run = prepared({"datacenter": pool(cpu=2)}, jobs, downtimes=downtimes((0, 10, 40)))
    result = result_of(run)
    assert "From 0 s it held its servers for 10 s, and lost a server." in explain(result, "A")
    assert "Servers were down: 25 s (100%)" in explain(result, "B")


def test_a_share_of_a_gpu_needs_room_on_one_device(explain):
    jobs = [job(name, 0, 10, cpu=1) for name in "ABC"]
    run = prepared({"datacenter": pool(cpu=8, gpu=2)}, jobs)
    told = explain(result_of(rebuilt(run, {"gpu_share": np.array([600, 600, 600])})), "C")
    assert "It needs 0.6 GPUs, and its one server had 0.8 free, but not on one GPU." in told


def test_a_rejection_is_explained_by_the_moment_of_its_try(explain):
    jobs = [
        job("A", 0, 9, cpu=2),
        job("B", 0, 9, cpu=3),
        job("C", 0, 9, cpu=2),
        job("D", 0, 9, cpu=5),
    ]
    result = simulate(pool(cpu=4), jobs, dispatch="immediate")
    told = explain(result, "B")  # C starts at the same instant, but after it
    assert "was rejected at once, because its one try found no server with room" in told
    assert "It needs 3 cores, and its one server had 2 free.\nRunning there: A (2 cores)." in told
    assert "nothing running:\n  It needs 5 cores, and its one server had 4" in explain(result, "D")
    with pytest.raises(InputError, match=r'has no request "a"\. Did you mean "A"'):
        explain(result, "a")


def test_a_sweep_is_refused(tmp_path):
    sweep_into(tmp_path, {"base": {"datacenter.k": 2, "workload.requests": 1}})
    with pytest.raises(InputError, match="holds a sweep"):
        CliRunner().invoke(app, ["explain", str(tmp_path), "0"], catch_exceptions=False)


def test_containers_read_in_parts_give_the_same_pods_and_holdings(monkeypatch, tmp_path):
    workload = {"requests": 30, "arrival_window": 5, "containers": 4, "pods": 3, "links": "none"}
    result = gpuacs.simulate({"datacenter.k": 2, "workload": workload})
    result.save(tmp_path)
    spans = result.containers.join(result.requests, "request")
    for rows in (3, 10):  # fewer than a request has, and no multiple of that
        monkeypatch.setattr(stored, "ROWS_AT_ONCE", rows)
        monkeypatch.setattr(history, "ROWS_AT_ONCE", rows)
        past = history.History(read_run(result_in(tmp_path)))
        assert {sum(kind.count for kind in past.pod_kinds(n)) for n in range(30)} == {3}
        assert sum(map(len, past.all_holdings())) == 3 * result.summary["accepted"]
        for time in (200, 3, 600, 50):
            running = spans.filter(pl.col("start") <= time, pl.col("finish") > time)
            cores = np.bincount(running["server"].to_numpy(), running["cpu"].to_numpy(), 2)
            assert past.on_servers.at(time)[:, 0] / history.UNIT == pytest.approx(cores)


def test_a_greedy_scheduler_leaves_no_wait_unexplained(tmp_path):
    """It starts whatever fits, so at every moment of waiting something must have been short."""
    dice, count = np.random.default_rng(3), 200
    sizes = {"cpu": dice.integers(1, 5, count), "ram_gb": dice.integers(1, 9, count)}
    times = {"submit": dice.integers(0, 300, count), "runtime": dice.integers(1, 200, count)}
    jobs = pl.DataFrame(sizes | times | {"gpu": dice.integers(0, 2, count)})
    datacenter = fat_tree(4, cpu=4, ram="8GB", gpu=1)
    gpuacs.simulate({"datacenter": datacenter, "workload.trace": jobs}).save(tmp_path)
    shares = Explainer(read_run(result_in(tmp_path))).shares()
    assert {"cpu", "ram_gb"} <= shares.keys() <= {"cpu", "ram_gb", "gpu"}
