"""The tables of shared GPUs and of a fill test, on cases worked out by hand."""

import numpy as np
import pytest

from tests.cases import fat_tree, job
from tests.engine.problems import prepared, rebuilt, result_of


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
