"""Paired tests, percentiles and loads, against SciPy and arithmetic."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import gpuacs
from gpuacs.results.distributions import QUANTITIES, percentiles
from gpuacs.results.result import run_folder
from pipeline.report.run import load
from pipeline.report.stored import read_run
from pipeline.report.sweep.paired import differences, holm
from tests.pipeline.report.folders import CROWDED, run_into


def from_base(**values):
    rows = [(name, seed, v) for name, each in values.items() for seed, v in enumerate(each)]
    runs = pl.DataFrame(rows, {"configuration": str, "seed": int, "x": float}, orient="row")
    pairs = [(name, "base") for name in values if name != "base"]
    found = differences(runs.sample(fraction=1, shuffle=True, seed=1), "x", pairs)
    return {name: difference for (name, _), difference in found.items()}


def test_a_difference_is_scipys_paired_test_on_the_seeds_that_both_finished():
    found = from_base(base=[10, 50, None, 90, 30], a=[11, 52, 7, 91.5, 33])["a"]
    expected = stats.ttest_rel([11, 52, 91.5, 33], [10, 50, 90, 30])
    interval = found.mean - found.half_width, found.mean + found.half_width
    assert (found.seeds, found.p) == (4, pytest.approx(expected.pvalue))
    assert interval == pytest.approx(tuple(expected.confidence_interval()))
    assert found.is_real  # though the two intervals overlap almost wholly


def test_holm_multiplies_by_the_tests_left_and_keeps_the_order():
    assert holm(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_a_difference_that_is_real_alone_is_unconfirmed_among_many():
    close = {"base": [0, 0, 0], "a": [2, 3, 4]}  # t = 3√3, so p = 0.035
    assert from_base(**close)["a"].is_real
    among_many = from_base(**close, b=[1, -1, 0.5])["a"]
    assert (among_many.is_real, among_many.is_unconfirmed) == (False, True)


def test_one_seed_cannot_tell_and_equal_runs_do_not_differ():
    found = from_base(base=[1, 2], once=[9, None], same=[1, 2], shifted=[2, 3], never=[None, None])
    assert (found["once"].mean, found["once"].p, found["once"].is_real) == (8, None, False)
    assert (found["same"].identical, found["same"].p) == (True, 1)
    assert (found["shifted"].half_width, found["shifted"].is_real) == (0, True)
    assert "never" not in found


def test_percentiles_weigh_delay_by_request_and_use_by_time(tmp_path):
    # On 4 cores: 3 cores for 90 s, then the request that waited, 2 cores for 10 s.
    (tmp_path / "w.yaml").write_text(
        "requests: [{walltime: 90, containers: [{cpu: 3}]}, {walltime: 10, containers: [{cpu: 2}]}]"
    )
    pool = {"topology": "pool", "server": {"cpu": 4}}
    result = gpuacs.simulate({"datacenter": pool, "workload.trace": tmp_path / "w.yaml"})
    found = dict(zip(QUANTITIES, percentiles(result._run.world.measures.row[None])[0], strict=True))
    assert found["delay"][[0, 50, 100]].tolist() == [0, 45, 90]
    assert found["cpu_footprint"][[0, 9, 11, 100]].tolist() == [0.5, 0.5, 0.75, 0.75]
    assert np.isnan(found["link_fragmentation"]).all()


def test_a_holding_counts_in_each_bin_for_the_part_that_it_covers():
    held = pl.DataFrame({"row": [0, 1], "amount": [8, 2], "start": [15, 12], "finish": [40, 17]})
    means = load.binned(held, 2, np.array([10.0, 20, 30, 40]))
    assert means == pytest.approx(np.array([[4, 8, 8], [1, 0, 0]]))


def test_a_fat_trees_layers_carry_what_its_paths_book(tmp_path):
    run = read_run(run_folder(run_into(tmp_path, CROWDED)))
    layers = load.layers(run, load.time_bins(run), 8)
    assert [(layer.name, len(layer.by_link)) for layer in layers] == [
        ("server – level 1", 16),
        ("level 1 – level 2", 16),
        ("level 2 – level 3", 16),
    ]
    # A path of 3, 5 or 7 nodes crosses the first one, two or three layers, twice each.
    held = run.links.join(run.requests, "request").drop_nulls("path").rows(named=True)
    for index, layer in enumerate(layers):
        crossing = [row for row in held if len(row["path"]) >= 3 + 2 * index]
        volume = sum(2 * row["bandwidth_mbps"] * (row["finish"] - row["start"]) for row in crossing)
        share = volume / (16 * 1000 * run.summary["makespan"])
        assert (layer.over_time.mean(), layer.by_link.mean()) == pytest.approx((share, share))


def test_levels_are_hops_from_the_nearest_server_in_any_graph():
    network = pl.DataFrame({"source": [0, 0, 2, 3, 5], "target": [1, 2, 3, 4, 6]})
    assert load.levels(network, servers=2).tolist() == [0, 0, 1, 2, 3, -1, -1]
    assert load.layer_name(0) == "server – server"
