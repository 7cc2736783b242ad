"""The tables of shared GPUs and of a fill test, on cases worked out by hand."""

import numpy as np
import pytest

import gpuacs
from tests.cases import fat_tree, job
from tests.engine.problems import prepared, rebuilt, result_of
from tests.pipeline.store.folders import sweep, table


def sharing(requests, shares, **changes):
    scheduler = {"placement": "first_fit", "dispatch": "immediate"}
    run = prepared({"datacenter": fat_tree(2, cpu=8, gpu=2), "scheduler": scheduler}, requests)
    return result_of(rebuilt(run, {"gpu_share": np.array(shares)}, **changes))


def test_containers_have_their_fractions_and_devices_and_servers_their_stranded_gpus(tmp_path):
    jobs = [job("A", 0, 10, cpu=1), job("B", 0, 10, cpu=1), job("C", 0, 5, cpu=1, gpu=2)]
    result = sharing([*jobs, job("D", 0, 5, cpu=1)], [700, 700, 0, 700])
    assert result.containers["gpu", "devices"].rows() == [
        (0.7, [0]),
        (0.7, [1]),
        (2, [0, 1]),
        (0.7, None),
    ]
    assert result.servers["gpus_granted"].to_list() == pytest.approx([1.4, 1])
    assert result.servers["gpus_stranded"].to_list() == pytest.approx([0.6, 0])
    assert result.fill.is_empty()


def test_a_fill_is_noted_at_each_whole_percent_offered_and_beside_it():
    # Each pod takes 15% of the four GPUs and strands 10%. The fifth fits nowhere.
    result = sharing([job(f"r{n}", n, 100, cpu=1) for n in range(5)], [600] * 5, is_fill=True)
    expected = [
        ((15 * n + beside) / 100, 0.15 * min(n, 4), 0.1 * min(n, 4))
        for n in range(1, 6)
        for beside in (-1, 0, 1)
    ]
    assert result.fill.to_numpy() == pytest.approx(np.array(expected[:-1]))
    assert result.summary["gpu_allocation"] == pytest.approx(0.6)


def test_a_sweep_keeps_each_runs_curve(file, tmp_path):
    pods = file("submit,runtime,cpu,gpu\n0,9,1,0.6\n0,9,1,0.3\n0,9,2,1\n", "pods.csv")
    base = {"datacenter": fat_tree(4, cpu=8, gpu=2), "workload": {"trace": pods, "fill": 1.3}}
    _, runs = sweep({"base": base, "repetitions": 2}, tmp_path / "sweep")
    curves = table(tmp_path / "sweep/distributions.parquet")["fill"]
    for seed, curve, at_end in zip((1, 2), curves, runs["gpu_allocation"], strict=True):
        assert curve.struct.unnest().equals(gpuacs.simulate(base | {"seed": seed}).fill)
        assert curve[-1]["allocated"] == pytest.approx(at_end, abs=0.02)
    assert curves[0].to_list() != curves[1].to_list()
